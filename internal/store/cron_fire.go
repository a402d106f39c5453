package store

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

var cronFireScript = load("cron_fire")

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
		now, page, err := q.readCrons(ctx, "due", strconv.Itoa(passed))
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
	tick, next, mode := Tick{Name: c.Name, At: c.Tick, Missed: now.Sub(c.Tick) > grace}, c.Tick, "fire"
	if c.Series != nil { // without a definition the script only removes the tick
		if tick.Missed {
			tick.At = c.Series.Latest(c.Tick, now)
		}
		next = c.Series.After(c.Tick, tick.At)
	}
	if tick.Missed && c.SkipMissed {
		mode = "skip"
	} else if c.SkipOverlap {
		mode = "alone"
	}
	e := newEntry(c.job(tick.At))
	args := []any{c.Name, c.definition, c.Tick.UnixMilli(), next.UnixMilli(), mode, e.kind, e.ticket, tick.At.UnixMilli(), e.body}
	if e.payload != nil {
		args = append(args, e.payload)
	}
	var result string
	err := q.try(ctx, request{script: cronFireScript, args: args, bytes: len(c.definition) + e.size(), read: func(r *conn.Reply) { result = r.Text() }})
	if tick.Skipped = result == "skipped"; result == "" {
		return nil, err
	}
	return &tick, nil
}
