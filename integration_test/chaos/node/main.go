// Node is one process of a chaos run: a worker, mover or producer with default
// leases and time-outs, which writes what it does to a journal. The chaos command builds and
// starts it.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver named pgx
	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/mover/relay"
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
	flags.Int64Var(&w.renameAt, "rename-at", 0, "when the renewals get their new name, in Unix ms")
	flow := flags.Bool("flow", false, "a worker also takes ticks, polls, the limited queue and that of the groups")
	total := flags.Int("total", 0, "a worker's budget for all its queues")
	own := flags.Int("own-queue", -1, "a mover is also the only worker of the queue with this number")
	dsn := flags.String("dsn", "", "the PostgreSQL database whose outbox the first producer fills, and movers forward")
	if err := flags.Parse(args[2:]); err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	log, err := openJournal(args[1])
	if err != nil {
		return err
	}
	c, err := jobs.Open(ctx, url, jobs.Config{Namespace: os.Getenv("DUEQ_NAMESPACE"), Codec: inverter{}})
	if err != nil {
		return err
	}
	defer c.Close()
	var db *sql.DB
	if *dsn != "" {
		if db, err = sql.Open("pgx", *dsn); err != nil {
			return err
		}
		defer db.Close()
	}
	log.write(line{event: "up", number: os.Getpid()})
	fmt.Println("up") // from here on SIGTERM is a clean stop

	p := &producer{client: c, db: db, log: log}
	switch args[0] {
	case "worker":
		served := kinds
		if *flow {
			served = append(served, limitedKind, tickKind, pollKind, bystanderKind, hookKind, indexKind)
			go reviveHooks(ctx, c)
		}
		budget := pool.Config{Total: *total, Timeout: timeout}
		if *total > 0 {
			budget.Weights = map[string]int{"orders": 2}
		}
		r := handlers(log, served)
		pools, ctx := errgroup.WithContext(ctx)
		if *flow {
			handleMembers(r, log)
			handleDigests(r, log)
			pools.Go(func() error { return workOnRenewals(ctx, c, log, time.UnixMilli(w.renameAt)) })
		}
		pools.Go(func() error { return pool.Run(ctx, c, r, budget) })
		return pools.Wait()
	case "mover":
		return move(ctx, c, db, log, *own)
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

// move runs a mover and, if there is a database, a forwarder. Unless own is negative, the mover runs
// inside the only pool of a queue, which then moves and claims in one call.
func move(ctx context.Context, c *jobs.Client, db *sql.DB, log *journal, own int) error {
	g, ctx := errgroup.WithContext(ctx)
	if db != nil {
		g.Go(func() error { return relay.Outbox(ctx, c, db, relay.OutboxConfig{}) })
	}
	settings := mover.Config{OnEvent: func(e jobs.Event) {
		if e.Type == jobs.EventLeading {
			log.write(line{event: "lead"})
		}
	}}
	g.Go(func() error {
		if own < 0 {
			return mover.Run(ctx, c, settings)
		}
		r := handlers(log, moversKinds[own:own+1])
		return pool.Run(ctx, c, r, pool.Config{WithMover: true, Mover: settings, Timeout: timeout})
	})
	return g.Wait()
}

// An inverter is a codec under which bytes that pass it twice, or not at all, are no JSON.
type inverter struct{}

// Encode is kept from the race detector, which would check every byte of a large payload.
//
//go:norace
func (inverter) Encode(plain []byte) ([]byte, error) {
	stored := make([]byte, len(plain))
	for i, b := range plain {
		stored[i] = ^b
	}
	return stored, nil
}

func (i inverter) Decode(stored []byte) ([]byte, error) { return i.Encode(stored) }
