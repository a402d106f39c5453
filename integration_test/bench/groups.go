package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// measureGroups runs dueq with one large group, with very many, with held ones, and with weights.
func (b *bench) measureGroups() {
	rows := [][]string{{"Drain", "Jobs/s", "Redis CPU per job, µs", "Against plain", "Redis bytes per job", "Longest script, ms"}}
	shapes := []groupShape{{}, {groups: 1}, {groups: b.jobs}, {groups: b.jobs / 50, ordered: true}, {groups: b.jobs, limited: true}}
	runs := make([][4][]float64, len(shapes))
	for range min(b.rounds, 3) {
		for i, shape := range shapes {
			progress("groups: %s", shape)
			for column, value := range b.drainGroups(shape) {
				runs[i][column] = append(runs[i][column], value)
			}
		}
	}
	for i, r := range runs {
		cpu := median(r[1])
		rows = append(rows, []string{shapes[i].String(), figure(median(r[0])), figure(cpu), figure(cpu/median(runs[0][1])) + "×", figure(median(r[2])), figure(quantile(r[3], 1))})
	}
	printTable(rows)

	progress("groups: behind a backlog")
	waits := b.behindBacklog(10 * b.jobs)
	fmt.Printf("\nBehind %s due jobs of one group, another group's job starts after %s ms at the median and %s ms at most.\n",
		figure(float64(10*b.jobs)), figure(median(waits)), figure(quantile(waits, 1)))

	rows = [][]string{{"Held groups", "Requests a second", "Share of a Redis core, %"}}
	for _, n := range []int{0, b.jobs / 10} {
		progress("groups: %d held", n)
		rows = append(rows, b.heldGroups(n))
	}
	printTable(rows)

	rows = [][]string{{"Weights 6 and 1", "Ratio of the workers' time", "Workers in use, %"}}
	for _, total := range []int{20, 2} {
		progress("groups: weights with a total of %d", total)
		rows = append(rows, b.weights(total))
	}
	printTable(rows)
}

type groupShape struct {
	groups           int
	ordered, limited bool
}

func (g groupShape) String() string {
	switch {
	case g.groups == 0:
		return "Plain"
	case g.groups == 1:
		return "One group"
	case g.ordered:
		return figure(float64(g.groups)) + " groups, ordered"
	case g.limited:
		return figure(float64(g.groups)) + " groups, with both limits"
	default:
		return figure(float64(g.groups)) + " groups"
	}
}

// fill schedules n jobs for one instant, and deals them to the groups.
func (s *scene) fill(queue, n int, at time.Time, shape groupShape, opts ...jobs.Option) {
	const size = 500
	orders := (&workload.Task{DueAt: at.UnixMilli()}).Orders()
	times((n+size-1)/size, func(call int) error {
		entries := make([]jobs.Entry[workload.Order], min(size, n-call*size))
		for i := range entries {
			number := call*size + i
			order := orders(number)
			entries[i] = jobs.Entry[workload.Order]{Args: order, Key: order.ID, At: at, Options: slices.Clone(opts)}
			if shape.groups > 0 {
				entries[i].Options = append(entries[i].Options, jobs.Group(fmt.Sprint("merchant", number%shape.groups)))
			}
			if shape.ordered {
				entries[i].Options = append(entries[i].Options, jobs.Ordered())
			}
		}
		_, err := s.kinds[queue].ScheduleMany(s.ctx, s.client, entries)
		return err
	})
}

