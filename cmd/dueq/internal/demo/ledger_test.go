package demo

import (
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

var noon = time.Date(2027, 5, 2, 12, 0, 0, 0, time.UTC)

// goodDay has one order that closes, one that is paid and one that is retried.
func goodDay() ledger {
	return ledger{
		due:  map[string]time.Time{"1": noon, "2": noon, troubledOrder: noon},
		paid: map[string]bool{"2": true},
		starts: map[string][]time.Time{
			"1":           {noon},
			troubledOrder: {noon.Add(4 * time.Millisecond), noon.Add(time.Second)},
		},
		reports: 1, charges: 1,
		queues: []admin.Queue{
			{Name: "orders", Totals: map[jobs.EventType]int64{jobs.EventDone: 2, jobs.EventCancelled: 1, jobs.EventFailed: 1}},
			{Name: "fulfilment", Totals: map[jobs.EventType]int64{jobs.EventDone: 1}},
			{Name: "reports", Totals: map[jobs.EventType]int64{jobs.EventDone: 1, jobs.EventRecovered: 1}},
		},
	}
}

func TestAGoodDayPasses(t *testing.T) {
	t.Parallel()
	l := goodDay()
	var out strings.Builder
	if err := l.report(&out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"3 placed, 1 paid, 2 closed", "4 done, 1 cancelled, 1 retried, 1 recovered", "worst 4ms", "Checked"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the report lacks %q:\n%s", want, &out)
		}
	}
}

func TestEachBrokenPromiseFails(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*ledger){
		"runs of order 1: 0":       func(l *ledger) { delete(l.starts, "1") },
		"runs of order 1: 2":       func(l *ledger) { l.starts["1"] = []time.Time{noon, noon} },
		"runs of order 2: 1":       func(l *ledger) { l.starts["2"] = []time.Time{noon} },
		"runs of order 1007: 1":    func(l *ledger) { l.starts[troubledOrder] = []time.Time{noon} },
		"order 1 ran 1ms early":    func(l *ledger) { l.starts["1"][0] = noon.Add(-time.Millisecond) },
		"sales reports written: 0": func(l *ledger) { l.reports = 0 },
		"charges: 2":               func(l *ledger) { l.charges++ },
		"jobs recovered: 0":        func(l *ledger) { delete(l.queues[2].Totals, jobs.EventRecovered) },
		"jobs done: 5":             func(l *ledger) { l.queues[0].Totals[jobs.EventDone]++ },
		"jobs left in orders: 1":   func(l *ledger) { l.queues[0].Dead = 1 },
	} {
		l := goodDay()
		spoil(&l)
		var out strings.Builder
		if err := l.report(&out); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(out.String(), "Checked") {
			t.Errorf("want the failure %q, got %v after:\n%s", want, err, &out)
		}
	}
}
