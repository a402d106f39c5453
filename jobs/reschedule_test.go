package jobs_test

import (
	"errors"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

func TestRescheduleAt(t *testing.T) {
	f := setup(t)
	f.fill(jobs.Ready, 1)
	key, due := keyOf(0), time.Now().Add(time.Hour).Truncate(time.Millisecond)
	got := must(note.RescheduleAt(f.ctx, f.c, key, due.Add(-time.Microsecond)))
	if !got.Rescheduled || got.Was != jobs.Ready || !got.Due.Equal(due) {
		t.Errorf("got %+v, want it due at %s", got, due)
	}
	if _, err := note.RescheduleAt(f.ctx, f.c, key, time.Time{}); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("for the zero time: %v", err)
	}
	if j := f.get(key); j.State != jobs.Scheduled || !j.Due.Equal(due) || j.Args != "old" {
		t.Errorf("stored: %+v", j)
	}
}
