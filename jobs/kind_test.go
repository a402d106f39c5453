package jobs_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

func TestArgumentsThatJSONWouldDropAreRefused(t *testing.T) {
	t.Parallel()
	c, closeAll := connect()
	defer closeAll()
	type private struct{ id string }
	_, byValue := jobs.Define[private]("k").Schedule(t.Context(), c, private{"1"})
	_, byPointer := jobs.Define[*private]("k").Schedule(t.Context(), c, &private{"1"})
	for _, err := range []error{byValue, byPointer} {
		if !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), "no exported field") {
			t.Errorf("got %v", err)
		}
	}
	_, empty := jobs.Define[struct{}]("k").Schedule(t.Context(), c, struct{}{})
	_, marshals := jobs.Define[time.Time]("k").Schedule(t.Context(), c, time.Now())
	if err := errors.Join(empty, marshals); err != nil {
		t.Error(err)
	}
}

func TestIdempotencyKey(t *testing.T) {
	t.Parallel()
	first := jobs.Job[int]{Ref: jobs.Ref{Queue: "q", Kind: "a", Key: "1"}, FirstDue: time.UnixMilli(5)}
	retry, otherKind, later := first, first, first
	retry.Attempt, retry.Due, otherKind.Kind, later.FirstDue = 2, time.Now(), "b", time.UnixMilli(6)
	// A job that is retried after an upgrade must keep its key, so the value is fixed.
	const want = "3298ec9f38d2c97952f269c52f6f0d75"
	if first.IdempotencyKey() != want || retry.IdempotencyKey() != want || otherKind.IdempotencyKey() == want || later.IdempotencyKey() == want {
		t.Errorf("got %s, %s, %s and %s", first.IdempotencyKey(), retry.IdempotencyKey(), otherKind.IdempotencyKey(), later.IdempotencyKey())
	}
}

func TestOutcomeOf(t *testing.T) {
	t.Parallel()
	busy := errors.New("busy")
	for err, want := range map[error]jobs.EventType{
		nil: jobs.EventDone, busy: jobs.EventFailed, jobs.Permanent(busy): jobs.EventFailed, jobs.RetryAfter(0, busy): jobs.EventFailed,
		fmt.Errorf("wrapped: %w", jobs.Snooze(0)): jobs.EventSnoozed, new(jobs.Job[int]).Again(0, 1): jobs.EventAgain,
	} {
		if got := jobs.OutcomeOf(err); got != want {
			t.Errorf("%v: got %s, want %s", err, got, want)
		}
	}
}
