package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// A Setting is something that an export carries beside jobs. Exactly one of its pointers is set.
// Its JSON is part of the format of exports.
type Setting struct {
	Queue     string           `json:"queue,omitempty"`
	Flow      *flowSetting     `json:"flow,omitempty"`
	Cron      *cronSetting     `json:"cron,omitempty"`
	Taken     *takenSetting    `json:"taken,omitempty"`
	Rename    *renameSetting   `json:"rename,omitempty"`
	Retention *store.Retention `json:"retention,omitempty"`
}

type flowSetting struct {
	Group      string `json:"group,omitempty"`
	EveryGroup bool   `json:"every_group,omitempty"`
	Flow
}

type cronSetting struct {
	Name   string     `json:"name"`
	Spec   string     `json:"spec"`
	Zone   string     `json:"zone"`
	Job    store.Cron `json:"job"`
	Paused bool       `json:"paused,omitempty"`
}

type takenSetting struct {
	Kind  string    `json:"kind"`
	Key   string    `json:"key"`
	Until time.Time `json:"until"`
}

type renameSetting struct {
	Kind       string `json:"kind"`
	OtherQueue string `json:"other_queue"`
	OtherKind  string `json:"other_kind"`
	IsFormer   bool   `json:"is_former,omitempty"`
}

// ParseSetting reads a setting's JSON.
func ParseSetting(text string) (*Setting, error) {
	d, s := json.NewDecoder(strings.NewReader(text)), &Setting{}
	d.DisallowUnknownFields()
	if err := d.Decode(s); err != nil || d.More() {
		return nil, record.Invalid("it is not as dueq wrote it: take it from an export, or leave the row out (%v)", err)
	}
	return s, nil
}

// CheckSetting returns why ApplySettings would refuse s, or nil. It does not call Redis.
func (a Admin) CheckSetting(s *Setting) error {
	limits := a.store.Limits
	switch {
	case *s == Setting{Retention: s.Retention} && s.Retention != nil:
		return s.Retention.Check()
	case *s == Setting{Queue: s.Queue, Flow: s.Flow} && s.Flow != nil:
		change, err := s.Flow.change()
		return cmp.Or(err, limits.CheckQueue(s.Queue), change.Check(limits, s.Queue))
	case *s == Setting{Queue: s.Queue, Cron: s.Cron} && s.Cron != nil:
		_, err := new(s.Cron.stored()).Check(limits, s.Queue)
		return cmp.Or(err, limits.CheckQueue(s.Queue))
	case *s == Setting{Queue: s.Queue, Taken: s.Taken} && s.Taken != nil:
		return cmp.Or(limits.CheckQueue(s.Queue), limits.CheckName("kind", s.Taken.Kind), limits.CheckKey(s.Taken.Key))
	case *s == Setting{Queue: s.Queue, Rename: s.Rename} && s.Rename != nil:
		return limits.CheckNames([]record.Name{{Queue: s.Queue, Kind: s.Rename.Kind}, {Queue: s.Rename.OtherQueue, Kind: s.Rename.OtherKind}})
	default:
		return record.Invalid("a setting has one of flow, cron, taken, rename and retention")
	}
}

func (f *flowSetting) change() (change store.FlowChange, err error) {
	var rate store.Rate
	if f.Rate != "" {
		rate, err = store.ParseRate(f.Rate)
		rate.Burst = f.Burst
	}
	if f.Rate != "" || f.Concurrency != 0 {
		change.Rate, change.Concurrency = &rate, &f.Concurrency
	}
	if f.Capacity != 0 {
		change.Capacity = &f.Capacity
	}
	if f.Slack != 0 {
		change.Slack = new(f.Slack.Duration())
	}
	if f.Paused {
		change.PauseUntil = &store.When{At: cmp.Or(f.Resumes, store.Forever.At)}
	}
	change.Group = Scope{Group: f.Group, EveryGroup: f.EveryGroup}.group()
	return change, err
}

func (c *cronSetting) stored() store.Cron {
	cron := c.Job
	cron.Name, cron.Spec, cron.Zone, cron.Restored = c.Name, c.Spec, c.Zone, true
	return cron
}

// Retention returns the namespace's retention as a setting, or nil if none has been set.
func (a Admin) Retention(ctx context.Context) (*Setting, error) {
	retention, err := a.store.Retention(ctx)
	if err != nil || retention == (store.Retention{}) {
		return nil, err
	}
	return &Setting{Retention: &retention}, nil
}

