package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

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

func (s *Store) register(ctx context.Context, send sender, names []string) error {
	_, err := runScript(ctx, send, s.queuesKey(), registerScript, &registerArgs{MoversChannel: s.moversChannel(), Names: names})
	return err
}

// Register adds names to the list of queues, in one attempt.
func (s *Store) Register(ctx context.Context, names []string) error {
	for chunk := range slices.Chunk(names, maxBatch) {
		if err := s.register(ctx, s.conn.Try, chunk); err != nil {
			return err
		}
	}
	return nil
}

// readyForJobs makes sure that the server keeps jobs, and that the queue is registered.
func (q *Queue) readyForJobs(ctx context.Context) error {
	if err := q.store.conn.CheckKeepsJobs(ctx, q.void); err != nil {
		return err
	}
	return q.ensureRegistered(ctx)
}

// ensureRegistered makes sure that a mover can find what is about to be written. It waits for the
// first registration only; later ones run in the background.
func (q *Queue) ensureRegistered(ctx context.Context) error {
	s, r := q.store, &q.registration
	at, now, failures := r.at.Load(), time.Now().UnixNano(), s.conn.Failures()
	if at == 0 {
		// All parts are listed together, so each of them shows whether the queue exists.
		if err := s.register(ctx, s.conn.Do, PartNames(q.Whole().Name)); err != nil {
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

// QueueNames returns the names of all ordinary queues and all parts, sorted.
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

// ShardPatience is how long a read of many queues waits for one server of a
// cluster, before it goes on without that server's queues.
const ShardPatience = 2 * time.Second

// awaitServer waits up to ShardPatience for the server that holds key to answer.
func (s *Store) awaitServer(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, ShardPatience)
	defer cancel()
	err := s.conn.Do(ctx, key, func(c *conn.Conn) error {
		_, err := c.Do("EXISTS", key)
		if conn.Says(err, "ASK ") { // only this key's slot migrates
			return nil
		}
		return err
	})
	if conn.Forbidden(err) { // it has answered, and may allow other keys
		return nil
	}
	return err
}

// QueueNamesPromptly is QueueNames, but does not wait for a server to come back.
// With an error it returns the queues that this store has used.
func (s *Store) QueueNamesPromptly(ctx context.Context) (names []string, err error) {
	if err = s.awaitServer(ctx, s.queuesKey()); err != nil {
		err = fmt.Errorf("list the queues: %w", err)
	} else if names, err = s.QueueNames(ctx); err == nil {
		return names, nil
	}
	return s.withUsedQueues(nil), err
}

// withUsedQueues adds the queues that this store has used to names, and sorts them.
func (s *Store) withUsedQueues(names []string) []string {
	for key := range s.queues.Range {
		name, _ := key.(string)
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// byServer groups the indexes of names by their queues' servers. Queues whose server is unknown are
// under "".
func (s *Store) byServer(ctx context.Context, names []string) map[string][]int {
	ctx, cancel := context.WithTimeout(ctx, ShardPatience)
	defer cancel()
	groups := map[string][]int{}
	for i, name := range names {
		addr, _ := s.conn.Locate(ctx, s.Queue(name).void) // reading the queue finds the error again
		groups[addr] = append(groups[addr], i)
	}
	return groups
}

// ErrOutOfTime is the error for a queue that was not read because the caller's time ran out. It
// says nothing of the queue's health.
var ErrOutOfTime = errors.New("the time for reading all queues ran out")

func outOfTime(ctx context.Context, err error) error {
	// A call's own deadline may pass just before ctx hears of it.
	if deadline, ok := ctx.Deadline(); err != nil && ok && !time.Now().Before(deadline) {
		return fmt.Errorf("%w: %w", ErrOutOfTime, err)
	}
	return err
}

// queuesPerTrip is how many queues share a round trip, and readsAtOnce how many round trips a
// server gets at a time.
const queuesPerTrip, readsAtOnce = 200, 8

// A Shortcut answers for many queues of one server, in a round trip or two. It gives nil for a
// queue that must be read alone.
type Shortcut[T any] func(c *conn.Conn, queues []*Queue) ([]*T, error)

// ReadQueues is the one way to read many queues. It tries the shortcut, if there is one, and then
// calls read for each queue that is left. It returns a result and an error for each name. A server
// that is down delays no other server.
func ReadQueues[T any](ctx context.Context, s *Store, names []string, shortcut Shortcut[T], read func(*Queue) (T, error)) ([]T, []error) {
	results, errs, answered := make([]T, len(names)), make([]error, len(names)), make([]bool, len(names))
	readTogether := func(indexes []int) {
		queues := make([]*Queue, len(indexes))
		for i, at := range indexes {
			queues[i] = s.Queue(names[at])
		}
		found, err := resultOf(ctx, s.conn.Do, queues[0].void, func(c *conn.Conn) ([]*T, error) { return shortcut(c, queues) })
		for i, at := range indexes {
			if err != nil {
				errs[at], answered[at] = outOfTime(ctx, err), true
			} else if found[i] != nil {
				results[at], answered[at] = *found[i], true
			}
		}
	}
	readAlone := func(at int) {
		result, err := read(s.Queue(names[at]))
		results[at], errs[at] = result, outOfTime(ctx, err)
	}

	var servers sync.WaitGroup
	for _, indexes := range s.byServer(ctx, names) {
		servers.Go(func() {
			if err := s.awaitServer(ctx, s.Queue(names[indexes[0]]).void); err != nil {
				for _, at := range indexes {
					errs[at] = outOfTime(ctx, err)
				}
				return
			}
			if shortcut != nil {
				inParallel(slices.Collect(slices.Chunk(indexes, queuesPerTrip)), readTogether)
			}
			inParallel(slices.DeleteFunc(indexes, func(at int) bool { return answered[at] }), readAlone)
		})
	}
	servers.Wait()
	return results, errs
}

func inParallel[T any](items []T, do func(T)) {
	var g errgroup.Group
	g.SetLimit(readsAtOnce)
	for _, item := range items {
		g.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = g.Wait() // none fails
}

// FirstError returns the first of the errors that ReadQueues gave for the names, with its queue's name.
func FirstError(names []string, errs []error) error {
	for i, err := range errs {
		if err != nil {
			return fmt.Errorf("the queue %q: %w", names[i], err)
		}
	}
	return nil
}

// runForEach is the shortcut that runs a script, which must be safe to repeat, for each queue. It
// gives nil for the queues where the server refuses the script.
func runForEach[Args, Reply any](s script[Args, Reply], args *Args) Shortcut[Reply] {
	return func(c *conn.Conn, queues []*Queue) ([]*Reply, error) {
		keys := make([]string, len(queues))
		for i, q := range queues {
			keys[i] = q.void
		}
		found, err := s.RunEach(c, keys, args)
		if err == nil && len(keys) > 1 && found[0] == nil {
			// The server may lack the script. A failure to load it shows in what follows.
			_, _ = s.Run(c, keys[0], args)
			return s.RunEach(c, keys, args)
		}
		return found, err
	}
}

// pipelined is the shortcut that sends some commands for each queue, all in one round trip. parse
// must read all of one queue's replies. A queue gets nil if parse returns nil, or if Redis has
// refused one of the queue's commands.
func pipelined[T any](send func(*conn.Conn, *Queue), parse func(*queueReplies, *Queue) *T) Shortcut[T] {
	return func(c *conn.Conn, queues []*Queue) ([]*T, error) {
		for _, q := range queues {
			send(c, q)
		}
		r, results := c.Flush(), make([]*T, len(queues))
		for i, q := range queues {
			replies := queueReplies{all: r}
			if result := parse(&replies, q); !replies.refused {
				results[i] = result
			}
		}
		return results, r.Err()
	}
}

// queueReplies reads one queue's replies in a pipeline. A refusal reads as 0 or as an empty array.
type queueReplies struct {
	all     *conn.Reply
	refused bool
}

func (r *queueReplies) Int() int64 {
	if r.all.Refused() {
		r.refused = true
		return 0
	}
	return r.all.Int()
}

func (r *queueReplies) Array() *conn.Reply {
	if r.all.Refused() {
		r.refused = true
		return conn.Read([]any{}, nil)
	}
	return r.all.Array()
}

// having returns the names of the given queues that have any of the given keys. A queue in which
// Redis refuses to look counts as having them.
func (s *Store) having(ctx context.Context, names []string, keys ...key) (found []string, err error) {
	exists := pipelined(
		func(c *conn.Conn, q *Queue) { c.Send("EXISTS", q.keys(keys)...) },
		func(r *queueReplies, _ *Queue) *bool { return new(r.Int() > 0) },
	)
	has, errs := ReadQueues(ctx, s, names, exists, func(*Queue) (bool, error) { return true, nil })
	for i, name := range names {
		if has[i] {
			found = append(found, name)
		}
	}
	return found, FirstError(names, errs)
}

// queuesWith returns the names of all queues that have any of the given keys. It fails if any queue
// cannot be read.
func (s *Store) queuesWith(ctx context.Context, keys ...key) (found []string, err error) {
	names, err := s.QueueNames(ctx)
	if err != nil {
		return nil, err
	}
	return s.having(ctx, s.withUsedQueues(names), keys...) // the list may lack some queues, until a mover restores them
}
