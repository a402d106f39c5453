package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
)

var removeScript = load[removeArgs, removeReply]("remove")

type removeArgs struct{ Call callID }

type removeReply struct {
	Jobs, Crons, Pools, Renames int
	HadKeys                     bool
}

// ErrQueueInUse is the error for a queue that cannot be removed.
var ErrQueueInUse = errors.New("the queue is in use")

// Remove is [Queue.Remove] for all parts. It leaves them all alone if one is in use.
func (w Whole) Remove(ctx context.Context) (found bool, err error) {
	if w.parts > 1 {
		stats, statsErr := w.Stats(ctx)
		crons, cronsErr := w.Crons(ctx)
		if err := cmp.Or(statsErr, cronsErr, inUseError(stats.Scheduled+stats.Ready+stats.Processing+stats.Dead, len(crons), stats.Pools+stats.ExpiredPools)); err != nil {
			return false, notSentError{err}
		}
	}
	found, err = w.changeParts(func(q *Queue) (bool, error) { return q.Remove(ctx) })
	if found && err == nil {
		w.NoteActivity(ctx, "removed the queue")
	}
	return found, err
}

// inUseError returns nil if all the counts are 0.
func inUseError(jobs, crons, pools int) error {
	if jobs+crons+pools == 0 {
		return nil
	}
	return fmt.Errorf("%w (jobs: %d, recurring jobs: %d, workers: %d): purge its jobs, remove its recurring jobs and stop its workers first",
		ErrQueueInUse, jobs, crons, pools)
}

// Remove deletes an empty queue's settings, counters and history, and takes it
// off the list of queues. It reports whether there was any of that.
//
// Anyone who uses the queue meanwhile loses nothing: clients, pools and movers each list it again.
func (q *Queue) Remove(ctx context.Context) (found bool, err error) {
	reply, err := change(ctx, q, removeScript, &removeArgs{q.newCall(ctx)})
	switch err = cmp.Or(err, inUseError(reply.Jobs, reply.Crons, reply.Pools)); {
	case err != nil:
		return false, err
	case reply.Renames > 0:
		return false, fmt.Errorf("%w: a kind in it has another name, through which a cancel still finds its jobs: "+
			"remove it a week after the last Formerly has gone, or first run `dueq queue forget-names`", ErrQueueInUse)
	}
	listed, err := redis.Bool(command(ctx, q.store.conn.Do, "SREM", q.store.queuesKey(), q.Name))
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

// Exists reports, in one attempt, whether the queue is listed or in use.
func (q *Queue) Exists(ctx context.Context) (exists bool, err error) {
	if exists, err = q.InUse(ctx); exists || err != nil {
		return exists, err
	}
	return redis.Bool(command(ctx, q.store.conn.Try, "SISMEMBER", q.store.queuesKey(), q.Name))
}

// Drop deletes the namespace's queues with all their jobs, the list of queues
// and the movers' lock. Stop its pools and movers first. A namespace that only
// begins like this one, such as "shop:eu" beside "shop", is left alone.
func (s *Store) Drop(ctx context.Context) error {
	s.background.Wait() // a registration under way would bring the list back
	names, err := s.QueueNames(ctx)
	if err != nil {
		return err
	}
	for _, name := range s.withUsedQueues(names) {
		if err := s.Queue(name).drop(ctx); err != nil {
			return err
		}
	}
	for _, name := range s.withUsedQueues(nil) {
		s.Queue(name).Forget() // or the next job would not list it again
	}
	// The list goes last, so that a Drop that fails can be repeated.
	for _, key := range []string{s.LeaderKey(), s.conn.ReplicaNoteKey, s.retentionKey(), s.relayedKey(), s.activityKey(), s.appliedKey(), s.queuesKey()} {
		if _, err := command(ctx, s.conn.Do, "UNLINK", key); err != nil {
			return err
		}
	}
	return nil
}

// drop deletes the queue's keys.
func (q *Queue) drop(ctx context.Context) (err error) {
	for cursor := scanStart; cursor != "" && err == nil; {
		cursor, err = q.scanKeys(ctx, "*", cursor, func(c *conn.Conn, keys []string) error {
			_, err := c.Do("UNLINK", redis.Args{}.AddFlat(keys)...)
			return err
		})
	}
	return err
}
