package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store/lua"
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
	q.registration.at.Store(0)
	return listed || reply.HadKeys, err
}

// InUse reports, in one attempt, whether the queue has anything that Remove would delete or refuse.
func (q *Queue) InUse(ctx context.Context) (inUse bool, err error) {
	err = q.store.conn.Try(ctx, q.void, func(c *conn.Conn) (err error) {
		inUse, err = redis.Bool(c.Do("EXISTS", q.key(jobsKey), q.key(ticksKey), q.key(poolsKey), q.key(metaKey)))
		return err
	})
	return inUse, err
}
