// Actor is a worker for tests, whose handler acts out the part that a job's
// payload names. It prints a line for each thing that happens, so what ran is
// known without asking dueq:
//
//	clock UNIX-SECONDS
//	start KEY, finish KEY, cancelled KEY
//	event-TYPE KEY
//
// SIGHUP releases the handlers that hold, and SIGTERM stops the pool.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	cfg := pool.Config{MinBackoff: 10 * time.Millisecond}
	flag.IntVar(&cfg.Concurrency, "concurrency", 10, "jobs that run at once")
	flag.DurationVar(&cfg.Lease, "lease", time.Minute, "the pool's lease")
	flag.DurationVar(&cfg.Timeout, "timeout", 0, "how long an attempt may take")
	flag.DurationVar(&cfg.DrainTimeout, "drain-timeout", 0, "how long a stop waits")
	flag.BoolVar(&cfg.WithMover, "with-mover", false, "run a mover too")
	queues := flag.String("queues", jobs.DefaultQueue, "the queues, with commas between")
	kinds := flag.String("kinds", "*", "the pattern of the kinds that it knows")
	part := flag.String("as", "", "the part to act for every job, whatever its payload")
	holdAt := flag.String("hold-at", "", "the point at which a job with steps holds")
	key := flag.String("schedule", "", "only schedule a job with this key")
	in := flag.Duration("in", 0, "that job's delay")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	released, stopReleasing := signal.NotifyContext(context.Background(), syscall.SIGHUP)
	defer stopReleasing()
	fmt.Println("clock", time.Now().Unix())

	c, err := jobs.Open(ctx, os.Getenv("DUEQ_REDIS"), jobs.Config{Namespace: os.Getenv("DUEQ_NAMESPACE")})
	if err != nil {
		return err
	}
	defer c.Close()
	if *key != "" {
		_, err := c.Schedule(ctx, jobs.Request{Ref: jobs.Ref{Kind: "work", Key: *key}, In: *in})
		return err
	}

	var r jobs.Registry
	for queue := range strings.SplitSeq(*queues, ",") {
		r.HandleMatch(*kinds, func(ctx context.Context, j *jobs.Job[[]byte]) error {
			fmt.Println("start", j.Key)
			if string(j.Args) == "again-large" {
				return j.Again(time.Hour, make([]byte, 1<<20))
			}
			if stepwise := stepwiseParts[j.Kind]; stepwise != nil {
				return stepwise(ctx, j, &stage{holdAt: *holdAt, released: released.Done()})
			}
			err := act(ctx, cmp.Or(*part, string(j.Args), "finish"), j.Attempt, released.Done())
			if err == nil {
				fmt.Println("finish", j.Key)
			} else if ctx.Err() != nil {
				fmt.Println("cancelled", j.Key)
			}
			return err
		}, jobs.Queue(queue))
	}
	r.OnEvent(func(e jobs.Event) { fmt.Println("event-"+string(e.Type), e.Key) })
	return pool.Run(ctx, c, &r, cfg)
}

var errActed = errors.New("failed on purpose")

func act(ctx context.Context, part string, attempt int, released <-chan struct{}) error {
	hold := func(until <-chan struct{}, then error) error {
		select {
		case <-until:
			return then
		case <-ctx.Done():
			return errActed
		}
	}
	switch part {
	case "finish":
	case "slow":
		time.Sleep(100 * time.Millisecond)
	case "fail-once":
		if attempt == 1 {
			return errActed
		}
	case "die":
		return jobs.Permanent(errActed)
	case "hold":
		return hold(released, nil)
	case "hold-then-fail":
		return hold(released, errActed)
	case "hold-until-cancelled":
		return hold(nil, nil)
	case "ignore-context":
		select {}
	case "exit":
		os.Exit(3)
	default:
		return jobs.Permanent(fmt.Errorf("there is no part %q", part))
	}
	return nil
}