// Settings calls visit with a queue's pause and limits, those of its groups, its recurring jobs,
// its kinds' other names and its taken keys.
func (a Admin) Settings(ctx context.Context, queue string, visit func(*Setting) error) error {
	q := a.store.Whole(queue)
	stats, statsErr := q.Stats(ctx)
	groups, groupsErr := q.First().GroupsWithSettings(ctx)
	renames, renamesErr := q.Renames(ctx)
	crons, err := q.Crons(ctx)
	err = cmp.Or(statsErr, groupsErr, renamesErr, err)
	emit := func(s Setting) {
		if s.Queue = queue; err == nil {
			err = visit(&s)
		}
	}
	if stats.Flow != (store.Flow{}) {
		emit(Setting{Flow: &flowSetting{Flow: flowOf(stats.Flow, stats.Now)}})
	}
	for i := range groups {
		g := &groups[i]
		g.Flow.Rate, g.Flow.Concurrency = g.Own.Rate, g.Own.Concurrency
		if g.Flow != (store.Flow{}) {
			emit(Setting{Flow: &flowSetting{Group: g.Name, EveryGroup: g.Name == "", Flow: flowOf(g.Flow, g.Now)}})
		}
	}
	for _, c := range crons {
		err = cmp.Or(err, c.Err)
		emit(Setting{Cron: &cronSetting{Name: c.Name, Spec: c.Spec, Zone: c.Zone, Job: c.Cron, Paused: c.Paused}})
	}
	for _, r := range renames {
		emit(Setting{Rename: &renameSetting{Kind: r.Kind, OtherQueue: r.Other.Queue, OtherKind: r.Other.Kind, IsFormer: r.IsFormer}})
	}
	emitTaken := func(page []store.TakenKey) error {
		for _, key := range page {
			if key.Until.After(stats.Now) {
				emit(Setting{Taken: &takenSetting{Kind: key.Kind, Key: key.Key, Until: key.Until.UTC()}})
			}
		}
		return err
	}
	for _, part := range q.Parts() {
		if err == nil {
			err = part.TakenKeys(ctx, emitTaken)
		}
	}
	return err
}

// ComesBeforeJobs reports whether an import must apply s before it stores jobs, so that no job
// starts in spite of a pause or limit, and no dead job is trimmed by a lower retention.
func (s *Setting) ComesBeforeJobs() bool { return s.Flow != nil || s.Retention != nil }

// ApplySettings stores settings that have been checked. Limits and recurring jobs that are there
// already stay as they are, unless replace is set. The retention only rises, since it applies to
// other queues too.
func (a Admin) ApplySettings(ctx context.Context, settings []*Setting, replace bool) error {
	const atOnce = 16
	if len(settings) > 0 {
		a.store.NoteActivity(ctx, "", "began to import "+textfmt.Count(len(settings), "setting"))
	}
	// Drop the actor, or thousands of entries would push all other entries out of the activity.
	calls, ctx := errgroup.WithContext(store.WithActor(ctx, ""))
	calls.SetLimit(atOnce)
	taken := map[string][]store.TakenKey{}
	for _, s := range settings {
		if t := s.Taken; t != nil {
			taken[s.Queue] = append(taken[s.Queue], store.TakenKey{ID: record.ID{Kind: t.Kind, Key: t.Key}, Until: t.Until})
		} else {
			calls.Go(func() error { return a.applySetting(ctx, s, replace) })
		}
	}
	for queue, keys := range taken {
		calls.Go(func() error { return a.store.Whole(queue).TakeKeys(ctx, keys) })
	}
	return changeError(calls.Wait())
}

func (a Admin) applySetting(ctx context.Context, s *Setting, replace bool) error {
	q := a.store.Whole(s.Queue)
	switch {
	case s.Retention != nil:
		return a.store.RaiseRetention(ctx, *s.Retention)
	case s.Rename != nil:
		r := s.Rename
		return q.AddRenames(ctx, store.Rename{Kind: r.Kind, Other: record.Name{Queue: r.OtherQueue, Kind: r.OtherKind}, IsFormer: r.IsFormer})
	case s.Cron != nil:
		q := q.For(s.Cron.Name)
		_, found, err := q.Cron(ctx, s.Cron.Name)
		if err == nil && (replace || !found) {
			_, err = q.SetCron(ctx, s.Cron.stored())
		}
		if err == nil && s.Cron.Paused {
			_, err = q.PauseCron(ctx, s.Cron.Name, true)
		}
		return err
	default:
		change, _ := s.Flow.change() // it has been checked
		hasLimits, err := q.HasLimits(ctx, change.Group)
		if err != nil {
			return err
		} else if hasLimits && !replace {
			change.Rate, change.Concurrency, change.Capacity, change.Slack = nil, nil, nil, nil
		}
		return q.ChangeFlow(ctx, change)
	}
}
