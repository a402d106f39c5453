package store

import (
	"context"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// anyTakenField, of meta, tells the fast paths that some key may be taken.
const anyTakenField = "any taken"

// TakenUntil returns, for each id, until when a job that is done keeps it taken, or zero.
func (q *Queue) TakenUntil(ctx context.Context, ids ...record.ID) (ends []time.Time, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	args := redis.Args{q.key(takenKey)}
	for _, id := range ids {
		args = args.Add(id.Field())
	}
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
		scores, err := redis.Int64s(c.Do("ZMSCORE", args...))
		if err != nil {
			return err
		}
		now, err := nowMillis(c)
		ends = make([]time.Time, len(scores))
		for i, score := range scores {
			if score > now {
				ends[i] = instant(score)
			}
		}
		return err
	})
	return ends, err
}
