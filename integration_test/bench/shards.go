package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/redisproc"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

const shardedQueue = "renewals{16}"

// measureShards is the suite shards: one queue over a cluster of three primaries.
func (b *bench) measureShards() {
	n := 2 * b.largest
	// Moving a slot blocks both nodes. They must not take each other for dead meanwhile.
	cluster, err := redisproc.StartPrimaries(redisBinary(), "--appendfsync", "everysec", "--cluster-node-timeout", "60000")
	check(err)
	defer cluster.Close()
	s := &scene{bench: b, kinds: []jobs.Kind[workload.Order]{jobs.Define[workload.Order]("order.close", jobs.Queue(shardedQueue))}}
	s.client, err = jobs.Open(b.ctx, cluster.URL(), jobs.Config{Timeout: time.Minute})
	check(err)
	s.running, s.stop = context.WithCancel(b.ctx)
	defer s.end()

	progress("shards: storing %d jobs", n)
	began := time.Now()
	s.fillForNextMonth(n)
	fmt.Printf("\n%s jobs are stored at %s a second.\n", figure(float64(n)), figure(float64(n)/time.Since(began).Seconds()))
	printTable(s.describeNodes(cluster))

	progress("shards: cancelling")
	rows := [][]string{{"Cancel by key, jobs/s", "1 caller", "50 callers"}, s.cancelRates("16 parts on the cluster", n)}
	for _, queue := range [][2]string{{"16 parts on one server", shardedQueue}, {"No parts, on one server", "renewals"}} {
		one := b.newScene(1)
		one.kinds[0] = jobs.Define[workload.Order]("order.close", jobs.Queue(queue[1]))
		one.fillForNextMonth(n / 16)
		b.redis.awaitRewrites()
		rows = append(rows, one.cancelRates(queue[0], n/16))
		one.end()
	}
	printTable(rows)
	b.redis.reset()

	progress("shards: a fourth node")
	printTable([][]string{{"Under load", "Jobs", "Lost", "Early", "Ran twice", "Lateness p50, ms", "Worst, ms"}, s.addNode(cluster), s.spreadQueue()})
	printTable(s.describeNodes(cluster))
}

func orderKey(i int) string { return fmt.Sprintf("SN%017d", i) }

func (s *scene) fillForNextMonth(n int) {
	const size = 8000
	var callers errgroup.Group
	callers.SetLimit(3)
	for first := 0; first < n; first += size {
		callers.Go(func() error {
			day := (24 * time.Hour).Milliseconds()
			orders := (&workload.Task{Delay: day, Spread: 30 * day}).Orders()
			entries := make([]jobs.Entry[workload.Order], min(size, n-first))
			for i := range entries {
				order := orders(first + i)
				entries[i] = jobs.Entry[workload.Order]{Args: order, Key: orderKey(first + i), At: time.UnixMilli(order.Due)}
			}
			_, err := s.kinds[0].ScheduleMany(s.ctx, s.client, entries)
			return err
		})
	}
	check(callers.Wait())
}

// describeNodes gives each node's share of the queue, and of the CPU time since the cluster began.
func (s *scene) describeNodes(cluster *redisproc.Group) [][]string {
	var (
		queue       = s.queue(0)
		memory, cpu []float64
	)
	for _, node := range cluster.Nodes {
		server, err := connect(node.Server)
		check(err)
		server.awaitRewrites()
		memory, cpu = append(memory, server.number("used_memory")/1e6), append(cpu, server.cpu()/1e6)
		check(server.conn.Close())
	}
	againstEven := func(values []float64, i int) string {
		sum := 0.0
		for _, v := range values {
			sum += v
		}
		return fmt.Sprintf("%s (%+.0f%%)", figure(values[i]), 100*(values[i]*float64(len(values))/sum-1))
	}
	rows := [][]string{{"Node", "Parts", "Jobs", "Memory, MB (against even)", "CPU, s (against even)"}}
	for i, node := range cluster.Nodes {
		parts, scheduled := 0, 0
		for _, p := range queue.Parts {
			if p.Server == node.Addr() {
				parts, scheduled = parts+1, scheduled+p.Scheduled
			}
		}
		rows = append(rows, []string{strconv.Itoa(i + 1), strconv.Itoa(parts), figure(float64(scheduled)), againstEven(memory, i), againstEven(cpu, i)})
	}
	return rows
}

// cancelRates cancels jobs from all over the first n keys.
func (s *scene) cancelRates(title string, n int) []string {
	row, keys, step := []string{title}, rand.Perm(s.jobs), n/s.jobs
	for _, callers := range []int{1, 50} {
		var (
			next atomic.Int64
			g    errgroup.Group
		)
		own, began := keys[:min(s.jobs/10*callers, len(keys))], time.Now()
		for range callers {
			g.Go(func() error {
				for i := int(next.Add(1)) - 1; i < len(own); i = int(next.Add(1)) - 1 {
					if result, err := s.kinds[0].Cancel(s.ctx, s.client, orderKey(own[i]*step)); !result.Found {
						return fmt.Errorf("a job was not found: %w", err)
					}
				}
				return nil
			})
		}
		check(g.Wait())
		row, keys = append(row, figure(float64(len(own))/time.Since(began).Seconds())), keys[len(own):]
	}
	return row
}

