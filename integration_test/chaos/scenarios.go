package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/integration_test/chaos/check"
)

const (
	// outage is longer than every lease and time-out.
	outage = 12 * time.Second
	// quietLines allows for the first error and the recovery, of the queues and of the lock, and a change of leader.
	quietLines = 6
	// idlePercent is of one core.
	idlePercent = 2
)

func workerDies(withLeader bool, name string, target time.Duration) scenario {
	return func(ctx context.Context, f *fleet, phase time.Duration) ([]figure, error) {
		if err := f.add(ctx, "holder"); err != nil {
			return nil, err
		}
		worker, _, err := f.await(ctx, "worker", "start", time.Time{}, 0)
		if err != nil {
			return nil, err
		}
		leader, err := f.leaderAfter(ctx, phase)
		if err != nil {
			return nil, err
		}
		from := time.Now()
		worker.process.Kill()
		if withLeader {
			leader.process.Kill()
		}
		_, again, err := f.await(ctx, "worker", "start", from, 0)
		return []figure{elapsed(name, from, again, target)}, err
	}
}

func leaderGoes(k kind, name string, target time.Duration) scenario {
	return func(ctx context.Context, f *fleet, phase time.Duration) ([]figure, error) {
		leader, err := f.leaderAfter(ctx, phase)
		if err != nil {
			return nil, err
		}
		from := time.Now()
		if k == kill {
			leader.process.Kill()
		} else if err := leader.process.Stop(ctx); err != nil {
			return nil, err
		}
		_, replaced, err := f.await(ctx, "mover", "lead", from, 0)
		return []figure{elapsed(name, from, replaced, target)}, err
	}
}

// redisGoes takes work to have resumed when a delayed job that was offered after
// Redis's return starts, since that takes a producer, a mover and a worker.
func redisGoes(k kind, name string) scenario {
	return func(ctx context.Context, f *fleet, phase time.Duration) ([]figure, error) {
		if err := f.add(ctx, "ticker"); err != nil {
			return nil, err
		}
		if _, _, err := f.await(ctx, "worker", "start", time.Time{}, 0); err != nil {
			return nil, err
		}
		before, err := f.usage()
		if err != nil {
			return nil, err
		}
		from := time.Now()
		if err := f.hitRedis(ctx, k, outage+phase, io.Discard); err != nil {
			return nil, err
		}
		back := time.Now()
		during, err := f.usage()
		if err != nil {
			return nil, err
		}
		_, offer, err := f.awaitLine(ctx, "ticker", "offer", back, 0)
		if err != nil {
			return nil, err
		}
		_, resumed, err := f.await(ctx, "worker", "start", back, offer.Job)
		if err != nil {
			return nil, err
		}
		// By then every process has logged its recovery.
		if err := sleep(ctx, time.Until(back.Add(4*time.Second))); err != nil {
			return nil, err
		}
		after, err := f.usage()

		figures := []figure{elapsed(name+": work resumes", back, resumed, 3*time.Second)}
		for _, role := range []string{"mover", "worker"} {
			lines, cpu := 0, time.Duration(0)
			for _, m := range f.all(role) {
				lines, cpu = max(lines, after[m].lines-before[m].lines), max(cpu, during[m].cpu-before[m].cpu)
			}
			figures = append(figures,
				figure{name + ": a " + role + "'s log", "lines", float64(lines), quietLines},
				figure{name + ": a " + role + "'s CPU time", "% of a core", 100 * cpu.Seconds() / back.Sub(from).Seconds(), idlePercent})
		}
		return figures, err
	}
}

// leaderAfter waits for d, and returns the mover that took the lock last.
func (f *fleet) leaderAfter(ctx context.Context, d time.Duration) (*member, error) {
	if err := sleep(ctx, d); err != nil {
		return nil, err
	}
	leader, since, err := f.await(ctx, "mover", "lead", time.Time{}, 0)
	for err == nil {
		next, l, err := f.find("mover", "lead", since, 0)
		if next == nil {
			return leader, err
		}
		leader, since = next, time.UnixMicro(int64(l.At))
	}
	return nil, err
}

// await returns who first journals an event after a time, for a job from firstJob on, and when.
func (f *fleet) await(ctx context.Context, role, event string, after time.Time, firstJob int) (*member, time.Time, error) {
	m, l, err := f.awaitLine(ctx, role, event, after, firstJob)
	return m, time.UnixMicro(int64(l.At)), err
}

func (f *fleet) awaitLine(ctx context.Context, role, event string, after time.Time, firstJob int) (m *member, l check.Line, err error) {
	err = until(ctx, fmt.Sprintf("a %s to %s", role, event), func() (_ bool, err error) {
		m, l, err = f.find(role, event, after, firstJob)
		return m != nil, err
	})
	return m, l, err
}

func (f *fleet) find(role, event string, after time.Time, firstJob int) (who *member, first check.Line, err error) {
	for _, m := range f.all(role) {
		err = errors.Join(err, check.ReadJournal(os.DirFS(f.dir), m.journal(), func(l check.Line) error {
			if l.Event == event && int64(l.At) > after.UnixMicro() && l.Job >= firstJob && (who == nil || l.At < first.At) {
				who, first = m, l
			}
			return nil
		}))
	}
	return who, first, err
}

// A usage is what a process has logged and used since it began.
type usage struct {
	lines int
	cpu   time.Duration
}

func (f *fleet) usage() (map[*member]usage, error) {
	const tick = 10 * time.Millisecond // the unit of /proc
	all := map[*member]usage{}
	for _, m := range f.members {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", m.process.PID()))
		if err != nil {
			return nil, errors.Join(m.alive(), fmt.Errorf("read CPU time, which needs Linux: %w", err))
		}
		u := usage{lines: strings.Count(m.process.Stderr.String(), "\n")}
		for _, field := range strings.Fields(string(stat))[13:15] { // user and system
			ticks, err := strconv.Atoi(field)
			if err != nil {
				return nil, err
			}
			u.cpu += time.Duration(ticks) * tick
		}
		all[m] = u
	}
	return all, nil
}
