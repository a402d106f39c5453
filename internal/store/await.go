package store

import (
	"cmp"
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
	Outcome []byte // the outcome's number in a byte, then any result
}

const (
	// KeepResult is how long a result is kept by default. The outcome of an awaited job is always
	// kept this long.
	KeepResult = time.Hour
	// awaitPoll is how often a waiter polls, in case a message is lost. awaitLasts is how long
	// Redis remembers a waiter after a poll.
	awaitPoll, awaitLasts = time.Second, 10 * time.Second

	resultsChannel = "results"
)

// A JobToken identifies one job among those that reuse a key.
type JobToken struct {
	Origin string // the job's first stamp, without the last digit
	// Outcomes is how many outcomes the queue had recorded before the job was scheduled. The job's
	// own outcome comes later in the history.
	Outcomes int64
}

// tokenOfStored returns the token of a job that is stored while its queue has recorded the given
// number of outcomes. The end of a dead job is among those, at an unknown position.
func tokenOfStored(origin string, outcomes int64, isDead bool) JobToken {
	if isDead {
		outcomes = 0
	}
	return JobToken{Origin: origin, Outcomes: outcomes}
}

func (token JobToken) String() string {
	if token.Origin == "" {
		return ""
	}
	return token.Origin + strconv.FormatInt(token.Outcomes, 10)
}

// ParseJobToken undoes String.
func ParseJobToken(text string) (JobToken, error) {
	outcomes, err := strconv.ParseUint(text[min(record.OriginSize, len(text)):], 10, 62)
	if err != nil {
		return JobToken{}, record.Invalid("the token %.60q is not that of a receipt: pass on the one that scheduling gave", text)
	}
	return JobToken{Origin: text[:record.OriginSize], Outcomes: int64(outcomes)}, nil
}

// LatestToken returns the token of the job that has an id now, or else of the last job that had the
// id. The token is zero if no such job is known.
func (q *Queue) LatestToken(ctx context.Context, id record.ID) (token JobToken, err error) {
	var lastResult string
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
		c.Send("HGET", q.key(metaKey), outcomesField)
		c.Send("HGET", q.key(jobsKey), id.Field())
		c.Send("GET", q.prefix+lastResultKey+id.Field())
		r := c.Flush()
		outcomes, raw := r.Int(), r.Bytes()
		if d := (Delivery{Ticket: record.TicketOf(raw, id)}); d.Decode(raw) == nil {
			token = tokenOfStored(d.origin(), outcomes, d.Cause.IsDeath())
		}
		lastResult, _, _ = strings.Cut(r.Text(), " ")
		return r.Err()
	})
	if err != nil || token.Origin != "" {
		return token, err
	}
	token.Origin = lastResult // a result can outlast the history
	err = q.History(ctx, id.Key, func(e record.HistoryEntry) bool {
		if e.ID != id || e.Ignored {
			return true
		}
		token.Origin = cmp.Or(e.Origin, token.Origin)
		return false
	})
	return token, err
}

// An End is how the job that a JobToken identifies ended.
type End struct {
	// Outcome is Done, Dead, Cancelled or Replaced, or 0 if that is no longer known.
	Outcome record.Outcome
	Result  []byte // nil if it has none
	// ResultGone says that it had a result, which is no longer kept.
	ResultGone bool
	Reason     string // of a death
}

// Await returns once the job that token identifies has ended. It keeps waiting through outages, until
// ctx ends.
func (q *Queue) Await(ctx context.Context, id record.ID, token JobToken) (End, error) {
	wake, stop := q.store.listenFor(token.Origin)
	defer stop()
	for {
		end, pending, err := q.readEnd(ctx, id, token)
		if !pending && !conn.Unavailable(err) {
			return end, err
		}
		if !wait.Sleep(ctx, awaitPoll, wake) {
			return End{}, errors.Join(ctx.Err(), err)
		}
	}
}

// readEnd returns how a job ended, or reports that it is still pending.
func (q *Queue) readEnd(ctx context.Context, id record.ID, token JobToken) (end End, pending bool, err error) {
	reply, err := retry(ctx, q, awaitScript, &awaitArgs{ID: id.Field(), Origin: token.Origin})
	switch {
	case err != nil || reply.Pending:
		return End{}, reply.Pending, err
	case reply.Dead != nil:
		dead := reply.Dead.stored()
		return End{Outcome: record.Dead, Reason: dead.Reason()}, false, nil
	case len(reply.Outcome) > 1 && string(reply.Outcome[1:]) == droppedResult:
		return End{Outcome: record.Done, ResultGone: true}, false, nil
	case len(reply.Outcome) > 1:
		return End{Outcome: record.Outcome(reply.Outcome[0]), Result: reply.Outcome[1+len(resultPrefix):]}, false, nil
	case len(reply.Outcome) == 1:
		return End{Outcome: record.Outcome(reply.Outcome[0])}, false, nil
	}
	end, err = q.endInHistory(ctx, id, token)
	return end, false, err
}

// resultPrefix comes before a result, so that an empty result differs from no result. droppedResult
// stands for a result that Redis had no room for.
const resultPrefix, droppedResult = "=", "!"

// waiters are a store's calls to Await. They share one subscription, which lasts from the first
// call until the store is closed.
type waiters struct {
	mu        sync.Mutex
	listening sync.WaitGroup
	byOrigin  map[string][]chan struct{}
	stop      context.CancelFunc
}

