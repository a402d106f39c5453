package languages

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// This file is the Go side of the scenarios. testdata has the same in PHP and Python.

// beGoWorker is the variable that makes the test binary a worker, which can be killed.
const beGoWorker = "BE_GO_WORKER"

// args has the arguments of all kinds.
type args struct {
	ID     int64          `json:"id,omitempty"`
	Text   string         `json:"text,omitempty"`
	List   []int          `json:"list,omitzero"`
	Object map[string]int `json:"object,omitzero"`
	// Then is an outcome, or the step after which the first run hangs.
	Then string `json:"then,omitempty"`
}

type job = jobs.Job[args]

var (
	orders  = jobs.Queue("orders")
	shipped = jobs.DefineSignal[args]("shipped")
)

func note(key, word string) {
	if f, err := os.OpenFile("log", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(f, key, word)
		f.Close()
	}
}

// isFirst returns true once for a name, whichever process asks.
func isFirst(name string) bool { return os.Mkdir(name, 0o700) == nil }

func runGoWorker() error {
	ctx := context.Background()
	c, err := jobs.Open(ctx, os.Getenv("DUEQ_REDIS"), jobs.Config{Namespace: os.Getenv("DUEQ_NAMESPACE")})
	if err != nil {
		return err
	}
	var r jobs.Registry
	for kind, handle := range map[string]func(context.Context, *job) error{"values": values, "outcome": outcome, "steps": steps, "parcel": parcel} {
		jobs.Define[args](kind, orders).Handle(&r, handle)
	}
	return pool.Run(ctx, c, &r, pool.Config{WithMover: true, Lease: 3 * time.Second})
}

func values(ctx context.Context, j *job) error {
	saved, err := jobs.Step(ctx, "keep", func(context.Context) (args, error) { return j.Args, nil })
	if err != nil {
		return err
	}
	return jobs.SetResult(ctx, args{ID: saved.ID + 1, Text: saved.Text + j.Key, List: saved.List, Object: map[string]int{}})
}

func outcome(ctx context.Context, j *job) error {
	note(j.Key, fmt.Sprint(j.Attempt))
	switch then := j.Args.Then; {
	case then == "dead":
		return jobs.Permanent(errors.New("no such order"))
	case then == "nan":
		return jobs.SetResult(ctx, math.NaN())
	case then == "throw":
		return errors.New("银行 is away")
	case !isFirst(j.Key):
		return jobs.SetResult(ctx, j.Args)
	case then == "retry":
		return jobs.RetryAfter(0, errors.New("not yet"))
	case then == "snooze":
		return jobs.Snooze(10 * time.Millisecond)
	case then == "checkpoint":
		return errors.Join(j.Checkpoint(ctx, args{ID: 7}), jobs.Snooze(0))
	default:
		return j.Again(0, args{ID: 8})
	}
}

func steps(ctx context.Context, j *job) error {
	var all []string
	for _, name := range []string{"reserve", "charge", "ship"} {
		value, err := jobs.Step(ctx, name, func(context.Context) (string, error) { note(j.Key, name); return name + "d", nil })
		if err != nil {
			return err
		}
		if all = append(all, value); name == j.Args.Then && isFirst(j.Key) {
			note(j.Key, "hangs")
			time.Sleep(time.Hour)
		}
	}
	return jobs.SetResult(ctx, all)
}

func parcel(ctx context.Context, j *job) error {
	if err := jobs.Sleep(ctx, "pack", 20*time.Millisecond); err != nil {
		return err
	}
	timeout := time.Duration(j.Args.ID) * time.Second
	first, err := jobs.WaitAny(ctx, "news", timeout, jobs.DefineSignal[args]("lost"), shipped)
	if err != nil {
		return err
	}
	value, came, err := shipped.Wait(ctx, timeout)
	if err != nil {
		return err
	} else if !came {
		return jobs.SetResult(ctx, []string{"refund"})
	}
	return jobs.SetResult(ctx, []string{first, value.Text})
}

func (s *shop) callsInGo() string {
	const id = "9007199254740993"
	var (
		lines []string
		kind  = jobs.Define[args]("order.close", orders)
	)
	say := func(v any, err error) {
		s.must(err)
		lines = append(lines, fmt.Sprint(v))
	}
	schedule := func(key string, opts ...jobs.Option) {
		r, err := kind.ScheduleIn(s.ctx, s.client, time.Hour, args{ID: 9007199254740993, Text: "订单"}, append(opts, jobs.Key(key))...)
		if errors.Is(err, jobs.ErrInvalid) {
			r.Status, err = "invalid", nil
		}
		say(r.Status, err)
	}
	schedule(id)
	schedule(id)
	schedule(id, jobs.Replace())
	stored, _, err := kind.Get(s.ctx, s.client, id)
	text, _ := json.Marshal(stored.Args)
	say(string(text), err)
	for _, key := range []string{id, id, "none"} {
		say(shipped.Send(s.ctx, s.client, kind.Ref(key), args{}))
	}
	for _, key := range []string{id, "none"} {
		r, err := kind.RescheduleIn(s.ctx, s.client, key, 2*time.Hour)
		say(r.Found, err)
	}
	schedule("订单/../1 ?#&+%41")
	for _, key := range []string{id, id, "订单/../1 ?#&+%41"} {
		r, err := kind.Cancel(s.ctx, s.client, key)
		say(r.Found, err)
	}
	schedule("")
	return strings.Join(lines, " ")
}
