package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// inflict carries out a plan, and writes each fault to log. A target's faults
// come one after the other, so one that overruns puts off the next.
func (f *fleet) inflict(ctx context.Context, faults []fault, log io.Writer) error {
	if len(faults) == 0 {
		return nil
	}
	// So that every run has a job to recover, the first fault waits for a slow
	// one, and the plan's workers are renumbered to aim at it.
	busy, patience := -1, time.Now().Add(10*time.Second) // a small run may have none
	err := until(ctx, "a slow job", func() (bool, error) {
		busy = slices.IndexFunc(f.all("worker"), func(m *member) bool { return strings.Contains(m.process.Stdout.String(), "busy") })
		return busy >= 0 || time.Now().After(patience), nil
	})
	if err != nil {
		return err
	}
	began, count := time.Now().Add(-faults[0].at), len(f.all("worker"))

	byTarget := map[target][]fault{}
	for _, ft := range faults {
		if ft.role == "worker" && busy >= 0 {
			ft.index = (ft.index - faults[0].index + busy + count) % count
		}
		byTarget[ft.target] = append(byTarget[ft.target], ft)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, faults := range byTarget {
		group.Go(func() error {
			for _, ft := range faults {
				if err := sleep(ctx, time.Until(began.Add(ft.at))); err != nil {
					return err
				}
				process, from := "redis", time.Now()
				var err error
				if ft.role == "redis" {
					err = f.hitRedis(ctx, ft.kind, ft.lasts, log)
				} else {
					m := f.all(ft.role)[ft.index]
					if ft.link {
						process = m.place()
						err = m.slowLink(ctx, ft.kind, ft.lasts)
					} else {
						process = m.name()
						err = m.hit(ctx, ft.kind, ft.lasts)
					}
				}
				_, logErr := fmt.Fprintln(log, ft.kind, process, from.UnixMicro(), time.Now().UnixMicro())
				if err := errors.Join(err, logErr); err != nil {
					return fmt.Errorf("%s %s: %w", ft.kind, process, err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// hit causes a fault, and returns when it is over.
func (m *member) hit(ctx context.Context, k kind, lasts time.Duration) error {
	if k == cut || k == silence {
		m.fleet.setNetwork(m, k)
		defer m.fleet.setNetwork(m, "")
		return sleep(ctx, lasts)
	}
	if err := m.alive(); err != nil {
		return err
	}
	switch k {
	case freeze:
		return errors.Join(m.process.Freeze(), sleep(ctx, lasts), m.process.Thaw())
	case starve:
		return m.starve(ctx, lasts)
	case stop:
		if err := m.process.Stop(ctx); err != nil {
			return err
		}
	default:
		m.process.Kill()
	}
	if err := sleep(ctx, lasts); err != nil {
		return err
	}
	return m.start(ctx)
}

// starve lets the process run for a fifth of the time.
func (m *member) starve(ctx context.Context, lasts time.Duration) error {
	const stopped, running = 160 * time.Millisecond, 40 * time.Millisecond
	for end := time.Now().Add(lasts); time.Now().Before(end); {
		if err := errors.Join(m.process.Freeze(), sleep(ctx, stopped), m.process.Thaw(), sleep(ctx, running)); err != nil {
			return err
		}
	}
	return nil
}

// slowLink delays or throttles the member's link, whichever process has it.
func (m *member) slowLink(ctx context.Context, k kind, lasts time.Duration) error {
	for _, p := range m.proxies {
		if k == delay {
			p.Delay(20 * time.Millisecond)
			defer p.Delay(0)
		} else {
			p.Throttle(100_000_000 / 8) // 100 Mbit/s
			defer p.Throttle(0)
		}
	}
	return sleep(ctx, lasts)
}

// hitRedis causes a fault, and returns when Redis can be used again. It writes to log if that took a failover.
func (f *fleet) hitRedis(ctx context.Context, k kind, lasts time.Duration, log io.Writer) error {
	if k == cut || k == silence {
		f.setNetwork(nil, k)
		defer f.setNetwork(nil, "")
		return sleep(ctx, lasts)
	}
	undone, err := f.redis.hit(ctx, k, lasts)
	for _, u := range undone {
		_, logErr := fmt.Fprintln(log, "failover", u.process, u.from.UnixMicro(), u.to.UnixMicro())
		err = errors.Join(err, logErr)
	}
	return err
}
