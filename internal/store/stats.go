package store

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/store/lua"
)

var statsScript = load[lua.None, statsReply]("stats")

// statsReply has the fields of Stats, with times in Unix ms.
type statsReply struct {
	Now                                          int64
	Scheduled, Ready, Processing, Dead           int
	NextDue, NextReadyDue, NextTick, OldestStart int64
	DueInMinute, DueInHour, DueInDay             int
	Pools                                        int
	Meta                                         []string // its fields and their values
}

// totalPrefix begins the counters among the fields of meta.
const totalPrefix = "total "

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
	r, err := read(ctx, q, statsScript, &lua.None{})
	if err != nil {
		return Stats{}, err
	}
	s := Stats{
		Now: instant(r.Now), Scheduled: r.Scheduled, Ready: r.Ready, Processing: r.Processing, Dead: r.Dead,
		NextDue: instant(r.NextDue), NextReadyDue: instant(r.NextReadyDue), NextTick: instant(r.NextTick), OldestStart: instant(r.OldestStart),
		DueInMinute: r.DueInMinute, DueInHour: r.DueInHour, DueInDay: r.DueInDay, Pools: r.Pools, Totals: map[string]int64{},
	}
	for pair := range slices.Chunk(r.Meta, 2) {
		field, value := pair[0], pair[1]
		s.Flow.read(field, value, s.Now)
		if name, ok := strings.CutPrefix(field, totalPrefix); ok {
			s.Totals[name], _ = strconv.ParseInt(value, 10, 64)
		}
	}
	return s, nil
}
