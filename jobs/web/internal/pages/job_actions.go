package pages

import (
	"net/http"
	"strconv"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// run is "run now" for a job that waits, and "retry" for a dead one.
func (s *site) run(r *http.Request, revision string) (string, error) {
	result, err := s.c.RescheduleIn(r.Context(), refOf(r), 0, jobs.RescheduleIf(revision))
	if err != nil {
		return "", err
	}
	return s.afterReschedule(r, result, "due")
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
		return "", &refusal{http.StatusBadRequest, instant(at) + " has passed. Give a later time, or run the job now. The job is unchanged."}
	}
	result, err := s.c.RescheduleAt(r.Context(), refOf(r), at, jobs.RescheduleIf(revision))
	if err != nil {
		return "", err
	}
	return s.afterReschedule(r, result, "rescheduled")
}

func (s *site) afterReschedule(r *http.Request, result jobs.RescheduleResult, did string) (string, error) {
	switch {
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
