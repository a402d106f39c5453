package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/jobs"
)

const (
	writers, orders = 16, 24
	// maxChanges keeps all their outcomes within a queue's history.
	maxChanges = 9000
)

// Each change has a due time of its own, by which the history tells it from every other.
var firstDue = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// A change is one call in a transaction. Its version comes from its order's row, which the transaction writes first.
type change struct {
	op      string
	version int
	due     time.Time
}

// A ledger has what the writers committed.
type ledger struct {
	*site
	made, undone atomic.Int64
	mu           sync.Mutex
	committed    [orders][]change
}

// refOf spreads the orders over two queues.
func refOf(order int) jobs.Ref {
	return jobs.Ref{Queue: fmt.Sprint("orders", order%2), Kind: "order.close", Key: strconv.Itoa(order)}
}

func newLedger(s *site) *ledger {
	s.Exec("CREATE TABLE orders (id int PRIMARY KEY, version int NOT NULL)", "INSERT INTO orders SELECT seq - 1, 0 FROM "+s.Series(orders))
	s.DB.SetMaxIdleConns(writers + 1)
	return &ledger{site: s}
}

// write commits, rolls back and holds open transactions until stop is closed. It slows down as it nears maxChanges.
func (l *ledger) write(stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case <-time.After(rand.N(time.Duration(1+l.made.Load()/20) * time.Millisecond)):
		}
		if l.made.Load() < maxChanges {
			if err := l.transact(l.t.Context(), rand.N(orders)); err != nil {
				l.t.Error(err)
				return
			}
		}
	}
}

func (l *ledger) transact(ctx context.Context, order int) error {
	tx, err := l.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var version int
	_, err = tx.ExecContext(ctx, fmt.Sprint("UPDATE orders SET version = version + 1 WHERE id = ", order))
	err = cmp.Or(err, tx.QueryRowContext(ctx, fmt.Sprint("SELECT version FROM orders WHERE id = ", order)).Scan(&version))

	changes := make([]change, 1+rand.N(3))
	for i := range changes {
		c := change{op: []string{"schedule", "schedule", "reschedule", "cancel"}[rand.N(4)], version: version, due: firstDue.Add(time.Duration(l.made.Add(1)) * time.Second)}
		changes[i], err = c, errors.Join(err, c.make(ctx, l.box.In(tx), refOf(order)))
	}
	if rand.N(20) == 0 {
		time.Sleep(rand.N(400 * time.Millisecond)) // while rows with higher ids commit
	}
	if err != nil || rand.N(5) == 0 {
		l.undone.Add(1)
		return err
	}
	l.mu.Lock()
	l.committed[order] = append(l.committed[order], changes...)
	l.mu.Unlock()
	return tx.Commit()
}

func (c change) make(ctx context.Context, client jobs.Scheduler, job jobs.Ref) (err error) {
	switch c.op {
	case "schedule":
		_, err = client.Schedule(ctx, jobs.Request{Ref: job, At: c.due, Replace: true})
	case "reschedule":
		_, err = client.RescheduleAt(ctx, job, c.due)
	default:
		_, err = client.Cancel(ctx, job)
	}
	return err
}

// check compares each order's history and job with what its committed changes make, applied once and in order.
func (l *ledger) check() {
	outcomes := 0
	for order, changes := range l.committed {
		slices.SortStableFunc(changes, func(a, b change) int { return a.version - b.version })
		var (
			want, got []string
			due       time.Time
		)
		for _, c := range changes {
			if outcome := map[string]string{"schedule": "replaced", "cancel": "cancelled"}[c.op]; outcome != "" && !due.IsZero() {
				want = append(want, fmt.Sprint(outcome, " ", due.Unix()))
			}
			if c.op == "cancel" {
				due = time.Time{}
			} else if c.op == "schedule" || !due.IsZero() {
				due = c.due
			}
		}
		for e, err := range l.client.History(l.t.Context(), refOf(order)) {
			l.must(err)
			got = append(got, fmt.Sprint(e.Type, " ", e.Due.Unix()))
		}
		slices.Reverse(got)
		job, _, err := l.client.Get(l.t.Context(), refOf(order))
		l.must(err)
		if diff := gocmp.Diff(want, got); diff != "" || !job.Due.Equal(due) {
			l.t.Errorf("order %d is due %s, want %s; its history (-want +got):\n%s", order, job.Due, due, diff)
		}
		outcomes += len(want)
	}
	l.t.Logf("%d changes, %d outcomes, %d transactions rolled back", l.made.Load(), outcomes, l.undone.Load())
	if outcomes == 0 || l.undone.Load() == 0 {
		l.t.Error("the writers did too little to show anything")
	}
}
