package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// eachRename runs a test for a kind that is renamed, one that is moved, and one that is both.
func eachRename(t *testing.T, test func(f *fixture, old, present jobs.Kind[int])) {
	t.Parallel()
	for name, to := range map[string][2]string{"renamed": {"default", "new"}, "moved": {"billing", "old"}, "both": {"billing", "new"}} {
		t.Run(name, func(t *testing.T) {
			test(setup(t), jobs.Define[int](t.Name()+"old"), jobs.Define[int](t.Name()+to[1], jobs.Queue(to[0]), jobs.Formerly("default", t.Name()+"old")))
		})
	}
}

func (f *fixture) saysOfRenames(want string) bool {
	return slices.ContainsFunc(must(f.c.Diagnose(f.ctx)), func(d jobs.Diagnosis) bool { return d.Check == "renames" && strings.HasPrefix(d.Seen, want) })
}

func TestEitherDefinitionReachesAJobUnderEitherName(t *testing.T) {
	eachRename(t, func(f *fixture, old, present jobs.Kind[int]) {
		paid := jobs.DefineSignal[int]("paid")
		for _, pair := range [][2]jobs.Kind[int]{{old, present}, {present, old}} {
			stored, other := pair[0], pair[1]
			must(stored.ScheduleIn(f.ctx, f.c, time.Hour, 1, jobs.Key("7")))
			job, found, err := other.Get(f.ctx, f.c, "7")
			if !found || job.Ref != stored.Ref("7") {
				f.Fatalf("got %+v, %v", job, err)
			}
			receipts := must(other.ScheduleMany(f.ctx, f.c, []jobs.Entry[int]{{Key: "6"}, {Key: "7"}, {Key: "8"}}))
			if receipts[1].Status != jobs.Duplicate || receipts[1].Ref != job.Ref || receipts[2].Status != jobs.Created || receipts[2].Ref != other.Ref("8") {
				f.Errorf("the receipts are %+v", receipts)
			}
			if r := must(other.RescheduleIn(f.ctx, f.c, "7", 2*time.Hour, jobs.RescheduleIf(job.Revision))); !r.Rescheduled {
				f.Errorf("the reschedule gives %+v", r)
			}
			if r := must(other.Cancel(f.ctx, f.c, "7", jobs.CancelIf(job.Revision))); !r.Changed {
				f.Errorf("a cancel at an old revision gives %+v", r)
			}
			if r := must(paid.Send(f.ctx, f.c, other.Ref("7"), 1)); r != jobs.SignalKept || !must(other.RescheduleIn(f.ctx, f.c, "7", 0)).Rescheduled {
				f.Errorf("the signal is %s, or the job was not rescheduled", r)
			}
			if !f.saysOfRenames("jobs or taken keys are left") {
				f.Error("doctor does not say that jobs are left")
			}
			for _, key := range []string{"6", "7", "8"} {
				if !must(other.Cancel(f.ctx, f.c, key)).Found || must(stored.Cancel(f.ctx, f.c, key)).Found {
					f.Errorf("the cancel of %s did not find its one job", key)
				}
			}
		}
		if !f.saysOfRenames("nothing is left") {
			f.Error("doctor does not say that nothing is left")
		}
	})
}

func TestASuccessorTakesThePresentNameAndNoRunChangesItsKey(t *testing.T) {
	eachRename(t, func(f *fixture, old, present jobs.Kind[int]) {
		receipt := must(old.Schedule(f.ctx, f.c, 1, jobs.Key("7"), jobs.Tag("t"), jobs.Header("h", "v")))
		must(old.Schedule(f.ctx, f.c, 0, jobs.Key("event"), jobs.UniqueFor(time.Hour)))
		wantKey := (&jobs.Job[int]{Ref: receipt.Ref, FirstDue: receipt.Due}).IdempotencyKey()
		var r jobs.Registry
		present.Handle(&r, func(ctx context.Context, j *jobs.Job[int]) error {
			_, err := present.Schedule(ctx, f.c, 0, jobs.Key(j.Key))
			switch {
			case j.Key == "event":
				return nil
			case j.IdempotencyKey() != wantKey || !errors.Is(err, jobs.ErrInvalid):
				f.Errorf("the idempotency key is %s, want %s; scheduling its own key gives %v", j.IdempotencyKey(), wantKey, err)
			case j.Attempt == 1:
				return jobs.RetryAfter(0, errors.New("declined"))
			}
			return j.AgainAt(receipt.Due.Add(time.Hour), 2)
		})
		f.work(&r, pool.Config{Queues: []string{present.Queue()}, WithMover: true})
		must(jobs.Await[[]byte](f.ctx, f.c, receipt))
		next, _, err := old.Get(f.ctx, f.c, "7")
		if next.Ref != present.Ref("7") || next.Args != 2 || !next.Due.Equal(receipt.Due.Add(time.Hour)) || next.Headers["h"] != "v" || must(f.c.Tag(f.ctx, "t")).Pending != 1 {
			f.Errorf("the successor is %+v, %v", next, err)
		}
		testredis.Eventually(f, "the key of a done job is taken under the present name too", func() bool {
			return !must(present.Schedule(f.ctx, f.c, 0, jobs.Key("event"))).TakenUntil.IsZero()
		})
	})
}

