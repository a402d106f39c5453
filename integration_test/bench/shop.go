package main

import (
	"path/filepath"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
)

// shopMeasures are the suite shop: each order schedules a job that would close it,
// and cancels the job when it is paid. Every peer can cancel; the floor cannot.
var shopMeasures = []measure{
	{name: "mix", take: (*bench).shopMix, rows: []row{
		{title: "Shop, nine in ten cancelled, orders/s", higher: true},
		{title: "Redis CPU per order, µs"},
	}},
	{name: "cancel", take: (*bench).scheduleThenCancel, rows: []row{
		{title: "Schedule with a key, 50 callers, jobs/s", higher: true},
		{title: "Cancel, 50 callers, jobs/s", higher: true},
		{title: "Cancelling's rate as a share of scheduling's, %", noRatio: true},
	}},
}

// shopTask spreads the due times over a day. To cancel a job, gocraft/work decodes all that are
// due in the same second, and a benchmark packs far more orders into a second than a shop does.
func (b *bench) shopTask(system, verb string) workload.Task {
	return workload.Task{
		System: system, Verb: verb, Jobs: b.jobs / 2, Parallel: 50, Cancellable: true,
		Delay: time.Hour.Milliseconds(), Spread: (24 * time.Hour).Milliseconds(),
	}
}

func (b *bench) shopMix(system string) []float64 {
	r, used := b.measured("shop", b.shopTask(system, "shop"))
	return []float64{r.rate(), used.cpu}
}

func (b *bench) scheduleThenCancel(system string) []float64 {
	t := b.shopTask(system, "schedule")
	t.ReceiptFile = filepath.Join(b.dir, "receipts.json")
	scheduled, _ := b.measured("schedule with a key", t)
	t.Verb = "cancel"
	cancelled, _ := b.measured("cancel", t)
	return []float64{scheduled.rate(), cancelled.rate(), 100 * cancelled.rate() / scheduled.rate()}
}
