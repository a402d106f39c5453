package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/cronspec"
	"github.com/dueq-go/dueq/internal/record"
)

var (
	cronSetScript   = load[cronSetArgs, cronSetReply]("cron_set")
	cronGetScript   = load[cronGetArgs, cronGetReply]("cron_get")
	cronPauseScript = load[cronPauseArgs, cronPauseReply]("cron_pause")
)

type cronSetArgs struct {
	Call       callID
	Name       string
	Definition string // "" removes it
	FirstTick  int64
	// OnlyIf, unless it is "", is the definition that the recurring job must still have.
	OnlyIf string
}

type cronSetReply struct {
	Existed bool
	Tick    int64
	Latest  string // the id of its latest job
	Paused  bool
	Changed bool
}

type cronPauseArgs struct {
	Name   string
	Paused bool
}

type cronPauseReply struct{ Found bool }

type cronGetArgs struct {
	Names []string
	// Due asks for the recurring jobs that are due, in place of Names, and skips the first Skip of
	// them.
	Due  bool
	Skip int
}

type cronGetReply struct {
	Now      int64
	Crons    []cronRow
	NextTick int64 // microseconds until the first tick that is not yet due, or -1
}

type cronRow struct {
	Name, Definition string // "" if it is gone
	Tick             int64
	Latest           string // the id of its latest job
	Paused           bool
	Missed, Skipped  int
}

// A Cron is a recurring job. Its JSON is part of the stored format.
type Cron struct {
	Name string `json:"-"`
	Spec string `json:"-"`
	Zone string `json:"-"`
	// Restored says that it comes from an export. It then need only be readable, as one in Redis is.
	Restored bool `json:"-"`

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
	// These three are as in a jobs.CronInfo.
	Paused          bool
	Missed, Skipped int

	definition, latest string
}

// Check tidies a new recurring job's spec and zone, and returns its ticks or why it is invalid.
func (c *Cron) Check(limits record.Limits, queue string) (*cronspec.Spec, error) {
	c.Spec, c.Zone = strings.Join(strings.Fields(c.Spec), " "), cmp.Or(c.Zone, "UTC")
	parse := cronspec.ParseNew
	if c.Restored {
		parse = cronspec.Parse
	}
	series, err := parse(c.Spec, c.Zone)
	if err != nil {
		return nil, record.Invalid("%v", err)
	}
	sample := c.job(time.Unix(0, 0))
	sample.StartBy, sample.StartWithin = time.Time{}, c.StartWithin
	return series, cmp.Or(limits.CheckName("cron name", c.Name), limits.CheckName("kind", c.Kind), limits.CheckKey(sample.Key), sample.Check(limits, queue))
}