// A tally counts the runs of numbered jobs.
type tally struct {
	stopwatch
	runs map[string]int
}

func (t *tally) handle(ctx context.Context, j *jobs.Job[workload.Order]) error {
	t.mu.Lock()
	t.runs[j.Args.ID]++
	t.mu.Unlock()
	return t.stopwatch.handle(ctx, j)
}

func (t *tally) row(title string, jobs, lostBeside int) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	early := len(slices.DeleteFunc(slices.Clone(t.late), func(ms float64) bool { return ms >= 0 }))
	return []string{
		title, figure(float64(jobs)), strconv.Itoa(jobs - len(t.runs) + lostBeside), strconv.Itoa(early), strconv.Itoa(len(t.late) - len(t.runs)),
		figure(median(t.late)), figure(quantile(t.late, 1)),
	}
}

// work runs a pool and a mover until the function that it returns is called.
func (s *scene) work(kind jobs.Kind[workload.Order], handle func(context.Context, *jobs.Job[workload.Order]) error) (stop func()) {
	var r jobs.Registry
	kind.Handle(&r, handle)
	ctx, cancel := context.WithCancel(s.running)
	ended := make(chan error, 1)
	go func() { ended <- pool.Run(ctx, s.client, &r, pool.Config{Concurrency: 100, WithMover: true}) }()
	return func() {
		cancel()
		check(<-ended)
	}
}

func (s *scene) awaitNothingDue(queue string) (q admin.Queue) {
	s.until(func() bool {
		var err error
		q, err = admin.New(s.client).Queue(s.ctx, queue)
		return err == nil && q.DueInHour+q.Ready+q.Processing == 0
	})
	return q
}

// addNode moves four parts to a new node, while 1,000 jobs a second are scheduled and run.
func (s *scene) addNode(cluster *redisproc.Group) []string {
	before, ran := s.queue(0), tally{runs: map[string]int{}}
	defer s.work(s.kinds[0], ran.handle)()
	var (
		load  errgroup.Group
		calls errgroup.Group
		moved atomic.Bool
		sent  int
	)
	load.Go(func() error {
		for began := time.Now(); !moved.Load(); sent++ {
			time.Sleep(time.Until(began.Add(time.Duration(sent) * time.Millisecond)))
			order := workload.Order{ID: fmt.Sprint("live", sent), Due: time.Now().Add(time.Second).UnixMilli()}
			calls.Go(func() error {
				_, err := s.kinds[0].ScheduleAt(s.ctx, s.client, time.UnixMilli(order.Due), order, jobs.Key(order.ID))
				return err
			})
		}
		return calls.Wait()
	})
	added, err := cluster.AddPrimary()
	check(err)
	for _, node := range cluster.Nodes[:3] {
		parts := slices.DeleteFunc(slices.Clone(before.Parts), func(p admin.Part) bool { return p.Server != node.Addr() })
		for _, part := range parts[4:] {
			time.Sleep(3 * time.Second)
			began := time.Now()
			_, err := cluster.Migrate(store.KeyPrefix("dueq", part.Name), node, added, 10)
			check(err)
			progress("shards: moved %s in %v", part.Name, time.Since(began).Round(time.Millisecond))
		}
	}
	time.Sleep(3 * time.Second)
	moved.Store(true)
	check(load.Wait())
	after := s.awaitNothingDue(shardedQueue)
	return ran.row("A fourth node takes 4 parts", sent, before.Scheduled-after.Scheduled)
}

// spreadQueue has chains of ten jobs run in an ordinary queue, and gives that 16 parts half way.
func (s *scene) spreadQueue() []string {
	const chains, rounds, gap = 2000, 10, 2 * time.Second
	old := jobs.Define[workload.Order]("renew", jobs.Queue("plans"))
	spread := jobs.Define[workload.Order]("renew", jobs.Queue("plans{16}"), jobs.Formerly("plans", "renew"))
	ran := tally{runs: map[string]int{}}
	renew := func(ctx context.Context, j *jobs.Job[workload.Order]) error {
		if err := ran.handle(ctx, j); err != nil || len(j.Args.Note) == rounds-1 {
			return err
		}
		next := workload.Order{ID: j.Args.ID + "+", Due: j.Args.Due + gap.Milliseconds(), Note: j.Args.Note + "+"}
		return j.AgainAt(time.UnixMilli(next.Due), next)
	}
	stop := s.work(old, renew)
	times(chains, func(i int) error {
		first := workload.Order{ID: strconv.Itoa(i), Due: time.Now().Add(time.Second + rand.N(gap)).UnixMilli()}
		_, err := old.ScheduleAt(s.ctx, s.client, time.UnixMilli(first.Due), first, jobs.Key(first.ID))
		return err
	})
	time.Sleep(rounds / 2 * gap)
	defer s.work(spread, renew)()
	time.Sleep(gap) // both definitions run, as in a rolling deploy
	stop()
	s.awaitNothingDue(old.Queue())
	if s.awaitNothingDue(spread.Queue()).Totals[jobs.EventDone] < chains {
		check(fmt.Errorf("the chains did not move to %s", spread.Queue()))
	}
	return ran.row("`Formerly` takes a queue from 1 part to 16", chains*rounds, 0)
}
