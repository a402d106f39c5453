package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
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
	// originSize leaves out a stamp's last digit, which a repeated call changes.
	originSize = record.StampSize - 1
)

// A Scheduling tells one job from the others that have had its key.
type Scheduling struct {
	Origin string // its first stamp
	// Outcomes is how many the queue had had before. The first final one of its key after those is its own.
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
	outcomes, err := strconv.ParseUint(text[min(originSize, len(text)):], 10, 62)
	if err != nil {
		return Scheduling{}, record.Invalid("the token %.60q is not that of a receipt: pass on the one that scheduling gave", text)
	}
	return Scheduling{Origin: text[:originSize], Outcomes: int64(outcomes)}, nil
}

// An End is how a scheduling ended.
type End struct {
	// Outcome is Done, Dead, Cancelled or Replaced, or 0 if that is no longer known.
	Outcome record.Outcome
	Result  []byte // nil if it has none
	Reason  string // of a death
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
	case len(reply.Outcome) > 1:
		return End{Outcome: record.Outcome(reply.Outcome[0]), Result: reply.Outcome[1+len(resultMark):]}, false, nil
	case len(reply.Outcome) == 1:
		return End{Outcome: record.Outcome(reply.Outcome[0])}, false, nil
	}
	end, err = q.endInHistory(ctx, id, s.Outcomes)
	return end, false, err
}

// resultMark comes before a result, so that an empty one differs from none.
const resultMark = "="

// endInHistory returns a key's first final outcome after the queue's nth, if the history reaches back that far.
func (q *Queue) endInHistory(ctx context.Context, id record.ID, n int64) (end End, err error) {
	for more := true; more && err == nil; {
		err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
			r := conn.Read(c.Do("XRANGE", q.key(historyKey), n+1, "+", "COUNT", 100))
			for more = r.More(); more && r.More(); {
				item := r.Array()
				last, _ := strconv.ParseInt(strings.TrimSuffix(item.Text(), "-0"), 10, 64)
				entries := unpackEntries(item.Array().Texts())
				if int64(len(entries)) < last-n { // those between have been trimmed
					more = false
					break
				}
				end = firstEnd(entries[int64(len(entries))-(last-n):], id)
				n, more = last, end.Outcome == 0
			}
			return r.Err()
		})
	}
	return end, err
}

func firstEnd(entries []record.HistoryEntry, id record.ID) End {
	for _, e := range entries {
		switch {
		case e.ID != id || e.Ignored:
		case e.Outcome == record.Done || e.Outcome == record.Again:
			return End{Outcome: record.Done}
		case e.Outcome == record.Dead || e.Outcome == record.Cancelled || e.Outcome == record.Replaced:
			return End{Outcome: e.Outcome, Reason: e.Error}
		}
	}
	return End{}
}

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
