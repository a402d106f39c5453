package selection

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// A change is made in rounds. A round ends after the page that reaches either of these limits.
const (
	maxPagesPerRound = 50
	maxRoundTime     = 2 * time.Second
)

// maxTriesPerJob is how often a job that keeps changing is read, before it is counted in
// Progress.Left.
const maxTriesPerJob = 20

// A Change cancels the selected jobs, or retries them.
type Change struct {
	Retry  bool
	DryRun bool
	// UnchangedSince, unless it is zero, leaves out the jobs that have changed after it.
	UnchangedSince time.Time
	// Cursor is "", or the Next of an earlier Progress.
	Cursor string
	// For is how long to go on. With 0 only one round is done, which looks at about 10,000 jobs.
	For time.Duration
}

// Progress is how far a Change has come.
type Progress struct {
	// Count is how many jobs were changed. It can be 0 before the end.
	Count int
	// Left is how many selected jobs were skipped, because on every try they had changed since they
	// were read. Starting the change again may reach them.
	Left int
	// Next is the cursor with which to go on, or "" at the end.
	Next string
}

// resultsCursor begins the cursor of a cancel that has only results left to delete.
const resultsCursor = "results."

var errBadCursor = record.Invalid("the cursor is not one that an earlier call returned: start again without it")

// Change makes a change, round by round. After an error it still returns the counts, and can be
// repeated with the same cursor.
func (s Jobs) Change(ctx context.Context, c Change) (Progress, error) {
	r := changeRun{Change: c, jobs: s, Progress: Progress{Next: c.Cursor}}
	r.apply = func(targets []store.Target) ([]store.State, error) { return s.Queue.Cancel(ctx, targets) }
	if c.Retry {
		r.jobs.State = cmp.Or(s.State, store.Dead)
		if !slices.Contains([]store.State{store.Dead, store.Retrying, store.Scheduled}, r.jobs.State) {
			return Progress{}, record.Invalid("%s jobs cannot be retried: choose dead, retrying or scheduled ones", s.State)
		}
		if s == (Jobs{Queue: s.Queue, State: store.Scheduled}) {
			return Progress{}, record.Invalid("that would run every scheduled job of the queue now, also those that are due next year: " +
				"choose the retrying ones, or add a filter, such as the kind * if you mean all")
		}
		r.apply = func(targets []store.Target) ([]store.State, error) { return s.Queue.MakeDue(ctx, targets) }
	}
	for start := time.Now(); ; {
		var err error
		if !strings.HasPrefix(r.Next, resultsCursor) {
			err = r.changeRound(ctx)
		}
		if at, ok := strings.CutPrefix(r.Next, resultsCursor); ok && err == nil {
			err = r.purgeResults(ctx, at)
		}
		if err != nil || r.Next == "" || time.Since(start) >= c.For {
			r.noteActivity(ctx)
			return r.Progress, err
		}
	}
}

func (r *changeRun) noteActivity(ctx context.Context) {
	did := "cancelled "
	if r.Retry {
		did = "retried "
	}
	if r.Count > 0 && !r.DryRun {
		r.jobs.Queue.NoteActivity(ctx, did+textfmt.Count(r.Count, "job")+r.jobs.describe())
	}
}

// A changeRun is a Change under way.
type changeRun struct {
	Change
	Progress
	jobs  Jobs
	began time.Time // when the first round began, on Redis's clock
	// beganOnHost is the same instant on this host's clock.
	beganOnHost time.Time
	// apply returns the state that each job was in, or "" if it was no longer as it had been read.
	apply func([]store.Target) ([]store.State, error)
}

func (r *changeRun) changeRound(ctx context.Context) error {
	at, err := r.readCursor(ctx)
	if err != nil {
		return err
	}
	// A scheduled job can be moved to a due time that a listing by time has already passed. A
	// scan's order does not depend on due times.
	scan := r.jobs.needsScan() || r.jobs.State == store.Scheduled && r.jobs.Tag == ""
	for pages, start := 0, time.Now(); pages < maxPagesPerRound && time.Since(start) < maxRoundTime; pages++ {
		page, next, _, err := r.jobs.read(ctx, at, scan)
		if err == nil {
			err = r.changePage(ctx, page)
		}
		if err != nil {
			return err
		}
		if next == nil {
			r.Next = resultsCursor + "0.0"
			return nil
		}
		at = *next
	}
	r.Next = fmt.Sprintf("%d.%s", r.began.UnixMilli(), at)
	return nil
}