func TestNoChainOutlivesItsCancel(t *testing.T) {
	eachRename(t, func(f *fixture, old, present jobs.Kind[int]) {
		const chains = 60
		var r jobs.Registry
		running := make(chan string, chains)
		present.Handle(&r, func(_ context.Context, j *jobs.Job[int]) error {
			running <- j.Key
			return j.Again(time.Hour, 0)
		})
		stop := f.work(&r, pool.Config{})
		for i := range chains {
			must(old.Schedule(f.ctx, f.c, 0, jobs.Key(fmt.Sprint(i)), jobs.Tag(fmt.Sprint(i))))
			key := receive(f, running)
			switch i % 4 {
			case 0:
				must(old.Cancel(f.ctx, f.c, key))
			case 1:
				must(f.c.CancelTag(f.ctx, key))
			default:
				must(present.Cancel(f.ctx, f.c, key))
			}
		}
		stop()
		for _, queue := range []string{old.Queue(), present.Queue()} {
			if left := collect(f.c.All(f.ctx, jobs.Filter{Queue: queue})); len(left) > 0 {
				f.Errorf("%d chains go on, such as %+v", len(left), left[0])
			}
		}
	})
}

func TestABadOrClashingFormerlyIsRefusedAndNothingIsStored(t *testing.T) {
	f := setup(t)
	name := func(text string) string { return t.Name() + text }
	first := jobs.Define[int](name("first"), jobs.Formerly("default", name("old")))
	must(first.Cancel(f.ctx, f.c, "7"))
	before := testredis.Keys(t, f.namespace)
	for want, kind := range map[string]jobs.Kind[int]{
		"lacks the queue":   jobs.Define[int](name("a"), jobs.Formerly("", "a")),
		"twice":             jobs.Define[int](name("b"), jobs.Formerly("default", name("b"))),
		"brace":             jobs.Define[int](name("c"), jobs.Formerly("{q}", "c")),
		"over the limit":    jobs.Define[int](name("d"), jobs.Formerly("default", strings.Repeat("d", 201))),
		"is already one of": jobs.Define[int](name("e"), jobs.Queue("other"), jobs.Formerly("default", name("old"))),
	} {
		_, scheduleErr := kind.Schedule(f.ctx, f.c, 0)
		_, cancelErr := kind.Cancel(f.ctx, f.c, "7")
		for _, err := range []error{scheduleErr, cancelErr} {
			if !errors.Is(err, jobs.ErrInvalid) || !errors.Is(err, jobs.ErrNotStored) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want a refusal with %q", err, want)
			}
		}
	}
	if after := testredis.Keys(t, f.namespace); len(after) != len(before) {
		t.Errorf("the keys were %q, and are %q", before, after)
	}

	done := func(context.Context, *jobs.Job[int]) error { return nil }
	for want, kinds := range map[string][]jobs.Kind[int]{
		"two handlers":      {first, jobs.Define[int](name("old"))},
		"is already one of": {jobs.Define[int](name("f"), jobs.Formerly("default", name("old")))},
	} {
		var r jobs.Registry
		for _, kind := range kinds {
			kind.Handle(&r, done)
		}
		if err := pool.Run(f.ctx, f.c, &r, pool.Config{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("the pool ends with %v, want %q", err, want)
		}
	}
	// A second rename, and a rollback, name all that the kind has had.
	must(jobs.Define[int](name("second"), jobs.Formerly("default", name("first")), jobs.Formerly("default", name("old"))).Cancel(f.ctx, f.c, "7"))
	must(jobs.Define[int](name("old"), jobs.Formerly("default", name("first")), jobs.Formerly("default", name("second"))).Cancel(f.ctx, f.c, "7"))
}
