// Command bench measures dueq beside its released commit, asynq, gocraft/work, BullMQ
// and bare Redis commands, on a redis-server that it starts itself, and prints Markdown
// tables. A ratio above 1 means that dueq did better, whichever way the figure runs.
//
//	go -C integration_test/bench run . [-only peers,growth,…] [-measures drain,…] [-systems dueq,…] [-rounds N]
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
	"strings"
	"sync"
	"time"
)

func main() {
	var (
		b        bench
		only     = flag.String("only", "", "suites to run, of "+strings.Join(suiteNames(), ",")+" (default all)")
		measures = flag.String("measures", "", "run only these measures, of "+strings.Join(measureNames(suites), ","))
		systems  = flag.String("systems", strings.Join(allSystems, ","), "systems of the suites peers, steady and shop")
		limit    = flag.Duration("limit", 2*time.Hour, "give up after this long")
	)
	flag.IntVar(&b.rounds, "rounds", 3, "alternating runs of each system; medians are reported")
	flag.IntVar(&b.jobs, "jobs", 100_000, "jobs in a drain; other measures take a part of this")
	flag.IntVar(&b.seconds, "seconds", 10, "seconds of arrivals in the suite steady")
	flag.BoolVar(&b.commands, "commands", false, "print the calls and µs per job of each Redis command to stderr, for each measured phase")
	flag.IntVar(&b.largest, "largest", 10_000_000, "most jobs waiting in the suite growth; 10 million take 4 GB; shards has twice as many")
	flag.StringVar(&b.chart, "chart", "", "write the suite peers as SVG to this `file`")
	flag.StringVar(&b.profile, "profile", "", "write the CPU profile of each Go child to this `prefix`, followed by system-verb")
	flag.Parse()
	b.systems = strings.Split(*systems, ",")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	ctx, cancel := context.WithTimeout(ctx, *limit)
	err := b.run(ctx, splitList(*only), splitList(*measures))
	cancel()
	stop()
	exitOn(err)
}

func splitList(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, ",")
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
	unconfirmed bool // dueq waits for no replica

	rounds, jobs, largest, seconds int
	commands                       bool
	systems                        []string
	chart, profile                 string

	ctx   context.Context
	redis *server
	dir   string // temporary; holds the programs that the run builds

	available func() []string    // the systems that can run here; the first call prepares them
	loadRates map[string]float64 // jobs/s at which each system last stored a backlog
}

type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func (b *bench) run(ctx context.Context, only, measures []string) (err error) {
	chosen, err := chooseSuites(only, measures)
	if err != nil {
		return err
	}
	if err := checkNames("system", b.systems, allSystems); err != nil {
		return err
	}
	if b.rounds < 1 || b.jobs < 1000 || b.seconds < 1 {
		return errors.New("give at least 1 round, 1000 jobs and 1 second")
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
	b.available = sync.OnceValue(b.prepareSystems)
	b.loadRates = map[string]float64{}
	check(b.command("go", "build", "-buildvcs=false", "-o", b.program("dueq"), "./child"))
	fmt.Println(b.redis.describe())
	for _, s := range chosen {
		if s.run != nil {
			s.run(b)
		} else {
			b.compare(s.measures)
		}
	}
	return nil
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
