package jobstest_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/jobstest"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestHandlersGiveTimes(t *testing.T) {
	t.Parallel()
	var (
		r   jobs.Registry
		ran []time.Duration
	)
	kit, kind := jobstest.New(t, &r, jobstest.Config{}), jobs.Define[int]("k")
	start := kit.Now()
	kind.Handle(&r, func(ctx context.Context, j *jobs.Job[int]) error {
		ran = append(ran, kit.Now().Sub(start))
		switch {
		case j.Args == 0 && len(ran) == 1:
			return jobs.SnoozeUntil(start.Add(time.Hour))
		case j.Args == 0:
			return j.AgainAt(start.Add(3*time.Hour), 1)
		}
		if err := jobs.SleepUntil(ctx, "night", kit.Now().Add(2*time.Hour)); err != nil { // the first time given counts
			return err
		}
		return j.AgainAt(time.Time{}, 2)
	})
	_, err := kind.Schedule(t.Context(), kit.Client, 0)
	testkit.Must(t, err)
	kit.Advance(24 * time.Hour)
	equal(t, ran, []time.Duration{0, time.Hour, 3 * time.Hour, 5 * time.Hour})
	if dead := kit.Jobs(jobs.Dead); len(dead) != 1 || !strings.Contains(dead[0].Error, "zero time") {
		t.Errorf("after a zero time, the dead jobs are %+v", dead)
	}
}

func TestWaitAnyGivesTheFirstSignalAlsoAfterARestore(t *testing.T) {
	t.Parallel()
	var (
		r   jobs.Registry
		got []string
	)
	paid, cancelled, kind := jobs.DefineSignal[int]("paid"), jobs.DefineSignal[int]("cancelled"), jobs.Define[int]("k")
	kind.Handle(&r, func(ctx context.Context, _ *jobs.Job[int]) (err error) {
		var first, second string
		if first, err = jobs.WaitAny(ctx, "day 1", time.Hour, paid, cancelled); err == nil {
			second, err = jobs.WaitAny(ctx, "day 2", time.Hour, paid, cancelled)
		}
		if err != nil {
			return err
		}
		value, _, err := cancelled.Wait(ctx, time.Hour)
		got = append(got, first, second, fmt.Sprint(value))
		return err
	})
	before := jobstest.New(t, &r, jobstest.Config{})
	_, err := kind.Schedule(t.Context(), before.Client, 0, jobs.Key("7"))
	before.Advance(90 * time.Minute)
	equal(t, before.Scheduled()[0].WaitsFor, "paid or cancelled")

	kit := jobstest.New(t, &r, jobstest.Config{Start: before.Now()})
	_, restoreErr := kit.Client.Restore(t.Context(), before.Scheduled(), jobs.RestoreConfig{})
	_, firstErr := cancelled.Send(t.Context(), kit.Client, kind.Ref("7"), 1)
	_, secondErr := paid.Send(t.Context(), kit.Client, kind.Ref("7"), 2) // in the same millisecond
	testkit.Must(t, errors.Join(err, restoreErr, firstErr, secondErr))
	kit.Drain()
	equal(t, got, []string{"", "cancelled", "1"})
}

// A sealer is a codec whose output cannot be joined.
type sealer struct{}

func (sealer) Encode(plain []byte) ([]byte, error) { return fmt.Appendf(nil, "<%s>", plain), nil }
func (sealer) Decode(stored []byte) ([]byte, error) {
	if !bytes.HasPrefix(stored, []byte("<")) || bytes.Count(stored, []byte("<")) != 1 {
		return nil, errors.New("not sealed once")
	}
	return stored[1 : len(stored)-1], nil
}

func TestGatheredItemsSurviveFailureDeathAndRestore(t *testing.T) {
	t.Parallel()
	var (
		r    jobs.Registry
		kit  *jobstest.Kit
		runs [][]int
		keys []string
	)
	kind, cfg := jobs.Define[[]int]("digest"), jobstest.Config{Client: jobs.Config{Codec: sealer{}}}
	add := func(items ...int) jobs.Status {
		receipt, err := kind.Schedule(t.Context(), kit.Client, items, jobs.Key("7"), jobs.Debounce(time.Minute, time.Hour), jobs.Gather())
		if err != nil {
			t.Error(err)
		}
		return receipt.Status
	}
	kind.Handle(&r, func(_ context.Context, j *jobs.Job[[]int]) error {
		runs, keys = append(runs, j.Args), append(keys, j.IdempotencyKey())
		switch len(runs) {
		case 1:
			add(4)
			return errors.New("down")
		case 2:
			return jobs.Permanent(errors.New("still down"))
		}
		return nil
	})
	kit = jobstest.New(t, &r, cfg)
	equal(t, add(1, 2), jobs.Created)
	kit.Advance(50 * time.Second)
	equal(t, add(3), jobs.Gathered)
	kit.Advance(50 * time.Second)
	equal(t, string(kit.Scheduled()[0].Payload), "[1,2,3]")
	kit.Advance(time.Hour)

	dead := kit.Jobs(jobs.Dead)
	cfg.Start = kit.Now()
	kit = jobstest.New(t, &r, cfg)
	_, err := kit.Client.Restore(t.Context(), dead, jobs.RestoreConfig{})
	testkit.Must(t, err)
	add(5)
	kit.Advance(time.Hour)
	equal(t, runs, [][]int{{1, 2, 3}, {1, 2, 3}, {1, 2, 3}, {4, 5}})
	if len(slices.Compact(keys)) != 2 || len(kit.Jobs("")) > 0 {
		t.Errorf("the idempotency keys are %q, and the jobs %+v", keys, kit.Jobs(""))
	}
}

