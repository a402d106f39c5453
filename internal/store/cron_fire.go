package store

import (
	"context"
	"errors"
	"time"
)

var cronFireScript = load[cronFireArgs, cronFireReply]("cron_fire")

type cronFireArgs struct {
	Name, Definition string // as they were read, and so is Tick
	Tick, NextTick   int64
	Skip             bool // make no job
	SkipOverlap      bool

	// The job.
	Kind, Ticket  string
	Due           int64
	Body, Payload []byte
}

type cronFireReply struct {
	Advanced bool // false if the tick is no longer the one read
	Skipped  bool
}

// A Tick is one that FireCrons advanced past.
type Tick struct {
	Name string
	At   time.Time
	// Missed is set if it stands for all that passed while no mover ran.
	Missed  bool
	Skipped bool
}

// FireCrons advances a page of the recurring jobs that are due, each by a tick.
// One that is more than grace behind was missed, and goes on from its latest
// tick. One that cannot be read is reported, and holds up no other.
func (q *Queue) FireCrons(ctx context.Context, grace time.Duration) (ticks []Tick, err error) {
	var unreadable error
	for passed := 0; ; {
		now, page, err := q.readCrons(ctx, cronGetArgs{Due: true, Skip: passed})
		before := passed
		for i := 0; i < len(page) && err == nil; i++ {
			c := &page[i]
			if c.Err != nil && c.definition != "" {
				unreadable = c.Err
				passed++
				continue
			}
			var tick *Tick
			if tick, err = q.fire(ctx, c, now, grace); tick != nil {
				ticks = append(ticks, *tick)
			}
		}
		if err != nil || len(page) == 0 || passed-before < len(page) {
			return ticks, errors.Join(err, unreadable)
		}
	}
}

// fire returns nil if c has changed since it was read.
func (q *Queue) fire(ctx context.Context, c *StoredCron, now time.Time, grace time.Duration) (*Tick, error) {
	tick, next := Tick{Name: c.Name, At: c.Tick, Missed: now.Sub(c.Tick) > grace}, c.Tick
	if c.Series != nil { // without a definition the script only removes the tick
		if tick.Missed {
			tick.At = c.Series.Latest(c.Tick, now)
		}
		next = c.Series.After(c.Tick, tick.At)
	}
	e := newEntry(c.job(tick.At))
	reply, err := try(ctx, q, cronFireScript, &cronFireArgs{
		Name: c.Name, Definition: c.definition, Tick: c.Tick.UnixMilli(), NextTick: next.UnixMilli(),
		Skip: tick.Missed && c.SkipMissed, SkipOverlap: c.SkipOverlap,
		Kind: e.kind, Ticket: e.ticket, Due: tick.At.UnixMilli(), Body: e.body, Payload: e.apart(),
	})
	if !reply.Advanced {
		return nil, err
	}
	tick.Skipped = reply.Skipped
	return &tick, nil
}
