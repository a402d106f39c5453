package store

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
)

var registerScript = load[registerArgs, lua.None]("register")

type registerArgs struct {
	MoversChannel string
	Names         []string
}

// RegisterEvery is how often a queue in use is added to the list of queues
// again, in case that list was lost.
const RegisterEvery = 5 * time.Second

// A registration is when a queue was last added to the list.
type registration struct {
	at       atomic.Int64 // Unix ns; 0 for never
	failures atomic.Uint64
}

// The list of queues is in a cluster slot of its own, so no queue's script can write it.
func (s *Store) queuesKey() string { return s.Namespace + ":queues" }

func (s *Store) register(names []string) func(*conn.Conn) error {
	return func(c *conn.Conn) error {
		_, err := registerScript.Run(c, s.queuesKey(), &registerArgs{MoversChannel: s.moversChannel(), Names: names})
		return err
	}
}

// Register adds names to the list of queues, in one attempt.
func (s *Store) Register(ctx context.Context, names []string) error {
	for chunk := range slices.Chunk(names, maxBatch) {
		if err := s.conn.Try(ctx, s.queuesKey(), s.register(chunk)); err != nil {
			return err
		}
	}
	return nil
}

// ensureRegistered makes sure that a mover can find what is about to be
// written. Only the first time is waited for.
func (q *Queue) ensureRegistered(ctx context.Context) error {
	s, r := q.store, &q.registration
	at, now, failures := r.at.Load(), time.Now().UnixNano(), s.conn.Failures()
	if at == 0 {
		if err := s.conn.Do(ctx, s.queuesKey(), s.register([]string{q.Name})); err != nil {
			return err
		}
		r.at.Store(now)
		q.Keep()
		return nil
	}
	fresh := time.Duration(now-at).Abs() < RegisterEvery && failures == r.failures.Load()
	if !fresh && r.at.CompareAndSwap(at, now) {
		r.failures.Store(failures)
		// If this fails, it counts as a failure and the next write repeats it.
		s.background.Go(func() { _ = s.Register(context.WithoutCancel(ctx), []string{q.Name}) })
	}
	return nil
}

// QueueNames returns the names of all queues, sorted.
func (s *Store) QueueNames(ctx context.Context) ([]string, error) {
	names, err := s.scanNames(ctx, "SSCAN", s.queuesKey())
	if err != nil {
		return names, fmt.Errorf("list the queues: %w", err)
	}
	return names, nil
}

// Kinds returns the kinds that the queue's jobs may have, sorted.
func (q *Queue) Kinds(ctx context.Context) ([]string, error) {
	return q.store.scanNames(ctx, "SSCAN", q.key(kindsKey))
}

// scanNames returns a set's members (SSCAN) or the names in a hash (HSCAN) or sorted set (ZSCAN), sorted.
func (s *Store) scanNames(ctx context.Context, command, key string) ([]string, error) {
	var all []string
	err := s.conn.Do(ctx, key, func(c *conn.Conn) error {
		for cursor := "0"; ; {
			r := conn.Read(c.Do(command, key, cursor, "COUNT", 1000))
			cursor = r.Text()
			for items := r.Array(); items.More(); {
				all = append(all, items.Text())
				if command != "SSCAN" {
					items.Bytes()
				}
			}
			if r.Err() != nil || cursor == "0" {
				return r.Err()
			}
		}
	})
	slices.Sort(all)
	return slices.Compact(all), err
}
