package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/integration_test/chaos/check"
	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

// How many Go processes a run has in each role.
const movers, workers, producers = 3, 5, 2

var errObjection = errors.New("the checker objects")

// chaos makes a history in dir, and prints the verdict on it.
func chaos(ctx context.Context, s settings, node harness.Binary, dir string, out io.Writer) error {
	began := time.Now()
	fmt.Fprintf(out, "seed %d, %s: %d jobs and %d faults over %v\n", s.seed, s.topology, s.jobs, s.faults, s.span().Round(time.Second))
	if err := makeHistory(ctx, s, node, dir); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	report, err := check.Dir(os.DirFS(dir))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%vtook %v\n", report, time.Since(began).Round(time.Second))
	switch offered := report.Accepted + report.Unconfirmed - report.FromPHP; {
	case len(report.Violations) > 0:
		return errObjection
	case offered != s.jobs || report.Accepted == 0:
		return fmt.Errorf("the journals hold %d of %d jobs, and %d were accepted", offered, s.jobs, report.Accepted)
	}
	return nil
}

func makeHistory(ctx context.Context, s settings, node harness.Binary, dir string) (err error) {
	log, err := os.OpenFile(filepath.Join(dir, check.FaultLog), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	var shop *phpShop
	if s.php {
		if shop, err = installPHP(ctx, dir); err != nil {
			return err
		}
	}
	f, err := startFleet(node, dir, s.topology)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.close()) }()
	var box *outboxDatabase
	if s.outbox {
		box = startOutbox()
		defer box.owner.End()
	}
	rename := fmt.Sprint("-rename-at=", time.Now().Add(s.span()/3+2*time.Second).UnixMilli())
	if err := errors.Join(f.addServices(ctx, box, rename), f.addIdleQueues(ctx, s.idleQueues)); err != nil {
		return err
	}
	stopWatching := f.watchPools(ctx)
	defer func() { err = errors.Join(err, stopWatching()) }()

	if err := f.addProducers(ctx, s, box, rename); err != nil {
		return err
	}
	if s.php {
		if err := f.addPHP(ctx, s, shop); err != nil {
			return err
		}
	}
	stopStranding := f.strandJobs(ctx, s.faults > 1)
	err = f.inflict(ctx, plan(s.seed, sortsOf(s.topology), f.headcount(), s.faults, s.span()), log)
	if err := errors.Join(err, stopStranding()); err != nil {
		return err
	}
	for _, m := range f.all("producer") {
		for _, p := range append(m.scripts, m.process) {
			if code, err := p.Wait(ctx); err != nil {
				return err
			} else if code != 0 {
				return fmt.Errorf("%s exited with %d:\n%s", m.name(), code, p.Stderr.Tail(40))
			}
		}
	}

	c, err := jobs.Open(ctx, f.redis.url, jobs.Config{Namespace: namespace})
	if err != nil {
		return err
	}
	defer c.Close()
	if err := f.drain(ctx, c, box); err != nil {
		return err
	}
	return f.scan(ctx, c)
}

// addServices starts the movers, which also forward the outbox and work on a queue each, and the workers.
// Every second worker has one budget for its queues.
func (f *fleet) addServices(ctx context.Context, box *outboxDatabase, rename string) (err error) {
	for i := range movers {
		err = errors.Join(err, f.add(ctx, "mover", box.flag(), fmt.Sprint("-own-queue=", i)))
	}
	for i := range workers {
		err = errors.Join(err, f.add(ctx, "worker", "-flow", rename, fmt.Sprint("-total=", i%2*40)))
	}
	return err
}

// addProducers shares the jobs out.
func (f *fleet) addProducers(ctx context.Context, s settings, box *outboxDatabase, rename string) (err error) {
	for i := range producers {
		first, end := s.jobs*i/producers, s.jobs*(i+1)/producers
		err = errors.Join(err, f.add(ctx, "producer", fmt.Sprint("-seed=", s.seed), fmt.Sprint("-first=", first), fmt.Sprint("-count=", end-first),
			fmt.Sprint("-span=", s.span()), fmt.Sprint("-crons=", s.crons), box.flag(), rename))
	}
	return err
}

// addIdleQueues makes n queues that have had a job, and that no worker serves.
func (f *fleet) addIdleQueues(ctx context.Context, n int) error {
	c, err := jobs.Open(ctx, f.redis.url, jobs.Config{Namespace: namespace})
	if err != nil {
		return err
	}
	defer c.Close()
	var calls errgroup.Group
	calls.SetLimit(16)
	for i := range n {
		calls.Go(func() error {
			receipt, err := jobs.Define[int]("idle", jobs.Queue(fmt.Sprint("idle", i))).ScheduleIn(ctx, c, time.Hour, i)
			if err == nil {
				_, err = c.Cancel(ctx, receipt.Ref)
			}
			return err
		})
	}
	return calls.Wait()
}

// stuckAfter is how long queues may stand still, with no fault, before what is
// in them is left for the checker to object to.
const stuckAfter = 45 * time.Second

// drain waits until no job is left to run and no dead pool to recover, and stops the workers and movers.
func (f *fleet) drain(ctx context.Context, c *jobs.Client, box *outboxDatabase) error {
	services := slices.Concat(f.all("worker"), f.all("mover"))
	last, changed := 0, time.Now()
	err := until(ctx, "the queues to empty", func() (bool, error) {
		left := box.rows()
		queues, err := admin.New(c).Queues(ctx)
		pools, poolsErr := admin.New(c).Workers(ctx)
		for _, q := range queues {
			left, err = left+q.Scheduled+q.Ready+q.Processing, errors.Join(err, q.Err)
			if q.Name == "hooks" { // its dead jobs are retried
				left += q.Dead
			}
		}
		for _, p := range pools {
			if !slices.ContainsFunc(services, func(m *member) bool { return m.process.PID() == p.PID }) {
				left++
			}
		}
		for _, m := range services {
			err = errors.Join(err, m.alive())
		}
		if left != last {
			last, changed = left, time.Now()
		}
		return left == 0 || time.Since(changed) > stuckAfter, errors.Join(err, poolsErr)
	})
	for _, m := range services {
		if err == nil {
			err = m.process.Stop(ctx)
		}
	}
	return err
}
