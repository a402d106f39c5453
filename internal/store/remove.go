package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
)

var removeScript = load[lua.None, removeReply]("remove")

type removeReply struct {
	Jobs, Crons, Pools int
	HadKeys            bool
}

// ErrQueueInUse marks a queue that cannot be removed.
var ErrQueueInUse = errors.New("the queue is in use")

// Remove deletes an empty queue's settings, counters and history, and takes it
// off the list of queues. It reports whether there was any of that.
//
// Whoever uses the queue meanwhile loses nothing: clients, pools and movers each list it again.
func (q *Queue) Remove(ctx context.Context) (found bool, err error) {
	reply, err := change(ctx, q, removeScript, &lua.None{}, nil)
	switch {
	case err != nil:
		return false, err
	case reply.Jobs+reply.Crons+reply.Pools > 0:
		return false, fmt.Errorf("%w (jobs: %d, recurring jobs: %d, workers: %d): purge its jobs, remove its recurring jobs and stop its workers first",
			ErrQueueInUse, reply.Jobs, reply.Crons, reply.Pools)
	}
	s, listed := q.store, false
	err = s.conn.Do(ctx, s.queuesKey(), func(c *conn.Conn) (err error) {
		listed, err = redis.Bool(c.Do("SREM", s.queuesKey(), q.Name))
		return err
	})
	q.Forget()
	return listed || reply.HadKeys, cmp.Or(err, q.PurgeResults(ctx))
}

// InUse reports, in one attempt, whether the queue has anything that Remove would delete or refuse.
func (q *Queue) InUse(ctx context.Context) (inUse bool, err error) {
	err = q.store.conn.Try(ctx, q.void, func(c *conn.Conn) (err error) {
		c.Send("EXISTS", q.key(jobsKey), q.key(ticksKey), q.key(poolsKey))
		c.Send("HLEN", q.key(metaKey))
		c.Send("HEXISTS", q.key(metaKey), anyTakenField) // which outlasts a removal
		r := c.Flush()
		keys, fields, outlasting := r.Int(), r.Int(), r.Int()
		inUse = keys > 0 || fields > outlasting
		return r.Err()
	})
	return inUse, err
}

// Exists reports whether the queue is listed or in use.
func (q *Queue) Exists(ctx context.Context) (exists bool, err error) {
	if exists, err = q.InUse(ctx); exists || err != nil {
		return exists, err
	}
	s := q.store
	err = s.conn.Try(ctx, s.queuesKey(), func(c *conn.Conn) (err error) {
		exists, err = redis.Bool(c.Do("SISMEMBER", s.queuesKey(), q.Name))
		return err
	})
	return exists, err
}
