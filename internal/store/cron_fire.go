package store

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

var cronFireScript = load[cronFireArgs, cronFireReply]("cron_fire")

type cronFireArgs struct {
	// ByHand says that Ticks has a single extra tick, from RunCron. Its job is made only if the id
	// of the latest job is still Latest.
	ByHand bool
	Latest string
	Call   callID // "" for a mover
	Ticks  []tickArg
}

type tickArg struct {
	Name, Definition string
	Was              int64  // its tick, as it was read with the definition
	Next             string // the tick to give it
	Skip             bool   // make no job
	SkipOverlap      bool
	Missed           int // how many ticks of a downtime make no job

	// The job.
	Kind, Ticket  string
	Format        int
	Due           int64
	Body, Payload []byte
}

type cronFireReply struct {
	Results []string // for each tick; "" if the recurring job has changed since it was read
	// FirstJob is the id of the first tick's job. A repeat of RunCron gets that of its first attempt.
	FirstJob string
}

const (
	tickFired   = "fired"
	tickSkipped = "skipped"
	tickPaused  = "paused"
	tickTooMany = "too many" // too many of the recurring job's jobs are unfinished
)

// A Tick is a tick that FireCrons advanced past.
type Tick struct {
	Name string
	At   time.Time
	// Missed is set if this tick stands for all the ticks that passed during downtime.
	Missed  bool
	Skipped bool
}

// Uptime distinguishes ticks that were missed during downtime from ticks that wait for a busy
// mover.
type Uptime struct {
	// For is how long ago the last downtime ended.
	For time.Duration
	// Grace is how long before the end of the downtime a tick may be due, and still not count as
	// missed.
	Grace time.Duration
}

// Fired is the result of FireCrons.
type Fired struct {
	Ticks []Tick
	// Next is the time until more are due: zero for now, negative for never.
	Next time.Duration
	// Unreadable is set if a recurring job is due and cannot be read. It does not delay the other
	// recurring jobs.
	Unreadable error
}

// FireCrons advances a batch of the recurring jobs that are due, each by a tick. A recurring job
// that missed ticks continues from the last tick of the downtime.
func (q *Queue) FireCrons(ctx context.Context, up Uptime) (fired Fired, err error) {
	for unreadable := 0; ; {
		reply, err := try(ctx, q, cronGetScript, &cronGetArgs{Due: true, Skip: unreadable})
		if err != nil {
			return fired, err
		}
		if len(reply.Crons) == 0 {
			fired.Next = time.Duration(reply.NextTick) * time.Microsecond
			return fired, nil
		}
		due := slices.DeleteFunc(reply.decode(), func(c StoredCron) bool {
			damaged := c.Err != nil && c.definition != "" // without a definition the script removes the tick
			if damaged {
				fired.Unreadable = c.Err
				unreadable++
			}
			return damaged
		})
		if len(due) > 0 {
			fired.Ticks, err = q.fire(ctx, due, instant(reply.Now), up)
			return fired, err
		}
	}
}

// fire advances the due recurring jobs and makes their jobs. It skips the recurring jobs that have
// changed since they were read.
func (q *Queue) fire(ctx context.Context, due []StoredCron, now time.Time, up Uptime) ([]Tick, error) {
	upSince := now.Add(-up.For)
	ticks, args := make([]Tick, len(due)), cronFireArgs{Ticks: make([]tickArg, len(due))}
	for i := range due {
		c := &due[i]
		tick, next := Tick{Name: c.Name, At: c.Tick, Missed: upSince.Sub(c.Tick) > up.Grace}, c.Tick
		missed := 0
		if c.Series != nil {
			if tick.Missed {
				tick.At = c.Series.Latest(c.Tick, upSince)
				missed = c.Series.Count(c.Tick, tick.At)
			}
			next = c.Series.After(c.Tick, tick.At)
		}
		arg := c.advanceTo(next).withJob(c.job(tick.At))
		arg.Skip, arg.SkipOverlap = tick.Missed && c.SkipMissed, c.SkipOverlap
		arg.Missed = missed
		if arg.Skip {
			arg.Missed++
		}
		ticks[i], args.Ticks[i] = tick, arg
	}
	reply, err := try(ctx, q, cronFireScript, &args)
	advanced := ticks[:0]
	for i, result := range reply.Results {
		if result != "" && result != tickPaused {
			ticks[i].Skipped = result == tickSkipped
			advanced = append(advanced, ticks[i])
		}
	}
	return advanced, err
}

// advanceTo returns the argument that gives c another tick, and makes no job.
func (c *StoredCron) advanceTo(next time.Time) tickArg {
	return tickArg{Name: c.Name, Definition: c.definition, Was: c.Tick.UnixMilli(), Next: strconv.FormatInt(next.UnixMilli(), 10), Skip: true}
}

// withJob returns the argument that also makes a job.
func (arg tickArg) withJob(job Job) tickArg {
	e := newEntry(job, record.Limits{}) // only a call that is gathered needs the limits
	arg.Skip, arg.Format, arg.Due = false, int(job.Format()), job.When.At.UnixMilli()
	arg.Kind, arg.Ticket, arg.Body, arg.Payload = e.kind, e.ticket, e.body, e.external()
	return arg
}

// RewindCrons brings back the ticks that lie ahead because the clock has gone back, and returns how
// many.
func (q *Queue) RewindCrons(ctx context.Context) (rewound int, err error) {
	names, err := q.store.scanNames(ctx, "ZSCAN", q.key(ticksKey))
	for err == nil && len(names) > 0 {
		var (
			now  time.Time
			page []StoredCron
			args cronFireArgs
		)
		now, page, err = q.readCrons(ctx, cronGetArgs{Names: names[:min(len(names), maxBatch)]})
		names = names[len(page):]
		for i := range page {
			if c := &page[i]; c.Series != nil {
				if tick, ahead := c.Series.Rewind(c.Tick, now); ahead {
					args.Ticks = append(args.Ticks, c.advanceTo(tick))
				}
			}
		}
		if len(args.Ticks) > 0 {
			_, err = try(ctx, q, cronFireScript, &args)
			rewound += len(args.Ticks)
		}
	}
	return rewound, err
}
