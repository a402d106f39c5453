package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/cronspec"
	"github.com/dueq-go/dueq/internal/record"
)

var (
	cronSetScript = load[cronSetArgs, cronSetReply]("cron_set")
	cronGetScript = load[cronGetArgs, cronGetReply]("cron_get")
)

type cronSetArgs struct {
	Touch      bool // see replicas.go
	Name       string
	Definition string // "" removes it
	FirstTick  int64
	// OnlyIf, unless it is "", is the definition that it must still have.
	OnlyIf string
}

type cronSetReply struct {
	Existed bool
	Tick    int64
	Latest  string // the id of its latest job
}

type cronGetArgs struct {
	Names []string
	// Due asks for those that are due instead, after the first Skip of them.
	Due  bool
	Skip int
}

type cronGetReply struct {
	Now      int64
	Crons    []cronRow
	NextTick int64 // microseconds until the first that is not due, or -1
}

type cronRow struct {
	Name, Definition string // "" if it is gone
	Tick             int64
	Latest           string // the id of its latest job
}

// A Cron is a recurring job. Its JSON is part of the stored format.
type Cron struct {
	Name string `json:"-"`
	Spec string `json:"-"`
	Zone string `json:"-"`

	Kind    string `json:"kind"`
	Payload []byte `json:"payload,omitempty"`
	record.CronSettings
	SkipMissed  bool `json:"skip_missed,omitempty"`
	SkipOverlap bool `json:"skip_overlap,omitempty"`
}

// job returns the job of a tick.
func (c *Cron) job(tick time.Time) Job {
	j := Job{
		ID:     record.ID{Kind: c.Kind, Key: c.Name + "@" + tick.UTC().Format(time.RFC3339)},
		Record: record.Record{Payload: c.Payload, Settings: record.Settings(c.CronSettings)},
		When:   When{At: tick},
	}
	if c.StartWithin != 0 {
		j.StartBy, j.StartWithin = tick.Add(c.StartWithin), 0
	}
	return j
}

// A StoredCron is a recurring job as it was when read.
type StoredCron struct {
	Cron
	Tick time.Time // the next to fire
	// Series is nil, and Err says why, if the definition cannot be used.
	Series *cronspec.Spec
	Err    error

	definition, latest string
}

// SetCron stores a recurring job, and returns it with its next tick.
func (q *Queue) SetCron(ctx context.Context, c Cron) (StoredCron, error) {
	c.Spec, c.Zone = strings.Join(strings.Fields(c.Spec), " "), cmp.Or(c.Zone, "UTC")
	series, err := cronspec.ParseNew(c.Spec, c.Zone)
	if err != nil {
		return StoredCron{}, record.Invalid("%v", err)
	}
	limits, sample := q.store.Limits, c.job(time.Unix(0, 0))
	sample.StartBy, sample.StartWithin = time.Time{}, c.StartWithin
	if err := cmp.Or(limits.CheckName("cron name", c.Name), limits.CheckName("kind", c.Kind), limits.CheckKey(sample.Key), sample.Check(limits)); err != nil {
		return StoredCron{}, err
	}
	rest, err := json.Marshal(c)
	if err == nil {
		err = q.ensureRegistered(ctx)
	}
	var now time.Time
	if err == nil {
		now, _, err = q.readCrons(ctx, cronGetArgs{})
	}
	if err != nil {
		return StoredCron{}, notSentError{err}
	}
	stored := StoredCron{Cron: c, Series: series, definition: c.Spec + "\t" + c.Zone + "\n" + string(rest)}
	reply, err := q.setCron(ctx, cronSetArgs{Name: c.Name, Definition: stored.definition, FirstTick: series.First(now).UnixMilli()})
	stored.Tick, stored.latest = instant(reply.Tick), reply.Latest
	return stored, err
}

// RemoveCron removes a recurring job, and reports whether there was one.
func (q *Queue) RemoveCron(ctx context.Context, name string) (bool, error) {
	if err := q.store.Limits.CheckName("cron name", name); err != nil {
		return false, err
	}
	reply, err := q.setCron(ctx, cronSetArgs{Name: name})
	return reply.Existed, err
}

func (q *Queue) setCron(ctx context.Context, args cronSetArgs) (cronSetReply, error) {
	args.Touch = q.store.touch()
	return change(ctx, q, cronSetScript, &args, nil)
}

// Crons returns the queue's recurring jobs, by name.
func (q *Queue) Crons(ctx context.Context) ([]StoredCron, error) {
	return q.CronsAfter(ctx, "", math.MaxInt)
}

func (q *Queue) readCrons(ctx context.Context, which cronGetArgs) (now time.Time, page []StoredCron, err error) {
	reply, err := read(ctx, q, cronGetScript, &which)
	return instant(reply.Now), reply.decode(), err
}

func (r *cronGetReply) decode() []StoredCron {
	page := make([]StoredCron, len(r.Crons))
	parsed := map[string]*cronspec.Spec{} // those that are due together mostly share one
	for i, row := range r.Crons {
		c := &page[i]
		c.Name, c.definition, c.latest, c.Tick = row.Name, row.Definition, row.Latest, instant(row.Tick)
		times, rest, _ := strings.Cut(c.definition, "\n")
		c.Spec, c.Zone, _ = strings.Cut(times, "\t")
		err := json.Unmarshal([]byte(strings.TrimPrefix(rest, "2")), &c.Cron) // some older definitions begin with their format
		if err == nil && parsed[times] == nil {
			parsed[times], err = cronspec.Parse(c.Spec, c.Zone)
		}
		if err != nil {
			c.Err = fmt.Errorf("the recurring job %q cannot be read (set it again, or remove it): %w", c.Name, err)
		} else {
			c.Series = parsed[times]
		}
	}
	return page
}
