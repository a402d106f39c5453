package mover

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

// choresAtOnce leaves a quarter of the connections to a server for moves and ticks.
const choresAtOnce = conn.MaxPerServer * 3 / 4

// chore takes a step that can wait: a routine sweep or a sample. Every queue has those, and an outage
// or a slow server lets them pile up. So one that finds too many under way is put off, and not lined up.
func (l *queueLoop) chore(ctx context.Context, step func(context.Context) time.Time) time.Time {
	underWay := &l.contact(ctx).chores
	defer underWay.Add(-1)
	if underWay.Add(1) > choresAtOnce {
		return after(rand.N(l.period())) // at random, so that it is not always the same ones
	}
	return step(ctx)
}
