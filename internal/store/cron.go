package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store/cronspec"
)

var (
	cronSetScript = load("cron_set")
	cronGetScript = load("cron_get")
)

// A Cron is a recurring job. Its JSON is part of the stored format.
type Cron struct {
	Name string `json:"-"`
	Spec string `json:"-"`
	Zone string `json:"-"`

	Kind        string            `json:"kind"`
	Payload     []byte            `json:"payload,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	MaxAttempts int               `json:"max_attempts,omitempty"`
	Urgent      bool              `json:"urgent,omitempty"`
	StartWithin time.Duration     `json:"start_within_ns,omitempty"`
	SkipMissed  bool              `json:"skip_missed,omitempty"`
	SkipOverlap bool              `json:"skip_overlap,omitempty"`
}

// job returns the job of a tick.
func (c *Cron) job(tick time.Time) Job {
	j := Job{
		ID:     record.ID{Kind: c.Kind, Key: c.Name + "@" + tick.UTC().Format(time.RFC3339)},
		Record: record.Record{Payload: c.Payload, Headers: c.Headers, MaxAttempts: c.MaxAttempts, Urgent: c.Urgent},
		When:   When{At: tick},
	}
	if c.StartWithin != 0 {
		j.StartBy = tick.Add(c.StartWithin)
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

	definition string
}

// SetCron stores a recurring job, and returns it with its next tick.
func (q *Queue) SetCron(ctx context.Context, c Cron) (StoredCron, error) {
	c.Spec, c.Zone = strings.Join(strings.Fields(c.Spec), " "), cmp.Or(c.Zone, "UTC")
	series, err := cronspec.Parse(c.Spec, c.Zone)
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
		now, _, err = q.readCrons(ctx, "names")
	}
	if err != nil {
		return StoredCron{}, notSentError{err}
	}
	stored := StoredCron{Cron: c, Series: series, definition: c.Spec + "\t" + c.Zone + "\n" + string(rest)}
	_, stored.Tick, err = q.setCron(ctx, c.Name, stored.definition, series.First(now).UnixMilli())
	return stored, err
}

// RemoveCron removes a recurring job, and reports whether there was one.
func (q *Queue) RemoveCron(ctx context.Context, name string) (bool, error) {
	if err := q.store.Limits.CheckName("cron name", name); err != nil {
		return false, err
	}
	existed, _, err := q.setCron(ctx, name, "", 0)
	return existed, err
}

func (q *Queue) setCron(ctx context.Context, name, definition string, first int64) (existed bool, tick time.Time, err error) {
	args := []any{q.store.durable(), name, definition, first}
	err = q.do(ctx, request{script: cronSetScript, args: args, bytes: len(definition), change: true, read: func(r *conn.Reply) {
		existed, tick = r.Int() == 1, instant(r.Int())
	}})
	return existed, tick, err
}

// Crons returns the queue's recurring jobs, by name.
func (q *Queue) Crons(ctx context.Context) ([]StoredCron, error) {
	names, err := q.store.scanNames(ctx, "ZSCAN", q.prefix+"ticks")
	var all []StoredCron
	for err == nil && len(names) > 0 {
		var page []StoredCron
		_, page, err = q.readCrons(ctx, "names", names[:min(len(names), pageSize)]...)
		names = names[len(page):]
		for _, c := range page {
			if c.definition != "" {
				all = append(all, c)
			}
		}
	}
	return all, err
}

func (q *Queue) readCrons(ctx context.Context, how string, which ...string) (now time.Time, page []StoredCron, err error) {
	err = q.do(ctx, request{script: cronGetScript, args: redis.Args{how}.AddFlat(which), read: func(r *conn.Reply) {
		for now, page = instant(r.Int()), nil; r.More(); {
			item := r.Array()
			c := StoredCron{Cron: Cron{Name: item.Text()}, definition: item.Text(), Tick: instant(item.Int())}
			if err := c.decode(); err != nil {
				c.Err = fmt.Errorf("the recurring job %q cannot be read (set it again, or remove it): %w", c.Name, err)
			}
			page = append(page, c)
		}
	}})
	return now, page, err
}

func (c *StoredCron) decode() error {
	times, rest, _ := strings.Cut(c.definition, "\n")
	c.Spec, c.Zone, _ = strings.Cut(times, "\t")
	err := json.Unmarshal([]byte(rest), &c.Cron)
	if err == nil {
		c.Series, err = cronspec.Parse(c.Spec, c.Zone)
	}
	return err
}