func TestTheLimitsOfGathering(t *testing.T) {
	t.Parallel()
	kit := jobstest.New(t, nil, jobstest.Config{Client: jobs.Config{MaxPayload: 20_000}})
	add := func(key, payload string, opts ...jobs.Option) error {
		_, err := jobs.Define[[]byte]("digest").Schedule(t.Context(), kit.Client, []byte(payload), append(opts, jobs.Key(key))...)
		return err
	}
	debounce, large := jobs.Debounce(time.Hour, 0), `["`+strings.Repeat("x", 6000)+`"]`
	for want, err := range map[string]error{
		"no JSON array": add("a", `{"id":1}`, debounce, jobs.Gather()), `"[1," is no`: add("a", `[1,`, debounce, jobs.Gather()),
		"not debounced": add("a", `[1]`, jobs.Gather()), "deadline": add("a", `[1]`, debounce, jobs.Gather(), jobs.StartWithin(time.Hour)),
	} {
		if !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), want) || len(kit.Jobs("")) > 0 {
			t.Errorf("got %v, want a refusal with %q and no job", err, want)
		}
	}
	call := jobs.Request{Ref: jobs.Ref{Kind: "digest", Key: "many"}, Payload: []byte("[1]"), Settings: jobs.Settings{Gather: true, Debounce: &jobs.DebounceTimes{Quiet: time.Hour}}}
	_, err := kit.Client.Schedule(t.Context(), slices.Repeat([]jobs.Request{call}, 999)...)
	testkit.Must(t, errors.Join(err, add("large", large, debounce, jobs.Gather())))
	equal(t, len(kit.Jobs(jobs.Ready)), 0)
	testkit.Must(t, errors.Join(add("many", "[1]", debounce, jobs.Gather()), add("large", large, debounce, jobs.Gather()), add("large", large, debounce, jobs.Gather())))
	equal(t, len(kit.Jobs(jobs.Ready)), 2)
	call.Key, call.Payload = "large at first", []byte(`["`+strings.Repeat("x", 12_000)+`"]`)
	if receipts, err := kit.Client.Schedule(t.Context(), call); err != nil || receipts[0].Status != jobs.Created || receipts[0].Due.After(kit.Now()) {
		t.Errorf("a first call of over half the limit gives %+v, %v", receipts, err)
	}
	for want, err := range map[string]error{"does not fit": add("large", large, debounce, jobs.Gather()), "would drop": add("large", "[]", debounce)} {
		if !errors.Is(err, jobs.ErrNotStored) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestRetryingJobsAndACapacity(t *testing.T) {
	t.Parallel()
	var r jobs.Registry
	kit, kind, ctx := jobstest.New(t, &r, jobstest.Config{}), jobs.Define[int]("k"), t.Context()
	kind.Handle(&r, func(_ context.Context, j *jobs.Job[int]) error {
		testkit.Must(t, kit.Client.SetCapacity(ctx, "", 1))
		if j.Args == 1 {
			return j.Again(time.Hour, 0)
		}
		return jobs.RetryAfter(time.Hour, errors.New("declined"))
	})
	tagged := []jobs.Option{jobs.Tag("t")}
	_, err := kind.ScheduleMany(ctx, kit.Client, []jobs.Entry[int]{{Key: "a"}, {Key: "b", Options: tagged}, {Key: "c", Args: 1, Options: tagged}, {Key: "d", In: time.Hour}})
	testkit.Must(t, err)
	kit.Drain()
	keys := func(f jobs.Filter) (keys []string) {
		for job, err := range kit.Client.All(ctx, f) {
			testkit.Must(t, err)
			keys = append(keys, job.Key)
		}
		return slices.Sorted(slices.Values(keys))
	}
	equal(t, keys(jobs.Filter{State: jobs.Retrying}), []string{"a", "b"})
	equal(t, keys(jobs.Filter{Tag: "t"}), []string{"b", "c"})
	equal(t, keys(jobs.Filter{Tag: "t", State: jobs.Retrying}), []string{"b"})

	testkit.Must(t, kit.Client.SetCapacity(ctx, "", 5))
	if _, err := kind.ScheduleMany(ctx, kit.Client, []jobs.Entry[int]{{Key: "e"}, {Key: "f"}}); !errors.Is(err, jobs.ErrQueueFull) || !errors.Is(err, jobs.ErrNotStored) {
		t.Errorf("two jobs for one place: got %v", err)
	}
	retried, err := kit.Client.RetryAll(ctx, jobs.Filter{State: jobs.Retrying})
	equal(t, keys(jobs.Filter{State: jobs.Ready}), []string{"a", "b"})
	cancelled, cancelErr := kit.Client.CancelAll(ctx, jobs.Filter{State: jobs.Retrying})
	testkit.Must(t, errors.Join(err, cancelErr))
	equal(t, []int{retried, cancelled}, []int{2, 2})
	equal(t, keys(jobs.Filter{}), []string{"c", "d"})
}