// drainGroups is the drain of the suite peers: the jobs wait in the sorted set, so their move counts too.
func (b *bench) drainGroups(shape groupShape) [4]float64 {
	s := b.newScene(1)
	defer s.end()
	if shape.limited {
		check(s.client.SetGroupLimits(s.ctx, s.kinds[0].Queue(), "", jobs.GroupLimits{Concurrency: 2, Rate: jobs.Rate{Starts: 5, Per: time.Second}}))
	}
	empty, due := b.redis.number("used_memory"), time.Now().Add(time.Second+time.Duration(b.jobs)*30*time.Microsecond)
	s.fill(0, b.jobs, due, shape)
	if s.queue(0).Scheduled != b.jobs {
		check(fmt.Errorf("the jobs of %q fell due before all were stored", shape))
	}
	bytes := (b.redis.number("used_memory") - empty) / float64(b.jobs)
	time.Sleep(time.Until(due))
	b.redis.slowest()
	r, cpu := b.drain(workload.Task{System: "dueq", Jobs: b.jobs, Parallel: 50})
	return [4]float64{r.rate(), cpu, bytes, b.redis.slowest()}
}

// behindBacklog returns the ms from call to start of other groups' jobs, while ten workers spend 5 to 15 ms on each of the backlog's.
func (b *bench) behindBacklog(n int) []float64 {
	s := b.newScene(1)
	defer s.end()
	s.fill(0, n, time.Now(), groupShape{groups: 1})
	started := make(chan time.Time)
	var r jobs.Registry
	s.kinds[0].Handle(&r, func(_ context.Context, j *jobs.Job[workload.Order]) error {
		if j.Group != "merchant0" {
			started <- time.Now()
		}
		time.Sleep(5*time.Millisecond + rand.N(10*time.Millisecond))
		return nil
	})
	s.startMover()
	s.startPool(&r, 10)
	waits := make([]float64, 300)
	for i := range waits {
		time.Sleep(rand.N(20 * time.Millisecond))
		called := time.Now()
		_, err := s.kinds[0].Schedule(s.ctx, s.client, workload.Order{}, jobs.Group(fmt.Sprint("small", i)))
		check(err)
		waits[i] = (<-started).Sub(called).Seconds() * 1000
	}
	return waits
}

var onceAnHour = jobs.GroupLimits{Rate: jobs.Rate{Starts: 1, Per: time.Hour}}

// holdGroups runs a mover and a worker until n groups have each used up their rate, and have a job left.
func (s *scene) holdGroups(n int) {
	check(s.client.SetGroupLimits(s.ctx, s.kinds[0].Queue(), "", onceAnHour))
	s.fill(0, 2*n, time.Now(), groupShape{groups: n})
	s.serve(func(context.Context) error { return nil })
	s.until(func() bool { q := s.queue(0); return q.HeldGroups == n && q.Processing == 0 })
}

func (b *bench) heldGroups(n int) []string {
	s := b.newScene(1)
	defer s.end()
	s.holdGroups(n)
	time.Sleep(time.Second)
	return []string{figure(float64(n)), figure(b.redis.requestsPerSecond(10 * time.Second)), figure(s.redisShare())}
}

// weights runs two backlogs for five seconds. The jobs of the lighter queue take twice as long.
func (b *bench) weights(total int) []string {
	const span = 5 * time.Second
	s := b.newScene(2)
	defer s.end()
	var (
		worked [2]atomic.Int64
		r      jobs.Registry
	)
	for i, kind := range s.kinds {
		s.fill(i, 20_000, time.Now(), groupShape{})
		kind.Handle(&r, func(context.Context, *jobs.Job[workload.Order]) error {
			began := time.Now()
			time.Sleep(time.Duration(i+1) * (5*time.Millisecond + rand.N(10*time.Millisecond)))
			worked[i].Add(int64(time.Since(began)))
			return nil
		})
	}
	s.loops.Go(func() error {
		return pool.Run(s.running, s.client, &r, pool.Config{Total: total, Weights: map[string]int{s.kinds[0].Queue(): 6}})
	})
	time.Sleep(span)
	heavy, light := float64(worked[0].Load()), float64(worked[1].Load())
	return []string{fmt.Sprint("Total ", total), figure(heavy / light), figure(100 * (heavy + light) / float64(total) / float64(span))}
}
