package budget

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// A queue is simulated on a clock of whole milliseconds.
type queue struct {
	weight, takes int // its jobs last up to takes ms
	from          int // when its backlog begins
	most          int // its concurrency, or 0
	share         *Share
	ends          []int
	worked        float64
}

// simulate returns how many workers were idle, summed over all milliseconds.
func simulate(t *testing.T, total int, queues []*queue) (idle int) {
	b, rng := New(total), rand.New(rand.NewPCG(1, 2))
	for _, q := range queues {
		q.share = b.AddQueue(q.weight, total).Join(make(chan struct{}, 1))
	}
	const warm, end = 20_000, 60_000
	for ms := range end {
		running := 0
		for round := range 2 { // a worker that one gives back can go to one before it
			for _, q := range queues {
				q.step(ms, total, rng)
				running += round * len(q.ends)
			}
		}
		if running > total {
			t.Fatalf("%d run at once, want %d at most", running, total)
		}
		idle += total - running
		for _, q := range queues {
			if ms >= warm {
				q.worked += float64(len(q.ends)) / float64(total*(end-warm))
			}
		}
	}
	return idle
}

func (q *queue) step(ms, total int, rng *rand.Rand) {
	running := q.ends[:0]
	for _, end := range q.ends {
		if end > ms {
			running = append(running, end)
		}
	}
	q.ends = running
	d := Demand{InUse: len(q.ends), Busy: ms >= q.from}
	if d.Busy {
		d.Wants = cmp.Or(q.most, total) - len(q.ends)
	}
	for range q.share.Take(q.share.Update(d, time.UnixMilli(int64(ms)))) {
		q.ends = append(q.ends, ms+1+rng.IntN(q.takes))
	}
}

func TestBusyQueuesShareTheWorkersTimeByWeight(t *testing.T) {
	t.Parallel()
	const never = math.MaxInt
	for name, c := range map[string]struct {
		total  int
		queues []*queue
		want   []float64
	}{
		"six to one":            {20, []*queue{{weight: 6, takes: 20}, {weight: 1, takes: 20}}, []float64{6. / 7, 1. / 7}},
		"unequal jobs":          {20, []*queue{{weight: 6, takes: 5}, {weight: 1, takes: 500}}, []float64{6. / 7, 1. / 7}},
		"one worker":            {1, []*queue{{weight: 6, takes: 20}, {weight: 3, takes: 5}, {weight: 1, takes: 50}}, []float64{.6, .3, .1}},
		"one is idle":           {10, []*queue{{weight: 100, from: never}, {weight: 3, takes: 9}, {weight: 1, takes: 9}}, []float64{0, .75, .25}},
		"beside a capped queue": {20, []*queue{{weight: 20, takes: 9, most: 2}, {weight: 1, takes: 9}, {weight: 1, takes: 9, from: 19_000}}, []float64{.1, .45, .45}},
		"no credit for idling":  {1, []*queue{{weight: 1, takes: 9}, {weight: 1, takes: 9, from: 19_000}}, []float64{.5, .5}},
	} {
		if idle := simulate(t, c.total, c.queues); idle > 0 {
			t.Errorf("%s: workers were idle for %d ms", name, idle)
		}
		for i, q := range c.queues {
			if math.Abs(q.worked-c.want[i]) > c.want[i]/20 {
				t.Errorf("%s: queue %d had %.3f of the time, want %.3f", name, i, q.worked, c.want[i])
			}
		}
	}
}
