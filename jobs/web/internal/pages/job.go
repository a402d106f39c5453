package pages

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

func refOf(r *http.Request) jobs.Ref {
	q := r.URL.Query()
	return jobs.Ref{Queue: cmp.Or(q.Get("queue"), jobs.DefaultQueue), Kind: q.Get("kind"), Key: q.Get("key")}
}

type jobPage struct {
	*frame
	Ref jobs.Ref
	// Job is nil once the job is gone.
	Job *jobs.FoundJob
	// Last is the job's latest outcome that was not ignored, or nil.
	Last        *timelineRow
	Timeline    []timelineRow
	Done, Total int64 // its progress
	// HistoryUnknown says that the history could not be read.
	HistoryUnknown bool
}

// Ended returns the outcome that ended the job, or nil if its last outcome did not end it.
func (p jobPage) Ended() *timelineRow {
	if p.Last != nil && (p.Last.Event.Type == jobs.EventDone || p.Last.Event.Type == jobs.EventCancelled) {
		return p.Last
	}
	return nil
}

// job shows a job or, once it is gone, what became of it.
func (s *site) job(ctx context.Context, r *http.Request, f *frame) (any, error) {
	p := jobPage{frame: f, Ref: refOf(r)}
	f.Title = p.Ref.Key
	found, err := s.admin.FindJob(ctx, p.Ref)
	if err != nil && len(found.Jobs) == 0 {
		// Perhaps only the history cannot be read, so ask for the job alone.
		info, exists, err := s.c.Get(ctx, p.Ref)
		if err != nil {
			return nil, err
		} else if exists {
			found.Jobs = []jobs.FoundJob{{Info: info}}
		}
	}
	p.HistoryUnknown = err != nil
	f.alertOfGaps(found.Gaps)
	rows := eventRows(f, found.History)
	if i := slices.IndexFunc(rows, func(row timelineRow) bool { return !row.Event.Ignored }); i >= 0 {
		p.Last = new(rows[i])
	}
	if len(found.Jobs) > 0 {
		p.Job = &found.Jobs[0]
		f.NavEntry = string(p.Job.State)
		p.Done, p.Total = p.Job.Progress()
		rows = append(savedRows(f, &p.Job.Info), rows...)
	}
	p.Timeline = append(s.resultRows(ctx, f, p.Ref), rows...)
	slices.SortStableFunc(p.Timeline, func(a, b timelineRow) int { return b.At.Compare(a.At) })
	return p, nil
}

// run is "run now" for a job that waits, and "retry" for a dead job.
func (s *site) run(r *http.Request, revision string) (string, error) {
	result, err := s.c.RescheduleIn(r.Context(), refOf(r), 0, jobs.RescheduleIf(revision))
	return s.afterReschedule(r, "due", result, err)
}

func (s *site) reschedule(r *http.Request, revision string) (string, error) {
	q, err := s.admin.Queue(r.Context(), refOf(r).Queue) // for Redis's clock
	if err != nil {
		return "", err
	}
	at, err := parseMoment(r, r.PostFormValue("when"), q.Now, textfmt.Ahead)
	if err != nil {
		return "", err
	}
	// Most likely another zone or day was meant, and running the job at once would be early.
	if at.Before(q.Now) {
		return "", &requestError{http.StatusBadRequest, instant(at) + " has passed. Give a later time, or run the job now. The job is unchanged."}
	}
	result, err := s.c.RescheduleAt(r.Context(), refOf(r), at, jobs.RescheduleIf(revision))
	return s.afterReschedule(r, "rescheduled", result, err)
}

func (s *site) afterReschedule(r *http.Request, did string, result jobs.RescheduleResult, err error) (string, error) {
	switch {
	case err != nil:
		return "", err
	case result.Changed:
		return s.afterJobChanged(r)
	case !result.Rescheduled:
		return jobLink("job", refOf(r), "did", "running"), nil
	default:
		return jobLink("job", refOf(r), "did", did, "at", strconv.FormatInt(result.Due.Unix(), 10)), nil
	}
}

func (s *site) cancel(r *http.Request, revision string) (string, error) {
	result, err := s.c.Cancel(r.Context(), refOf(r), append(interruptIfTicked(r), jobs.CancelIf(revision))...)
	did := "cancelled"
	switch {
	case result.Changed:
		return s.afterJobChanged(r)
	case result.Running:
		did = "detached"
	case result.Was == jobs.Dead:
		did = "deleted"
	}
	return jobLink("job", refOf(r), "did", did), err
}

func interruptIfTicked(r *http.Request) []jobs.CancelOption {
	if r.PostFormValue("interrupt") == "" {
		return nil
	}
	return []jobs.CancelOption{jobs.Interrupt()}
}

func (s *site) afterJobChanged(r *http.Request) (string, error) {
	job, found, err := s.c.Get(r.Context(), refOf(r))
	if !found {
		return jobLink("job", refOf(r), "did", "job-gone"), err
	}
	return jobLink("job", refOf(r), "did", "job-changed", "state", string(job.State)), nil
}
