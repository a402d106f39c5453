// Chaos runs dueq under random faults and checks that it kept its promises.
//
//	go run ./integration_test/chaos [-seed N] [-jobs N] [-faults N] [-crons N] [-idle-queues N] [-limit D] [-long] [-outbox] [-php] [-topology T]
//	go run ./integration_test/chaos -break recover
//	go run ./integration_test/chaos -timings [-repeats N]
//
// It needs Go, a Unix system and redis-server (or DUEQ_TEST_REDIS_BIN), and uses
// only loopback. It exits with 1 if a promise or a target is missed.
//
// # The run
//
// It starts Redis, 2 producers, 3 movers and 5 workers: real processes, each behind
// its own proxy. The seed decides the jobs and the faults, though not how they interleave.
// Faults overlap, but a target is in one at a time. The default is 20,000 jobs and one
// fault of each sort; -long is 1,000,000 jobs and 200 faults.
//
// Each process keeps a journal. When the queues are empty, package check reads the
// journals, the fault log and a scan of the keys. docs/chaos.md lists the
// jobs, the faults and the checker's rules.
//
// A run that fails keeps its journals and logs, and says where.
//
// # Seeing it fail
//
// With -break the processes are built, through an overlay, with a transition
// that is wrong on purpose. The source tree is not touched.
//
// # Timings
//
// With -timings it measures recovery instead: one fault in each deployment,
// several times over, and the worst figure against its target. That takes Linux,
// and a machine that is otherwise idle.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type settings struct {
	seed                  uint64
	jobs, faults, repeats int
	crons, idleQueues     int
	limit                 time.Duration
	breaks                string
	topology              topology
	timings, outbox, php  bool
}

func main() {
	s, err := parse(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(2)
	}
	if err := execute(s, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func parse(args []string) (settings, error) {
	var s settings
	flags := flag.NewFlagSet("chaos", flag.ExitOnError)
	flags.Uint64Var(&s.seed, "seed", 0, "decides the jobs and the faults (default: random)")
	flags.IntVar(&s.jobs, "jobs", 20_000, "how many jobs to schedule")
	flags.IntVar(&s.faults, "faults", len(sortsOf(single)), "how many faults to cause, apart from slowness that goes with them")
	flags.IntVar(&s.crons, "crons", 12, "how many recurring jobs to keep")
	flags.IntVar(&s.idleQueues, "idle-queues", 50, "how many queues to make and leave empty")
	flags.DurationVar(&s.limit, "limit", 0, "fail if the run takes longer (default: 3 minutes more than twice the plan)")
	long := flags.Bool("long", false, "default to 1,000,000 jobs, 200 faults, 500 crons, 2,000 idle queues, -outbox and -php")
	flags.StringVar((*string)(&s.topology), "topology", string(single), "single, sentinel or cluster; the last two need Linux")
	flags.BoolVar(&s.outbox, "outbox", false, "also schedule through an outbox, in a PostgreSQL server that the run starts")
	flags.BoolVar(&s.php, "php", false, "also have a producer and two workers in PHP, which use the dueq command")
	flags.StringVar(&s.breaks, "break", "", "transitions to break, with commas between: "+breakNames())
	flags.BoolVar(&s.timings, "timings", false, "measure recovery times instead")
	flags.IntVar(&s.repeats, "repeats", 5, "how often -timings measures each")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	if !given["seed"] {
		s.seed = rand.Uint64N(1_000_000)
	}
	if *long && !given["jobs"] {
		s.jobs = 1_000_000
	}
	if *long && !given["faults"] {
		s.faults = 200
	}
	if *long && !given["crons"] {
		s.crons = 500
	}
	if *long && !given["idle-queues"] {
		s.idleQueues = 2000
	}
	if *long && !given["outbox"] {
		s.outbox = true
	}
	if *long && !given["php"] {
		s.php = true
	}
	switch {
	case s.topology != single && s.topology != sentinel && s.topology != cluster:
		return s, fmt.Errorf("unknown -topology %q: use single, sentinel or cluster", s.topology)
	case flags.NArg() > 0:
		return s, fmt.Errorf("unexpected argument %q: see -help", flags.Arg(0))
	case s.jobs < 1 || s.repeats < 1 || s.faults < 0 || s.crons < 0 || s.idleQueues < 0 || s.limit < 0:
		return s, errors.New("-jobs and -repeats must be at least 1, and -faults, -crons, -idle-queues and -limit at least 0")
	case s.limit == 0 && s.timings:
		s.limit = time.Duration(s.repeats+1) * time.Minute
	case s.limit == 0:
		s.limit = 3*time.Minute + 2*s.span()
	}
	return s, nil
}

// span is how long jobs are scheduled and faults begun.
func (s settings) span() time.Duration {
	const perJob, perFault = time.Second / 4500, 900 * time.Millisecond
	const least = 8 * time.Second // in which every sort of job comes often enough to meet a -break
	return max(least, time.Duration(s.jobs)*perJob, lullOf(s.faults)+time.Duration(s.faults)*perFault)
}

func execute(s settings, out io.Writer) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "dueq-chaos-")
	if err != nil {
		return err
	}
	node, err := build(ctx, dir, s.breaks)
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	mode := chaos
	if s.timings {
		mode = timings
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.limit, fmt.Errorf("not finished within the -limit of %v", s.limit))
	defer cancel()
	if err := mode(ctx, s, node, dir, out); err != nil {
		return fmt.Errorf("%w\njournals and logs are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}