// listenFor returns a channel that is signalled when a job with that origin may have ended.
func (s *Store) listenFor(origin string) (wake chan struct{}, stop func()) {
	w, wake := &s.waiters, make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stop == nil {
		var ctx context.Context
		ctx, w.stop = context.WithCancel(context.Background())
		w.listening.Go(func() { s.conn.Subscribe(ctx, s.Namespace+":"+resultsChannel, w.wake) })
	}
	w.byOrigin[origin] = append(w.byOrigin[origin], wake)
	return wake, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.byOrigin[origin] = slices.DeleteFunc(w.byOrigin[origin], func(other chan struct{}) bool { return other == wake })
		if len(w.byOrigin[origin]) == 0 {
			delete(w.byOrigin, origin)
		}
	}
}

// wake wakes the waiters for an origin. The origin "" wakes all waiters.
func (w *waiters) wake(origin string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	channels := w.byOrigin[origin]
	if origin == "" {
		channels = slices.Concat(slices.Collect(maps.Values(w.byOrigin))...)
	}
	for _, waiter := range channels {
		wait.Signal(waiter)
	}
}

// close ends the subscription, and lets the waiters find that the store is closed.
func (w *waiters) close() {
	w.wake("")
	w.mu.Lock()
	if w.stop != nil {
		w.stop()
	}
	w.stop = func() {} // so that no new subscription begins
	w.mu.Unlock()
	w.listening.Wait()
}

const (
	// keepEndIndex is how long a store keeps a queue's index after its last use.
	keepEndIndex = 10 * time.Second
	// maxIndexedEnds bounds the memory of an index.
	maxIndexedEnds = 1_000_000
)

// An endIndex has the jobs that ended in one stretch of a queue's history. The history itself has
// no index, so without an endIndex each Await of a job that has ended would read the history again.
type endIndex struct {
	mu     sync.Mutex
	expiry *time.Timer
	ends   map[endKey]indexedEnd
	// The index covers the outcomes at positions from+1 to to. lastItem is the time and pool of the
	// stream's item that ends at to, or "".
	from, to int64
	lastItem string
}

type endKey struct {
	record.ID
	origin string
}

type indexedEnd struct {
	End
	position int64
}

// endInHistory returns the last outcome that ended the job that token identifies, or the zero End if
// the history has none.
func (q *Queue) endInHistory(ctx context.Context, id record.ID, token JobToken) (End, error) {
	found, _ := q.store.endIndexes.LoadOrStore(q.Name, &endIndex{})
	x, _ := found.(*endIndex)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.expiry == nil {
		x.expiry = time.AfterFunc(keepEndIndex, func() { q.store.endIndexes.CompareAndDelete(q.Name, x) })
	}
	defer x.expiry.Reset(keepEndIndex)

	// Catching up is worthwhile only if it reads no more outcomes than a restart would discard.
	if x.lastItem == "" || len(x.ends) > maxIndexedEnds || token.Outcomes-x.to > x.to-x.from+maxBatch {
		x.restart(token.Outcomes)
	}
	if token.Outcomes < x.from {
		if err := x.readEarlier(ctx, q, token.Outcomes); err != nil {
			return End{}, err
		}
	}
	for more := true; ; {
		end := x.ends[endKey{id, token.Origin}]
		if end.position <= token.Outcomes { // this end dates from before an export and an import
			end.End = End{}
		}
		// A dead job may have been revived, and ended again.
		if !more || end.Outcome != 0 && end.Outcome != record.Dead {
			return end.End, nil
		}
		var err error
		if more, err = x.readLater(ctx, q, token.Outcomes); err != nil {
			return End{}, err
		}
	}
}

func (x *endIndex) restart(after int64) {
	x.ends, x.from, x.to, x.lastItem = map[endKey]indexedEnd{}, after, after, ""
}

// readEarlier makes the index begin after the given outcome, or earlier. It at least doubles
// the stretch, so that awaiting jobs from the last to the first does not read a page for each.
func (x *endIndex) readEarlier(ctx context.Context, q *Queue, after int64) error {
	after = max(min(after, x.from-(x.to-x.from)), 0)
	for next := after + 1; next <= x.from; {
		items, err := q.historyPage(ctx, "XRANGE", historyKey, next, "+")
		if err != nil {
			return err
		} else if len(items) == 0 {
			break
		}
		x.add(items)
		next = items[len(items)-1].last + 1
	}
	x.from = after
	return nil
}

// readLater reads the next page, and reports whether there may be more. It also rereads the last
// indexed item. If that item has changed, Redis has gone back to older data or trimmed the history,
// and the index restarts after the outcome restartAfter.
func (x *endIndex) readLater(ctx context.Context, q *Queue, restartAfter int64) (more bool, err error) {
	items, err := q.historyPage(ctx, "XRANGE", historyKey, x.to, "+")
	if err != nil {
		return false, err
	}
	if x.lastItem != "" && (len(items) == 0 || items[0].last != x.to || items[0].signature != x.lastItem) {
		x.restart(restartAfter)
		return true, nil
	}
	x.add(items)
	if n := len(items); n > 0 {
		x.to, x.lastItem = items[n-1].last, items[n-1].signature
	}
	return len(items) == historyPageSize, nil
}

func (x *endIndex) add(items []historyItem) {
	for _, item := range items {
		for i, e := range item.entries {
			end := indexedEnd{End: End{Outcome: e.Outcome}, position: item.last - int64(len(item.entries)-1-i)}
			switch e.Outcome {
			case record.Done, record.Again:
				end.Outcome, end.ResultGone = record.Done, e.HadResult
			case record.Dead, record.Cancelled, record.Replaced:
				end.Reason = e.Error
			default:
				continue
			}
			if key := (endKey{e.ID, e.Origin}); !e.Ignored && end.position > x.ends[key].position {
				x.ends[key] = end
			}
		}
	}
}