// SetCron stores a recurring job, and returns it with its next tick.
func (q *Queue) SetCron(ctx context.Context, c Cron) (StoredCron, error) {
	series, err := c.Check(q.store.Limits, q.Name)
	if err != nil {
		return StoredCron{}, err
	}
	rest, err := json.Marshal(c)
	if err == nil {
		err = q.readyForJobs(ctx)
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
	stored.Tick, stored.latest, stored.Paused = instant(reply.Tick), reply.Latest, reply.Paused
	if err == nil && reply.Changed {
		q.NoteActivity(ctx, fmt.Sprintf("set the recurring job %s to %s in %s", c.Name, c.Spec, c.Zone))
	}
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
	args.Call = q.newCall(ctx)
	reply, err := change(ctx, q, cronSetScript, &args)
	if err == nil && reply.Changed && args.Definition == "" {
		q.NoteActivity(ctx, "removed the recurring job "+args.Name)
	}
	return reply, err
}

// PauseCron pauses or resumes a recurring job, and reports whether there is one. Its ticks go on
// during a pause, and make no jobs.
func (q *Queue) PauseCron(ctx context.Context, name string, paused bool) (found bool, err error) {
	if err := q.store.Limits.CheckName("cron name", name); err != nil {
		return false, err
	}
	reply, err := change(ctx, q, cronPauseScript, &cronPauseArgs{Name: name, Paused: paused})
	if err == nil && reply.Found {
		did := "resumed"
		if paused {
			did = "paused"
		}
		q.NoteActivity(ctx, did+" the recurring job "+name)
	}
	return reply.Found, err
}

func (q *Queue) readCrons(ctx context.Context, which cronGetArgs) (now time.Time, page []StoredCron, err error) {
	reply, err := retry(ctx, q, cronGetScript, &which)
	return instant(reply.Now), reply.decode(), err
}

func (r *cronGetReply) decode() []StoredCron {
	page := make([]StoredCron, len(r.Crons))
	parsed := map[string]*cronspec.Spec{} // recurring jobs that are due together mostly share a spec
	for i, row := range r.Crons {
		c := &page[i]
		c.Name, c.definition, c.latest, c.Tick = row.Name, row.Definition, row.Latest, instant(row.Tick)
		c.Paused, c.Missed, c.Skipped = row.Paused, row.Missed, row.Skipped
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

// Cron returns the recurring job with the given name, if there is one.
func (q *Queue) Cron(ctx context.Context, name string) (c StoredCron, found bool, err error) {
	if err := q.store.Limits.CheckName("cron name", name); err != nil {
		return StoredCron{}, false, err
	}
	_, page, err := q.readCrons(ctx, cronGetArgs{Names: []string{name}})
	if err != nil || page[0].definition == "" {
		return StoredCron{}, false, err
	}
	return page[0], true, nil
}

// CronsAfter returns up to limit recurring jobs whose names come after the given
// one, by name. It reads all names, but only the definitions that it returns.
func (q *Queue) CronsAfter(ctx context.Context, after string, limit int) ([]StoredCron, error) {
	names, err := q.store.scanNames(ctx, "ZSCAN", q.key(ticksKey))
	first, found := slices.BinarySearch(names, after)
	if found {
		first++
	}
	names = names[first:]
	var all []StoredCron
	for err == nil && len(names) > 0 && len(all) < limit {
		var page []StoredCron
		_, page, err = q.readCrons(ctx, cronGetArgs{Names: names[:min(len(names), pageSize, limit-len(all))]})
		names = names[len(page):]
		for _, c := range page {
			if c.definition != "" {
				all = append(all, c)
			}
		}
	}
	return all, err
}

// WithCrons returns those of the named queues that have recurring jobs. With an error, the result
// covers the queues that could be read.
func (s *Store) WithCrons(ctx context.Context, names []string) ([]string, error) {
	found, err := s.having(ctx, PartNames(names...), ticksKey)
	for i := range found {
		found[i] = record.WholeName(found[i])
	}
	return slices.Compact(found), err
}

// Revision returns a digest of the definition, a dot, and a digest of its latest job's id.
func (c *StoredCron) Revision() string {
	return fmt.Sprintf("%.6x.%.6x", sha256.Sum256([]byte(c.definition)), sha256.Sum256([]byte(c.latest)))
}

// RemoveCronIf removes a recurring job if its definition is still that of the given revision, and
// reports whether it did.
func (q *Queue) RemoveCronIf(ctx context.Context, name, revision string) (bool, error) {
	c, found, err := q.Cron(ctx, name)
	if err != nil {
		return false, notSentError{err}
	}
	if definition, _, _ := strings.Cut(c.Revision(), "."); !found || !strings.HasPrefix(revision, definition+".") {
		return false, nil
	}
	reply, err := q.setCron(ctx, cronSetArgs{Name: name, OnlyIf: c.definition})
	return reply.Existed, err
}

// byHandLayout has milliseconds, so that a job made by RunCron never has the key of a tick.
const byHandLayout = "2006-01-02T15:04:05.000Z"

// maxOverlaps is how many unfinished jobs a recurring job that skips overlaps keeps track of.
const maxOverlaps = 50

// RunCron makes an extra job of a recurring one, due now, and leaves its ticks as they are. It
// makes no job, and returns a zero id, if the recurring job does not exist, or if a revision is
// given and no longer matches.
func (q *Queue) RunCron(ctx context.Context, name, revision string) (record.ID, error) {
	if err := q.store.Limits.CheckName("cron name", name); err != nil {
		return record.ID{}, err
	}
	if err := q.store.conn.CheckKeepsJobs(ctx, q.void); err != nil {
		return record.ID{}, notSentError{err}
	}
	for {
		now, page, err := q.readCrons(ctx, cronGetArgs{Names: []string{name}})
		if err != nil {
			return record.ID{}, notSentError{err}
		}
		c := &page[0]
		if c.definition == "" || revision != "" && revision != c.Revision() {
			return record.ID{}, nil
		}
		job := c.job(now)
		job.Key = name + "@" + now.UTC().Format(byHandLayout)
		if err := cmp.Or(c.Err, q.store.Limits.CheckKey(job.Key)); err != nil {
			return record.ID{}, record.Invalid("%v", err)
		}
		args := cronFireArgs{ByHand: true, Latest: c.latest, Call: q.newCall(ctx), Ticks: []tickArg{c.advanceTo(c.Tick).withJob(job)}}
		args.Ticks[0].SkipOverlap = c.SkipOverlap
		reply, err := change(ctx, q, cronFireScript, &args)
		switch {
		case err != nil:
			return record.ID{}, err
		case reply.Results[0] == tickFired:
			q.NoteActivity(ctx, "ran the recurring job "+name)
			return record.ParseID(reply.FirstJob), nil
		case reply.Results[0] == tickTooMany:
			return record.ID{}, record.Invalid("it skips overlaps, and %d of its jobs are unfinished: wait for those, or cancel them", maxOverlaps)
		}
	}
}
