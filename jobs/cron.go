package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// A Cron says when a job recurs. Each tick makes one job, whose key is the
// name, an @ and the tick in UTC: "report@2027-05-02T03:30:00Z".
type Cron struct {
	// Name identifies it within its queue.
	Name string
	// Spec is five fields (minute, hour, day, month, weekday), six with seconds
	// first, "@hourly", "@daily" and their like, or "@every 90s".
	Spec string
	// Zone is the IANA time zone of Spec. Default UTC. A time of day that daylight
	// saving skips fires as the gap ends, and one that it repeats fires once.
	Zone string
	// SkipMissed drops the ticks that passed while no mover ran. By default the
	// latest of them fires. A change of leader misses none.
	SkipMissed bool
	// SkipOverlap drops a tick while the job before it is neither done nor dead.
	SkipOverlap bool
}

// CronInfo is a recurring job as it was when read.
type CronInfo struct {
	Cron
	// Job is what each tick schedules, under a key of its own.
	Job Request
	// Revision changes when it is set anew, and whenever it makes a job. See [Client.RunCron].
	Revision string
	// Next is its next three ticks, in its zone. The first has passed if no mover leads.
	Next []time.Time
	// Err is why it cannot be read, and so does not fire. If it has Next ticks it does
	// fire, and only the Codec refused its payload, which is given as it is stored.
	Err error
}

// SetCron makes a job of the kind recur. See [Client.SetCron].
func (k Kind[T]) SetCron(ctx context.Context, c *Client, cron Cron, args T, opts ...Option) (CronInfo, error) {
	var job Request
	if err := cmp.Or(k.badOption(), k.fill(&job, &Entry[T]{Args: args, Options: opts})); err != nil {
		return CronInfo{}, changeError(err)
	}
	return c.SetCron(ctx, cron, job)
}

// SetCron stores a recurring job, in place of any with its name in its queue.
// While Spec and Zone stay the same so does the next tick, so every replica can
// call it at start-up.
//
// Each tick has its own key and time. So the job can have neither, and no
// [Replace], [StartBy], [Debounce] or [UniqueFor].
func (c *Client) SetCron(ctx context.Context, cron Cron, job Request) (info CronInfo, err error) {
	err = c.changeQueue(job.Queue, func(q *store.Queue) error {
		payload, err := q.Codec().Encode(job.Payload)
		if err = cmp.Or(checkCronJob(&job), err); err != nil {
			return err
		}
		stored, err := q.SetCron(ctx, store.Cron{
			Name: cron.Name, Spec: cron.Spec, Zone: cron.Zone, SkipMissed: cron.SkipMissed, SkipOverlap: cron.SkipOverlap,
			Kind: job.Kind, Payload: payload, CronSettings: record.CronSettings(job.Settings),
		})
		if err == nil {
			info = cronInfo(q, &stored)
		}
		return err
	})
	return info, err
}

func checkCronJob(job *Request) error {
	switch {
	case !job.At.IsZero() || job.In != 0:
		return record.Invalid("a recurring job takes no At or In: its spec says when it is due")
	case job.Key != "" || job.Replace || !job.StartBy.IsZero():
		return record.Invalid("a recurring job takes no Key, Replace or StartBy: each tick has its own key, and StartWithin gives it a deadline")
	case job.Debounce != nil || job.UniqueFor != 0:
		return record.Invalid("a recurring job takes no Debounce or UniqueFor: each tick has its own key, and SkipOverlap keeps its jobs apart")
	}
	return nil
}

// RemoveCron ends a recurring job, and reports whether there was one. Jobs that it has made stay.
func (c *Client) RemoveCron(ctx context.Context, queue, name string) (found bool, err error) {
	err = c.changeQueue(queue, func(q *store.Queue) (err error) {
		found, err = q.RemoveCron(ctx, name)
		return err
	})
	return found, err
}

// RunCron makes an extra job of a recurring one, due now, whatever its SkipOverlap. The ticks stay as they are.
//
// It makes none if there is no such recurring job or, unless the revision is "", if that no longer has
// the [CronInfo.Revision]. So of two calls with one revision, only the first makes a job.
func (c *Client) RunCron(ctx context.Context, queue, name, revision string) (job Ref, made bool, err error) {
	err = c.changeQueue(queue, func(q *store.Queue) error {
		id, err := q.RunCron(ctx, name, revision)
		made = id.Kind != ""
		if made {
			job = refOf(q.Name, id)
		}
		return err
	})
	return job, made, err
}

// CronInfo returns a stored recurring job for a caller.
func (internals) CronInfo(q *store.Queue, s *store.StoredCron) CronInfo { return cronInfo(q, s) }

func cronInfo(q *store.Queue, s *store.StoredCron) CronInfo {
	info := CronInfo{
		Cron:     Cron{Name: s.Name, Spec: s.Spec, Zone: s.Zone, SkipMissed: s.SkipMissed, SkipOverlap: s.SkipOverlap},
		Job:      Request{Ref: Ref{Queue: q.Name, Kind: s.Kind}, Payload: s.Payload, Settings: Settings(s.CronSettings)},
		Revision: s.Revision(), Err: s.Err,
	}
	if plain, err := q.Codec().Decode(s.Payload); err == nil {
		info.Job.Payload = plain
	} else if s.Err == nil {
		info.Err = err
	}
	for tick := s.Tick; s.Series != nil && len(info.Next) < 3; tick = s.Series.After(s.Tick, tick) {
		info.Next = append(info.Next, tick.In(s.Series.Zone()))
	}
	return info
}
