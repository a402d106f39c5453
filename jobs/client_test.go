package jobs_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/sirupsen/logrus"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestCloseBesideCalls(t *testing.T) {
	t.Parallel()
	for range 30 {
		f := open(t, testredis.URL(t), jobs.Config{Timeout: patience})
		var callers, begun sync.WaitGroup
		for range 16 {
			begun.Add(1)
			callers.Go(func() {
				_, err := note.Schedule(f.ctx, f.c, "")
				for begun.Done(); err == nil; {
					_, err = note.Schedule(f.ctx, f.c, "")
				}
				if !errors.Is(err, conn.ErrClosed) {
					t.Errorf("got %v, want that the client is closed", err)
				}
			})
		}
		begun.Wait()
		if err := f.c.Close(); err != nil {
			t.Error(err)
		}
		callers.Wait()
	}
}

func TestAClientKeepsNothingOfAQueueThatItOnlyAsksAbout(t *testing.T) {
	f := setup(t)
	ref := jobs.Ref{Queue: "absent", Kind: "k", Key: "1"}
	_, _, err := f.c.Get(f.ctx, ref)
	must(admin.New(f.c).Queue(f.ctx, ref.Queue))
	must(f.c.Cancel(f.ctx, ref))
	kept := weak.Make(hidden.Open(f.c).Store.Queue(ref.Queue))
	runtime.GC()
	if kept.Value() != nil || err != nil || len(must(admin.New(f.c).Queues(f.ctx))) > 0 {
		t.Errorf("the queue is kept, or %v", err)
	}
}

func TestAQueueIsListedAgainAfterItsNamespaceWasDeleted(t *testing.T) {
	f := setup(t)
	for range 2 {
		must(note.Schedule(f.ctx, f.c, ""))
		if queues := must(admin.New(f.c).Queues(f.ctx)); len(queues) != 1 || queues[0].Ready != 1 {
			t.Errorf("the queues are %+v", queues)
		}
		must(0, admin.New(f.c).DeleteNamespace(f.ctx))
	}
}

func TestKeysStayTakenWhenTheirQueueIsRemoved(t *testing.T) {
	f := setup(t)
	must(note.Schedule(f.ctx, f.c, "", jobs.Key("1"), jobs.UniqueFor(time.Hour)))
	f.drain(1)
	if first, second := must(f.c.RemoveQueue(f.ctx, "")), must(f.c.RemoveQueue(f.ctx, "")); !first || second || len(must(admin.New(f.c).Queues(f.ctx))) > 0 {
		t.Errorf("found %t, and then %t", first, second)
	}
	if receipt := must(note.Schedule(f.ctx, f.c, "", jobs.Key("1"))); receipt.Status != jobs.Duplicate {
		t.Errorf("got %+v, want a duplicate", receipt)
	}
}

func TestADebouncedCallGivesAReadyJobANewRevision(t *testing.T) {
	f := setup(t)
	must(note.Schedule(f.ctx, f.c, "old", jobs.Key("1"), jobs.Debounce(0, 0)))
	stale := f.get("1").Revision
	must(note.Schedule(f.ctx, f.c, "new", jobs.Key("1"), jobs.Debounce(0, 0)))
	if result := must(note.Cancel(f.ctx, f.c, "1", jobs.CancelIf(stale))); !result.Changed {
		t.Errorf("the stale revision gave %+v", result)
	}
	if result := must(note.Cancel(f.ctx, f.c, "1", jobs.CancelIf(f.get("1").Revision))); !result.Found {
		t.Errorf("the new revision gave %+v", result)
	}
}

func TestAPoolThatEndsByItsDeadlineLogsNoErrorAndSumsUpItsDeadJobs(t *testing.T) {
	t.Parallel()
	log, logged := test.NewNullLogger()
	c := must(jobs.Open(t.Context(), testredis.URL(t), jobs.Config{Namespace: testredis.Namespace(t), Logger: log, Timeout: patience}))
	defer c.Close()
	const n = 1000
	expired := jobs.Entry[string]{At: time.UnixMilli(1), Options: []jobs.Option{jobs.StartWithin(time.Millisecond)}}
	must(note.ScheduleMany(t.Context(), c, slices.Repeat([]jobs.Entry[string]{expired}, n)))
	var r jobs.Registry
	note.Handle(&r, func(context.Context, *jobs.Job[string]) error { return nil })
	runs := 0
	for ; runs == 0 || must(admin.New(c).Queue(t.Context(), "")).Dead < n; runs++ {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		must(0, pool.Run(ctx, c, &r, pool.Config{WithMover: true}))
		cancel()
	}
	lines, dead := 0, 0
	for _, e := range logged.AllEntries() {
		if more, _ := e.Data["more"].(int); strings.Contains(e.Message, "is dead") {
			lines, dead = lines+1, dead+max(more, 1)
		} else if e.Level <= logrus.ErrorLevel {
			t.Errorf("logged %s: %v", e.Message, e.Data)
		}
	}
	if lines > 11*runs || dead != n {
		t.Errorf("%d lines tell of %d dead jobs", lines, dead)
	}
}
