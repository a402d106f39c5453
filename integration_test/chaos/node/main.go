// Node is one process of a chaos run: a worker, mover or producer with default
// settings, which writes what it does to a journal. The chaos command builds and
// starts it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/pool"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	url := os.Getenv("DUEQ_REDIS")
	if len(args) < 2 || url == "" {
		return errors.New("usage: DUEQ_REDIS=URL node ROLE JOURNAL [FLAGS]")
	}
	var w workload
	flags := flag.NewFlagSet(args[0], flag.ExitOnError)
	flags.Uint64Var(&w.seed, "seed", 0, "decides the jobs")
	flags.IntVar(&w.first, "first", 0, "the number of the producer's first job")
	flags.IntVar(&w.count, "count", 0, "how many jobs it schedules")
	flags.DurationVar(&w.span, "span", 0, "over how long")
	flags.IntVar(&w.crons, "crons", 0, "how many recurring jobs the first producer keeps")
	flow := flags.Bool("flow", false, "a worker also takes ticks, polls, the limited queue and that of the groups")
	if err := flags.Parse(args[2:]); err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	log, err := openJournal(args[1])
	if err != nil {
		return err
	}
	c, err := jobs.Open(ctx, url, jobs.Config{Namespace: os.Getenv("DUEQ_NAMESPACE")})
	if err != nil {
		return err
	}
	defer c.Close()
	log.write(line{event: "up", number: os.Getpid()})
	fmt.Println("up") // from here on SIGTERM is a clean stop

	p := &producer{client: c, log: log}
	switch args[0] {
	case "worker":
		served := kinds
		if *flow {
			served = append(served, limitedKind, tickKind, pollKind, bystanderKind, hookKind, indexKind)
		}
		return pool.Run(ctx, c, handlers(log, served), pool.Config{})
	case "mover":
		return mover.Run(ctx, c, mover.Config{OnEvent: func(e jobs.Event) {
			if e.Type == jobs.EventLeading {
				log.write(line{event: "lead"})
			}
		}})
	case "producer":
		w.produce(ctx, p)
	case "ticker":
		tick(ctx, p)
	case "holder":
		hold(ctx, p)
	default:
		return fmt.Errorf("unknown role %q: use worker, mover, producer, ticker or holder", args[0])
	}
	return nil
}
