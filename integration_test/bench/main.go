// Command bench measures dueq beside asynq, gocraft/work, BullMQ and bare Redis
// commands, on a redis-server that it starts itself, and prints Markdown tables.
//
//	go -C integration_test/bench run . [-only peers,growth,…] [-systems dueq,…] [-rounds N] [-chart FILE]
//
// Every producer and worker is a process of its own. It is a module of its own
// so that the peers stay out of applications' builds.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"
)

type suite struct {
	name string
	run  func(*bench)
}

var suites = []suite{
	{"peers", (*bench).comparePeers},
	{"shapes", (*bench).measureShapes},
	{"idle", (*bench).measureIdle},
	{"limits", (*bench).measureLimits},
	{"growth", (*bench).measureGrowth},
	{"relay", (*bench).measureRelay},
}

func main() {
	var (
		b       bench
		only    = flag.String("only", "", "suites to run, of "+strings.Join(suiteNames(), ",")+" (default all)")
		systems = flag.String("systems", "dueq,asynq,gocraft,bullmq,floor", "systems of the suite peers")
		limit   = flag.Duration("limit", time.Hour, "give up after this long")
	)
	flag.IntVar(&b.rounds, "rounds", 5, "alternating runs of each system; medians are reported")
	flag.IntVar(&b.jobs, "jobs", 100_000, "jobs in a drain")
	flag.IntVar(&b.largest, "largest", 10_000_000, "most jobs waiting in the suite growth; 10 million take 4 GB")
	flag.StringVar(&b.chart, "chart", "", "write the comparison as SVG to this `file`")
	flag.StringVar(&b.profile, "profile", "", "write the CPU profile of each Go child to this `prefix` and its verb")
	flag.Parse()
	b.systems = strings.Split(*systems, ",")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	ctx, cancel := context.WithTimeout(ctx, *limit)
	err := b.run(ctx, *only)
	cancel()
	stop()
	exitOn(err)
}

func suiteNames() (names []string) {
	for _, s := range suites {
		names = append(names, s.name)
	}
	return names
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A bench is one run of the command. Its methods end the run through check,
// since no measurement is worth having after one has failed.
type bench struct {
	rounds, jobs, largest int
	systems               []string
	chart, profile        string

	ctx   context.Context
	redis *server
	dir   string // temporary; holds the programs that the run builds
}

type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func (b *bench) run(ctx context.Context, only string) (err error) {
	chosen := suiteNames()
	if only != "" {
		chosen = strings.Split(only, ",")
	}
	for _, name := range chosen {
		if !slices.Contains(suiteNames(), name) {
			return fmt.Errorf("there is no suite %q", name)
		}
	}
	if b.rounds < 1 || b.jobs < 1000 {
		return errors.New("give at least 1 round and 1000 jobs")
	}
	if b.dir, err = os.MkdirTemp("", "dueq-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.redis, err = startServer(); err != nil {
		return err
	}
	defer b.redis.close()
	defer func() {
		v := recover()
		if f, ok := v.(failure); ok {
			err = f.error
		} else if v != nil {
			panic(v)
		}
	}()
	b.ctx = ctx
	check(b.command("go", "build", "-buildvcs=false", "-o", b.program("dueq"), "./child"))
	fmt.Println(b.redis.describe())
	for _, s := range suites {
		if slices.Contains(chosen, s.name) {
			s.run(b)
		}
	}
	return nil
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
