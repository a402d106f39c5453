package jobs

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/dueq-go/dueq/internal/record"
)

// History yields a queue's latest outcomes, newest first. If of.Kind or of.Key is set, only
// outcomes with that kind or key are yielded. An error ends the sequence.
//
// By default a queue keeps 100,000 outcomes for 7 days; the mover sets both. After a burst that
// has pushed older outcomes out, it also keeps up to as many from before the burst.
func (c *Client) History(ctx context.Context, of Ref) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		q, err := c.queue(of.Queue)
		if err != nil {
			yield(Event{}, err)
			return
		}
		err = q.History(ctx, of.Key, func(p record.HistoryEntry) bool {
			return of.Kind != "" && p.Kind != of.Kind || yield(pastEvent(q.Name, p), nil)
		})
		if err != nil {
			yield(Event{}, fmt.Errorf("read the history: %w", err))
		}
	}
}

func pastEvent(queue string, p record.HistoryEntry) Event {
	e := Event{
		Type: EventType(p.Outcome.String()), Ref: refOf(queue, p.ID),
		Due: p.Due, Start: p.Start, End: p.End, Attempt: p.Attempt, Worker: p.Pool, By: p.By, Ignored: p.Ignored,
	}
	if p.Error != "" {
		e.Err = errors.New(p.Error)
	}
	return e
}
