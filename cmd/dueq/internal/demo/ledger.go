package demo

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// A ledger is what the shop saw, to be compared with dueq's promises and with Redis's own counts.
// Its maps are keyed by order id.
type ledger struct {
	due     map[string]time.Time   // from the receipts
	paid    map[string]bool        // cancelled in time
	starts  map[string][]time.Time // of every attempt
	reports int                    // how often the sales report was finished
	charges int                    // of the order that is fulfilled
	queues  []admin.Queue          // at the end
}

func newLedger() ledger {
	return ledger{due: map[string]time.Time{}, paid: map[string]bool{}, starts: map[string][]time.Time{}}
}

// check returns every mismatch.
func (l *ledger) check() (wrong []string) {
	expect := func(what string, got, want int) {
		if got != want {
			wrong = append(wrong, fmt.Sprintf("%s: %d, and should be %d", what, got, want))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(l.due)) {
		want := 1
		if l.paid[id] {
			want = 0
		} else if id == troubledOrder {
			want = 2
		}
		expect("runs of order "+id, len(l.starts[id]), want)
		for _, start := range l.starts[id] {
			if early := l.due[id].Sub(start); early > 0 {
				wrong = append(wrong, fmt.Sprintf("order %s ran %v early", id, early))
			}
		}
	}
	expect("sales reports written", l.reports, 1)
	expect("charges", l.charges, 1)
	expect("jobs done", l.total(jobs.EventDone), len(l.due)-len(l.paid)+2) // with the report and the fulfilment
	expect("jobs cancelled", l.total(jobs.EventCancelled), len(l.paid))
	expect("attempts failed", l.total(jobs.EventFailed), 1)
	expect("jobs recovered", l.total(jobs.EventRecovered), 1)
	for _, q := range l.queues {
		if q.Err != nil {
			wrong = append(wrong, q.Err.Error())
		}
		expect("jobs left in "+q.Name, q.Scheduled+q.Ready+q.Processing+q.Dead, 0)
	}
	return wrong
}

func (l *ledger) total(of jobs.EventType) (n int) {
	for _, q := range l.queues {
		n += int(q.Totals[of])
	}
	return n
}

// report prints the counts and the lateness, and returns the verdict.
func (l *ledger) report(w io.Writer) error {
	var late []time.Duration
	for id, starts := range l.starts {
		late = append(late, starts[0].Sub(l.due[id]))
	}
	slices.Sort(late)

	fmt.Fprintf(w, "\nOrders    %d placed, %d paid, %d closed\n", len(l.due), len(l.paid), len(l.starts))
	fmt.Fprintf(w, "Jobs      %d done, %d cancelled, %d retried, %d recovered\n",
		l.total(jobs.EventDone), l.total(jobs.EventCancelled), l.total(jobs.EventFailed), l.total(jobs.EventRecovered))
	if n := len(late); n > 0 {
		fmt.Fprintf(w, "Lateness  median %s, worst %s\n", textfmt.FormatDuration(late[n/2]), textfmt.FormatDuration(late[n-1]))
	}
	if wrong := l.check(); len(wrong) > 0 {
		return fmt.Errorf("the demo saw what should not happen: %s", strings.Join(wrong, "; "))
	}
	fmt.Fprintln(w, "\nChecked: no job was lost, none ran early, and no paid order was closed.")
	return nil
}
