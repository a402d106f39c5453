package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// A Cron says when a job recurs. Each time in its schedule is called a tick. Each tick makes one
// job, whose key is the name, an @ and the tick in UTC: "report@2027-05-02T03:30:00Z".
type Cron struct {
	// Name identifies the recurring job within its queue.
	Name string
	// Spec is five fields (minute, hour, day, month, weekday), six with seconds
	// first, "@hourly", "@daily" and similar names, or "@every 90s".
	Spec string
	// Zone is the IANA time zone of Spec. Default UTC. A time of day that daylight saving skips
	// fires when the skipped period ends. A time that occurs twice fires once.
	Zone string
	// SkipMissed drops the ticks that passed while no mover ran. By default the latest missed tick
	// fires. A change of leader misses no ticks.
	SkipMissed bool
	// SkipOverlap drops a tick while the previous job is neither done nor dead.
	SkipOverlap bool
}

// CronInfo is a recurring job as it was when read.
type CronInfo struct {
	Cron
	// Job is what each tick schedules, under a key of its own.
	Job Request
	// Revision changes when the recurring job is set again, and whenever it makes a job. See
	// [Client.RunCron].
	Revision string
	// Next is the next three ticks, in the recurring job's time zone. The first can be in the past
	// if no mover leads.
	Next []time.Time
	// Paused is true if an operator has paused the recurring job, so that its ticks make no jobs.
	// [Client.SetCron] does not end the pause.
	Paused bool
	// Missed counts the ticks that made no job because no mover ran. Skipped counts the ticks that
	// made no job because of a pause or SkipOverlap.
	Missed, Skipped int
	// Err is why the recurring job cannot be read. Such a job does not fire, with one exception: if
	// Next is not empty, only the Codec failed to decode the payload. The job then does fire, and
	// Job.Payload is the payload as stored.
	Err error
}

// SetCron makes a job of the kind recur. See [Client.SetCron].
func (k Kind[T]) SetCron(ctx context.Context, c *Client, cron Cron, args T, opts ...Option) (CronInfo, error) {
	var job Request
	if err := cmp.Or(k.definitionError(), k.fill(&job, &Entry[T]{Args: args, Options: opts})); err != nil {
		return CronInfo{}, changeError(err)
	}
	return c.SetCron(ctx, cron, job)
}

// SetCron stores a recurring job, replacing any recurring job with the same name in the same queue.
// If Spec and Zone are unchanged, the next tick is unchanged too, so every replica of your
// application can call SetCron at start-up.
//
// Each tick has its own key and due time. So the request must not set a key or a time, nor use
// [Replace], [StartBy], [Debounce] or [UniqueFor].
func (c *Client) SetCron(ctx context.Context, cron Cron, job Request) (CronInfo, error) {
	queue, badQueue := c.queue(job.Queue)
	payload, err := c.store.Codec.Encode(job.Payload)
	if err = cmp.Or(badQueue, checkCronJob(&job), err); err != nil {
		return CronInfo{}, changeError(err)
	}
	q := queue.For(cron.Name)
	stored, err := q.SetCron(ctx, store.Cron{
		Name: cron.Name, Spec: cron.Spec, Zone: cron.Zone, SkipMissed: cron.SkipMissed, SkipOverlap: cron.SkipOverlap,
		Kind: job.Kind, Payload: payload, CronSettings: record.CronSettings(job.Settings),
	})
	if err != nil {
		return CronInfo{}, changeError(err)
	}
	return cronInfo(q, &stored), nil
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

// RemoveCron deletes a recurring job, and reports whether it existed. Jobs that it has already made
// are kept.
func (c *Client) RemoveCron(ctx context.Context, queue, name string) (found bool, err error) {
	q, err := c.queue(queue)
	if err == nil {
		found, err = q.For(name).RemoveCron(ctx, name)
	}
	return found, changeError(err)
}

// RunCron makes one extra job from a recurring job, due now, regardless of SkipOverlap. The ticks
// do not change.
//
// It makes no job if the recurring job does not exist, or if revision is neither "" nor the current
// [CronInfo.Revision]. So of two calls with the same revision, only the first makes a job.
func (c *Client) RunCron(ctx context.Context, queue, name, revision string) (job Ref, made bool, err error) {
	q, err := c.queue(queue)
	if err != nil {
		return Ref{}, false, changeError(err)
	}
	id, err := q.For(name).RunCron(ctx, name, revision)
	if made = id.Kind != ""; made {
		job = refOf(q.Name, id)
	}
	return job, made, changeError(err)
}

// CronInfo converts a stored recurring job to its public form.
func (internals) CronInfo(q *store.Queue, s *store.StoredCron) CronInfo { return cronInfo(q, s) }

func cronInfo(q *store.Queue, s *store.StoredCron) CronInfo {
	info := CronInfo{
		Cron:     Cron{Name: s.Name, Spec: s.Spec, Zone: s.Zone, SkipMissed: s.SkipMissed, SkipOverlap: s.SkipOverlap},
		Job:      Request{Ref: Ref{Queue: q.Whole().Name, Kind: s.Kind}, Payload: s.Payload, Settings: Settings(s.CronSettings)},
		Revision: s.Revision(), Err: s.Err, Paused: s.Paused, Missed: s.Missed, Skipped: s.Skipped,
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
