package store

import (
	"context"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

// A TakenKey is the key of a job that is done, and until when it stays taken.
type TakenKey struct {
	record.ID
	Until time.Time
}

// TakenKeys calls visit with the queue's taken keys, a page at a time.
func (q *Queue) TakenKeys(ctx context.Context, visit func([]TakenKey) error) error {
	for cursor := scanStart; ; {
		r := q.read(ctx, "ZSCAN", takenKey, cursor, "COUNT", maxBatch)
		cursor = r.Text()
		var page []TakenKey
		for items := r.Array(); items.More(); {
			page = append(page, TakenKey{ID: record.ParseID(items.Text()), Until: instant(items.Int())})
		}
		if r.Err() != nil {
			return r.Err()
		}
		if err := visit(page); err != nil || cursor == scanStart {
			return err
		}
	}
}

var takeKeysScript = load[takeKeysArgs, lua.None]("take_keys")

type takeKeysArgs struct{ Keys []takenArg }

type takenArg struct {
	ID   string
	Ends int64 // Unix ms
}

// TakeKeys makes keys taken, unless they have a job.
func (q *Queue) TakeKeys(ctx context.Context, keys []TakenKey) error {
	err := NotSent(q.readyForJobs(ctx))
	for some := range slices.Chunk(keys, pageSize) {
		var args takeKeysArgs
		for _, key := range some {
			args.Keys = append(args.Keys, takenArg{ID: key.Field(), Ends: key.Until.UnixMilli()})
		}
		if err == nil {
			_, err = change(ctx, q, takeKeysScript, &args)
		}
	}
	return err
}

// anyTakenField, of meta, tells the fast paths that some key may be taken.
const anyTakenField = "any taken"

// TakenUntil returns, for each id, until when a job that is done keeps the id's key taken, or zero.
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
