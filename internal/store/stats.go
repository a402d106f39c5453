package store

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

var statsScript = load("stats")

// Stats is a queue at one instant.
type Stats struct {
	Now                                time.Time
	Scheduled, Ready, Processing, Dead int
	// These are zero when there is no such job.
	NextDue, NextReadyDue, NextTick, OldestStart time.Time

	DueInMinute, DueInHour, DueInDay int
	Pools                            int
	Flow                             Flow
	Totals                           map[string]int64
}

// Stats counts the queue, in time that does not grow with it.
func (q *Queue) Stats(ctx context.Context) (Stats, error) {
	var s Stats
	err := q.do(ctx, request{script: statsScript, read: func(r *conn.Reply) {
		number := func() int { return int(r.Int()) }
		s = Stats{
			Now:       instant(r.Int()),
			Scheduled: number(), Ready: number(), Processing: number(), Dead: number(),
			NextDue: instant(r.Int()), NextReadyDue: instant(r.Int()), NextTick: instant(r.Int()), OldestStart: instant(r.Int()),
			DueInMinute: number(), DueInHour: number(), DueInDay: number(),
			Pools: number(), Totals: map[string]int64{},
		}
		for meta := r.Array(); meta.More(); {
			field, value := meta.Text(), meta.Text()
			s.Flow.read(field, value, s.Now)
			if name, ok := strings.CutPrefix(field, "total "); ok {
				s.Totals[name], _ = strconv.ParseInt(value, 10, 64)
			}
		}
	}})
	return s, err
}