// readCursor sets when the change began, and returns where to go on.
func (r *changeRun) readCursor(ctx context.Context) (at store.Cursor, err error) {
	stats, err := r.jobs.Queue.Stats(ctx)
	r.began, r.beganOnHost = stats.Now, time.Now()
	if r.Next == "" || err != nil {
		return at, err
	}
	number, place, _ := strings.Cut(r.Next, ".")
	ms, numberErr := strconv.ParseInt(number, 10, 64)
	if at, err = store.ParseCursor(place); err != nil || numberErr != nil || place == "" {
		return at, errBadCursor
	}
	r.began = time.UnixMilli(ms)
	r.beganOnHost = r.beganOnHost.Add(r.began.Sub(stats.Now))
	return at, nil
}

// changePage changes and counts a page of selected jobs. A script refuses a job that has
// changed since it was read, so that job is read again, and tried again if it still matches.
func (r *changeRun) changePage(ctx context.Context, page []store.Listed) error {
	var targets []store.Target
	for i := range page {
		targets = r.appendTarget(targets, &page[i].Stored)
	}
	if r.DryRun {
		r.Count += len(targets)
		return nil
	}
	for try := 0; try < maxTriesPerJob && len(targets) > 0; try++ {
		was, err := r.apply(targets)
		var missed []record.ID // the jobs that were no longer as they had been read
		for i, state := range was {
			if state == "" {
				missed = append(missed, targets[i].ID)
			} else if state != store.LeftUnreadable {
				r.Count++
			}
		}
		if err != nil {
			return err
		}
		again, err := r.jobs.Queue.Describe(ctx, missed...)
		if err != nil {
			return err
		}
		targets = nil
		for _, j := range slices.DeleteFunc(again, func(j store.Stored) bool { return !r.jobs.matches(&j) }) {
			targets = r.appendTarget(targets, &j)
		}
	}
	r.Left += len(targets)
	return nil
}

// appendTarget adds a selected job to targets, unless the change is to leave it alone.
func (r *changeRun) appendTarget(targets []store.Target, j *store.Stored) []store.Target {
	s := r.jobs
	switch {
	case !r.UnchangedSince.IsZero() && j.Stamped().After(r.UnchangedSince), r.Retry && !r.canRetry(j):
		return targets
	case r.UnchangedSince.IsZero() && s == Jobs{Queue: s.Queue, Kind: s.Kind, KeyPrefix: s.KeyPrefix}:
		// Nothing that the filter looks at can change, so the job need not be as it was read.
		return append(targets, store.Target{ID: j.ID})
	default:
		return append(targets, j.Target())
	}
}

// canRetry leaves out a job that has expired or is unreadable. It also leaves out a job that has
// failed or died since the change began, so that no job is retried twice.
func (r *changeRun) canRetry(j *store.Stored) bool {
	if r.jobs.State == store.Retrying && (j.State == store.Ready || j.Stamped().After(r.beganOnHost)) {
		return false
	}
	expired := j.Cause == record.Expired || !j.StartBy.IsZero() && !j.StartBy.After(r.began)
	return !expired && j.Cause != record.Unreadable && !j.Since.After(r.began)
}

// purgeResults deletes stored results, as the last phase of cancelling all of a queue's jobs. A
// change that may spare some jobs leaves the results.
func (r *changeRun) purgeResults(ctx context.Context, cursor string) (err error) {
	var part, position uint64
	parts := r.jobs.Queue.Parts()
	if _, err := fmt.Sscanf(cursor, "%d.%d", &part, &position); err != nil {
		return errBadCursor
	}
	if r.jobs != (Jobs{Queue: r.jobs.Queue}) || r.DryRun || !r.UnchangedSince.IsZero() {
		parts = nil
	}
	at := strconv.FormatUint(position, 10)
	for start := time.Now(); part < uint64(len(parts)) && err == nil && time.Since(start) < maxRoundTime; {
		if at, err = parts[part].PurgeSomeResults(ctx, at); at == "" {
			part, at = part+1, "0"
		}
	}
	r.Next = ""
	if part < uint64(len(parts)) {
		r.Next = fmt.Sprintf("%s%d.%s", resultsCursor, part, at)
	}
	return err
}
