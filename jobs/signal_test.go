package jobs_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

var proceed = jobs.DefineSignal[string]("proceed")

// waitForSignals runs notes whose argument is how long they wait. The result is the signal, or "timeout".
func (f *fixture) waitForSignals() {
	var r jobs.Registry
	note.Handle(&r, func(ctx context.Context, j *jobs.Job[string]) error {
		value, came, err := proceed.Wait(ctx, must(time.ParseDuration(j.Args)))
		if err != nil {
			return err
		} else if !came {
			value = "timeout"
		}
		// The signal of a race must find the job alive, so that it is either kept or too late.
		if _, _, err := jobs.DefineSignal[string]("end").Wait(ctx, time.Hour); err != nil {
			return err
		}
		return jobs.SetResult(ctx, value)
	})
	f.work(&r, pool.Config{WithMover: true})
}

func (f *fixture) send(signal jobs.Signal[string], key, value string) jobs.SignalResult {
	return must(signal.Send(f.ctx, f.c, note.Ref(key), value))
}

func (f *fixture) endsWith(receipt jobs.Receipt, want string) {
	f.send(jobs.DefineSignal[string]("end"), receipt.Key, "")
	f.wantResult(receipt, want, nil)
}

// race plays something for 200 keys, a few at a time.
func race(play func(key string)) {
	var players sync.WaitGroup
	for player := range 4 {
		players.Go(func() {
			for i := range 50 {
				play(keyOf(player*50 + i))
			}
		})
	}
	players.Wait()
}

func dawdle(most time.Duration) { time.Sleep(rand.N(most)) }

func TestASignalRacesTheParkingAndTheTimeout(t *testing.T) {
	f := setup(t)
	f.waitForSignals()
	race(func(key string) {
		receipt := must(note.Schedule(f.ctx, f.c, []string{"1h", "2ms"}[rand.N(2)], jobs.Key(key)))
		dawdle(8 * time.Millisecond)
		switch result := f.send(proceed, key, key); result {
		case jobs.SignalKept:
			f.endsWith(receipt, key)
		case jobs.SignalTooLate:
			f.endsWith(receipt, "timeout")
		default:
			t.Errorf("the signal is %s", result)
		}
	})
}

func TestASignalNeverReachesTheKeysNextJob(t *testing.T) {
	f := setup(t)
	f.waitForSignals()
	race(func(key string) {
		must(note.Schedule(f.ctx, f.c, "1h", jobs.Key(key)))
		dawdle(2 * time.Millisecond)
		if result := f.send(proceed, key, "for the first"); result != jobs.SignalKept {
			t.Errorf("the signal is %s", result)
		}
		if rand.N(2) == 0 {
			must(note.Cancel(f.ctx, f.c, key))
		}
		f.endsWith(must(note.Schedule(f.ctx, f.c, "1ms", jobs.Key(key), jobs.Replace())), "timeout")
	})
}

func TestASignalBesideAReplaceGoesToOneOfTheTwo(t *testing.T) {
	f := setup(t)
	f.waitForSignals()
	race(func(key string) {
		must(note.Schedule(f.ctx, f.c, "1h", jobs.Key(key)))
		var racing sync.WaitGroup
		racing.Go(func() { f.send(proceed, key, "racing") })
		receipt := must(note.Schedule(f.ctx, f.c, "1h", jobs.Key(key), jobs.Replace()))
		racing.Wait()
		f.endsWith(receipt, map[jobs.SignalResult]string{jobs.SignalKept: "later", jobs.SignalDuplicate: "racing"}[f.send(proceed, key, "later")])
	})
}

func TestAHandlerLearnsWhyItsContextEnded(t *testing.T) {
	f := setup(t)
	var r jobs.Registry
	started, causes := make(chan struct{}, 1), make(chan error, 1)
	handle := func(ctx context.Context, _ *jobs.Job[string]) error {
		jobs.Progress(ctx, 3, 7)
		started <- struct{}{}
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return nil
	}
	brief := jobs.Define[string]("brief", jobs.Timeout(time.Millisecond))
	note.Handle(&r, handle)
	brief.Handle(&r, handle)
	stop := f.work(&r, pool.Config{DrainTimeout: time.Millisecond, Lease: 2 * time.Second})
	for _, test := range []struct {
		kind jobs.Kind[string]
		end  func()
		want error
	}{
		{brief, func() {}, context.DeadlineExceeded},
		{note, func() {
			testredis.Eventually(t, "the progress shows", func() bool { done, total := f.get("k").Progress(); return done == 3 && total == 7 })
			must(note.Cancel(f.ctx, f.c, "k", jobs.Interrupt()))
		}, jobs.ErrInterrupted},
		{note, stop, jobs.ErrStopped},
	} {
		must(test.kind.Schedule(f.ctx, f.c, "", jobs.Key("k")))
		receive(f, started)
		test.end()
		if got := receive(f, causes); !errors.Is(got, test.want) {
			t.Errorf("the cause is %v, want %v", got, test.want)
		}
	}
}
