package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/wait"
)

var awaitScript = load[awaitArgs, awaitReply]("await")

type awaitArgs struct{ ID, Origin string }

type awaitReply struct {
	Pending bool
	Dead    *jobRow
	Outcome []byte // its number, and the result
}

const (
	// KeepResult is how long a result is kept by default, and the outcome of an awaited job always.
	KeepResult = time.Hour
	// awaitPoll is how often a waiter asks, which covers a lost message. awaitLasts is how long Redis remembers that it did.
	awaitPoll, awaitLasts = time.Second, 10 * time.Second

	resultsChannel = "results"
)

// A Scheduling tells one job from the others that have had its key.
type Scheduling struct {
	Origin string // its first stamp
	// Outcomes is how many the queue had had before. Its own is after those.
	Outcomes int64
}

func (s Scheduling) String() string {
	if s.Origin == "" {
		return ""
	}
	return s.Origin + strconv.FormatInt(s.Outcomes, 10)
}

// ParseScheduling undoes String.
func ParseScheduling(text string) (Scheduling, error) {
	outcomes, err := strconv.ParseUint(text[min(record.OriginSize, len(text)):], 10, 62)
	if err != nil {
		return Scheduling{}, record.Invalid("the token %.60q is not that of a receipt: pass on the one that scheduling gave", text)
	}
	return Scheduling{Origin: text[:record.OriginSize], Outcomes: int64(outcomes)}, nil
}

// An End is how a scheduling ended.
type End struct {
	// Outcome is Done, Dead, Cancelled or Replaced, or 0 if that is no longer known.
	Outcome record.Outcome
	Result  []byte // nil if it has none
	// ResultGone says that it had a result, which is no longer kept.
	ResultGone bool
	Reason     string // of a death
}

// Await returns once a scheduling has ended. It outlasts outages, until ctx ends.
func (q *Queue) Await(ctx context.Context, id record.ID, s Scheduling) (End, error) {
	told, stop := q.store.listenFor(s.Origin)
	defer stop()
	for {
		end, pending, err := q.lookForEnd(ctx, id, s)
		if !pending && !conn.Unavailable(err) {
			return end, err
		}
		if !wait.Sleep(ctx, awaitPoll, told) {
			return End{}, errors.Join(ctx.Err(), err)
		}
	}
}

func (q *Queue) lookForEnd(ctx context.Context, id record.ID, s Scheduling) (end End, pending bool, err error) {
	reply, err := read(ctx, q, awaitScript, &awaitArgs{ID: id.Field(), Origin: s.Origin})
	switch {
	case err != nil || reply.Pending:
		return End{}, reply.Pending, err
	case reply.Dead != nil:
		dead := reply.Dead.stored()
		return End{Outcome: record.Dead, Reason: dead.Reason()}, false, nil
	case len(reply.Outcome) > 1 && string(reply.Outcome[1:]) == droppedResultMark:
		return End{Outcome: record.Done, ResultGone: true}, false, nil
	case len(reply.Outcome) > 1:
		return End{Outcome: record.Outcome(reply.Outcome[0]), Result: reply.Outcome[1+len(resultMark):]}, false, nil
	case len(reply.Outcome) == 1:
		return End{Outcome: record.Outcome(reply.Outcome[0])}, false, nil
	}
	end, err = q.endInHistory(ctx, id, s)
	return end, false, err
}

// resultMark comes before a result, so that an empty one differs from none. droppedResultMark stands for one that Redis had no room for.
const resultMark, droppedResultMark = "=", "!"

// waiters are a store's calls to Await. They share one subscription, which lasts from the first until the store is closed.
type waiters struct {
	mu        sync.Mutex
	listening sync.WaitGroup
	byOrigin  map[string][]chan struct{}
	stop      context.CancelFunc
}

// listenFor returns a channel that is signalled when a job with that origin may have ended.
func (s *Store) listenFor(origin string) (told chan struct{}, stop func()) {
	w, told := &s.waiters, make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stop == nil {
		var ctx context.Context
		ctx, w.stop = context.WithCancel(context.Background())
		w.listening.Go(func() { s.conn.Subscribe(ctx, s.Namespace+":"+resultsChannel, w.tell) })
	}
	w.byOrigin[origin] = append(w.byOrigin[origin], told)
	return told, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.byOrigin[origin] = slices.DeleteFunc(w.byOrigin[origin], func(other chan struct{}) bool { return other == told })
		if len(w.byOrigin[origin]) == 0 {
			delete(w.byOrigin, origin)
		}
	}
}

// tell wakes the waiters for an origin or, for "", all.
func (w *waiters) tell(origin string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	told := w.byOrigin[origin]
	if origin == "" {
		told = slices.Concat(slices.Collect(maps.Values(w.byOrigin))...)
	}
	for _, waiter := range told {
		wait.Signal(waiter)
	}
}

// close ends the subscription, and lets the waiters find that the store is closed.
func (w *waiters) close() {
	w.tell("")
	w.mu.Lock()
	if w.stop != nil {
		w.stop()
	}
	w.stop = func() {} // so that none begins
	w.mu.Unlock()
	w.listening.Wait()
}
