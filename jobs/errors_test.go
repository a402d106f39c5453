package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func errOf[T any](_ T, err error) error { return err }

func TestBadInputStoresNothing(t *testing.T) {
	f := setup(t)
	with := func(opts ...jobs.Option) error { return errOf(note.ScheduleIn(f.ctx, f.c, 0, "", opts...)) }
	kind := func(name string, opts ...jobs.KindOption) error {
		return errOf(jobs.Define[int](name, opts...).ScheduleIn(f.ctx, f.c, 0, 1))
	}
	good := jobs.Request{Ref: note.Ref("good")}
	for want, err := range map[string]error{
		"key is empty":            with(jobs.Key("")),
		"513 bytes":               with(jobs.Key(strings.Repeat("k", 513))),
		"not UTF-8":               with(jobs.Key("\xff")),
		"headers have":            with(jobs.Header("h", strings.Repeat("v", 8<<10))),
		"attempts is 0":           with(jobs.JobMaxAttempts(0)),
		"kind is empty":           kind(""),
		"201 bytes":               kind(strings.Repeat("k", 201)),
		"control character":       kind("a\tb"),
		"in the wrong place":      kind("k", jobs.Queue("a{b}")),
		"queue name is empty":     kind("k", jobs.Queue("")),
		"timeout is":              kind("k", jobs.Timeout(-1)),
		"backoff goes":            kind("k", jobs.Backoff(time.Hour, time.Second)),
		"as JSON":                 errOf(jobs.Define[float64]("k").ScheduleIn(f.ctx, f.c, 0, math.NaN())),
		"zero time":               errOf(note.ScheduleAt(f.ctx, f.c, time.Time{}, "")),
		"check its unit":          errOf(note.ScheduleAt(f.ctx, f.c, time.Unix(time.Now().UnixMilli(), 0), "")),
		"job 2 of 2: the payload": errOf(f.c.Schedule(f.ctx, good, jobs.Request{Ref: note.Ref("big"), Payload: make([]byte, 1<<20+1)})),
		"a time and a delay":      errOf(f.c.Schedule(f.ctx, jobs.Request{Ref: good.Ref, At: time.Now(), In: 1})),
		"give the job's own":      errOf(note.Cancel(f.ctx, f.c, "")),
		"no state":                errOf(f.c.CancelAll(f.ctx, jobs.Filter{State: "done"})),
		"cannot be retried":       errOf(f.c.RetryAll(f.ctx, jobs.Filter{State: jobs.Ready})),
	} {
		if !errors.Is(err, jobs.ErrInvalid) || !errors.Is(err, jobs.ErrNotStored) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for want, err := range map[string]error{
		"cursor":    errOf(f.c.List(f.ctx, jobs.Filter{}, "nonsense", 0)),
		"negative":  errOf(f.c.List(f.ctx, jobs.Filter{}, "", -1)),
		"namespace": errOf(jobs.Open(f.ctx, testredis.URL(t), jobs.Config{Namespace: "{a}"})),
		"64 MiB":    errOf(jobs.Open(f.ctx, testredis.URL(t), jobs.Config{MaxPayload: 1 << 30})),
	} {
		if !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if keys := testredis.Keys(t, f.namespace); len(keys) > 0 {
		t.Errorf("stored %q", keys)
	}
}

func TestUnreachableRedisIsNotStored(t *testing.T) {
	t.Parallel()
	f := open(t, fmt.Sprint("redis://:hunter2@127.0.0.1:", testredis.FreePort(t)), jobs.Config{Timeout: 100 * time.Millisecond})
	for _, err := range []error{errOf(note.ScheduleIn(f.ctx, f.c, 0, "")), errOf(note.Cancel(f.ctx, f.c, "k")), errOf(note.RescheduleIn(f.ctx, f.c, "k", 0))} {
		if !errors.Is(err, jobs.ErrNotStored) || !strings.Contains(err.Error(), "check that it runs") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
	if f.c.Ping(f.ctx) == nil {
		t.Error("Ping succeeded")
	}
}

func TestARefusalIsNotStoredAndSilenceIsUnknown(t *testing.T) {
	t.Parallel()
	s := testredis.Start(t)
	f := open(t, s.URL(), jobs.Config{Timeout: patience})
	f.fill(jobs.Scheduled, 1)

	s.Do(t, "CONFIG", "SET", "maxmemory", 1)
	if _, err := note.ScheduleIn(f.ctx, f.c, 0, "", jobs.Key("k")); !errors.Is(err, jobs.ErrNotStored) || !strings.Contains(err.Error(), "maxmemory") {
		t.Errorf("on a full Redis: %v", err)
	}
	s.Do(t, "CONFIG", "SET", "maxmemory", 0)
	if j := f.get("k"); j.State != "" {
		t.Errorf("a refused job is %s", j.State)
	}

	s.Freeze()
	ctx, cancel := context.WithTimeout(f.ctx, 500*time.Millisecond)
	defer cancel()
	if r, err := note.ScheduleIn(ctx, f.c, 0, "", jobs.Key("k")); !errors.Is(err, jobs.ErrOutcomeUnknown) || errors.Is(err, jobs.ErrNotStored) || r.Status != "" {
		t.Errorf("on a silent Redis: %+v, %v", r, err)
	}
	s.Thaw()
	must(note.ScheduleIn(f.ctx, f.c, 0, "", jobs.Key("k")))
	if f.count(jobs.Ready) != 1 {
		t.Errorf("after repeating the call: %+v", f.queue())
	}
}
