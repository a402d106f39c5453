package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
)

// A figure is one measurement, and the most that it may be.
type figure struct {
	name, unit    string
	value, target float64
}

func elapsed(name string, from, to time.Time, target time.Duration) figure {
	return figure{name, "ms", float64(to.Sub(from).Microseconds()) / 1000, float64(target.Milliseconds())}
}

// A scenario causes one fault in a fleet of its own. It first waits for phase, so
// that repeats meet leases and time-outs at different points of their cycles.
type scenario func(ctx context.Context, f *fleet, phase time.Duration) ([]figure, error)

var scenarios = []scenario{
	workerDies(false, "killed worker: its job runs again", 12*time.Second),
	workerDies(true, "killed worker and leader: the job runs again", 16*time.Second),
	leaderGoes(kill, "killed leader: replaced", 4*time.Second),
	leaderGoes(stop, "stopped leader: replaced", 200*time.Millisecond),
	redisGoes(kill, "killed Redis"),
	redisGoes(freeze, "frozen Redis"),
	redisGoes(silence, "silent Redis"),
}

// timings runs all scenarios side by side, round after round, and prints the worst of each figure.
func timings(ctx context.Context, s settings, node harness.Binary, dir string, out io.Writer) error {
	const cycle = 2500 * time.Millisecond // of a pool's renewals
	fmt.Fprintf(out, "seed %d: %d scenarios, %d times each\n", s.seed, len(scenarios), s.repeats)
	step := cycle / time.Duration(s.repeats)
	offset := time.Duration(rand.New(rand.NewPCG(s.seed, 0)).Float64() * float64(step))

	var names []string
	samples := map[string][]figure{}
	for round := range s.repeats {
		results := make([][]figure, len(scenarios))
		group, ctx := errgroup.WithContext(ctx)
		for i, sc := range scenarios {
			group.Go(func() (err error) {
				results[i], err = sc.measure(ctx, node, filepath.Join(dir, fmt.Sprintf("scenario%d.%d", i+1, round+1)), offset+step*time.Duration(round))
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, fig := range slices.Concat(results...) {
			if round == 0 {
				names = append(names, fig.name)
			}
			samples[fig.name] = append(samples[fig.name], fig)
		}
	}

	var missed error
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tbest\tworst\ttarget\tunit\t")
	for _, name := range names {
		fig, verdict := samples[name][0], "ok"
		best, worst := fig.value, fig.value
		for _, other := range samples[name] {
			best, worst = min(best, other.value), max(worst, other.value)
		}
		if worst > fig.target {
			verdict, missed = "MISSED", errors.New("a target was missed")
		}
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%g\t%s\t%s\n", name, best, worst, fig.target, fig.unit, verdict)
	}
	return errors.Join(table.Flush(), missed)
}

func (sc scenario) measure(ctx context.Context, node harness.Binary, dir string, phase time.Duration) (_ []figure, err error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	f, err := startFleet(node, dir, single)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.close()) }()
	for _, role := range []string{"mover", "mover", "mover", "worker", "worker"} {
		if err := f.add(ctx, role); err != nil {
			return nil, err
		}
	}
	// The other fleets are starting too, and must not be part of the figures.
	if err := sleep(ctx, 3*time.Second); err != nil {
		return nil, err
	}
	return sc(ctx, f, phase)
}
