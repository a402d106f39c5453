package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// An Order is the payload: exactly 100 bytes of JSON, unless the task says otherwise.
type Order struct {
	ID   string `json:"id"`
	Due  int64  `json:"due"` // Unix ms
	Note string `json:"note"`
}

const (
	kindName   = "order.close"
	orderFrame = len(`{"id":"SN00000000000000000","due":1767225600000,"note":""}`)
)

// key returns the task's ith key, of 19 bytes.
func (t *Task) key(i int) string { return fmt.Sprintf("SN%017d", t.FirstKey+i) }

func (t *Task) orders() func(i int) Order {
	note := strings.Repeat("x", max(t.Bytes, 100)-orderFrame)
	return func(i int) Order {
		due := t.DueAt
		if due == 0 {
			due = time.Now().UnixMilli() + t.Delay + rand.Int64N(t.Spread+1)
		}
		return Order{ID: t.key(i), Due: due, Note: note}
	}
}

// A system is a queue's two sides. work returns once ctx has ended.
type system struct {
	schedule func(t *Task) (Result, error)
	work     func(ctx context.Context, t *Task, handled func(Order)) error
}

var goSystems = map[string]system{
	"dueq": {scheduleDueq, WorkDueq}, "asynq": {scheduleAsynq, workAsynq},
	"gocraft": {scheduleGocraft, workGocraft}, "floor": {scheduleFloor, workFloor},
}

// Run is the main of a child process.
func Run(text string) error {
	var t Task
	if err := json.Unmarshal([]byte(text), &t); err != nil {
		return err
	}
	s, ok := goSystems[t.System]
	if !ok {
		return fmt.Errorf("there is no system %q", t.System)
	}
	if t.Profile != "" {
		file, err := os.Create(t.Profile + t.Verb)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Println()
	run := s.schedule
	switch t.Verb {
	case "work":
		run = s.measureWork
	case "cancel":
		run = cancelDueq
	}
	r, err := run(&t)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

// calls makes n calls from the task's callers, at its rate.
func (t *Task) calls(n int, call func(i int) error) (Result, error) {
	var (
		g       errgroup.Group
		next    atomic.Int64
		slowest = make([]time.Duration, t.Parallel)
		start   = time.Now()
	)
	for caller := range t.Parallel {
		g.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if t.Rate > 0 {
					time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / time.Duration(t.Rate))))
				}
				began := time.Since(start)
				if err := call(i); err != nil {
					return err
				}
				slowest[caller] = max(slowest[caller], time.Since(start)-began)
			}
			return nil
		})
	}
	err := g.Wait()
	r := Result{Seconds: time.Since(start).Seconds()}
	for _, d := range slowest {
		r.Slowest = max(r.Slowest, d.Seconds()*1000)
	}
	return r, err
}

const latenessSamples = 5000

func (s system) measureWork(t *Task) (Result, error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var (
		started     atomic.Int64
		first, last atomic.Int64
		lateness    = make([]float64, min(t.Jobs, latenessSamples))
	)
	err := s.work(ctx, t, func(o Order) {
		n, now := int(started.Add(1)), time.Now().UnixMicro()
		if n <= len(lateness) {
			lateness[n-1] = float64(now-o.Due*1000) / 1000
		}
		switch n {
		case 1:
			first.Store(now)
		case t.Jobs:
			last.Store(now)
			stop()
		}
		if t.Sleeper {
			time.Sleep(50*time.Millisecond + rand.N(100*time.Millisecond))
		}
	})
	if n := int(started.Load()); err == nil && n != t.Jobs {
		err = fmt.Errorf("%d jobs ran, not %d", n, t.Jobs)
	}
	return Result{Seconds: float64(last.Load()-first.Load()) / 1e6, Lateness: lateness}, err
}
