package pages

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/dueq-go/dueq/jobs"
)

// maxForm bounds a form, whose fields are a time or a tick.
const maxForm = 4 << 10

func (s *site) writable(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		switch {
		case s.cfg.ReadOnly:
			s.refuse(w, r, &refusal{http.StatusForbidden, "This dashboard is read-only."})
		case r.ParseForm() != nil:
			s.refuse(w, r, &refusal{http.StatusBadRequest, "The form is too large, or cannot be read. Go back and send it again."})
		default:
			next(w, r)
		}
	}
}

// action makes a change, then sends the browser on, so that a reload does not repeat it.
func (s *site) action(do func(*http.Request) (next string, err error)) http.HandlerFunc {
	return s.writable(func(w http.ResponseWriter, r *http.Request) {
		next, err := do(r)
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		redirect(w, next)
	})
}

// An address carries only a notice's name, so a link cannot put words on the page.
var notices = map[string]string{
	"paused":      "The queue is paused. Running jobs finish, and no more start.",
	"resumed":     "The queue is resumed.",
	"due":         "The job is due now.",
	"rescheduled": "The job is rescheduled.",
	"cancelled":   "The job is cancelled.",
	"detached":    "The job is cancelled. Its handler had begun, and is not run again.",
	"gone":        "Nothing was changed: the job was gone.",
	"running":     "Nothing was changed: the job is running.",
	"recovered":   "Recovered {jobs}.",
	"retried":     "Retried {jobs}.",
	"deleted":     "Deleted {jobs}.",
}

func notice(query url.Values) string {
	n, _ := strconv.Atoi(query.Get("n"))
	return strings.Replace(notices[query.Get("did")], "{jobs}", count(max(n, 0), "job"), 1)
}

func (s *site) pause(r *http.Request) (string, error) {
	return link("", "did", "paused"), s.c.Pause(r.Context(), refOf(r).Queue)
}

func (s *site) resume(r *http.Request) (string, error) {
	return link("", "did", "resumed"), s.c.Resume(r.Context(), refOf(r).Queue)
}

// run is "run now" for a job that waits, and "retry" for a dead one.
func (s *site) run(r *http.Request) (string, error) {
	result, err := s.c.RescheduleIn(r.Context(), refOf(r), 0)
	return afterReschedule(r, result, "due"), err
}

func (s *site) reschedule(r *http.Request) (string, error) {
	q, err := s.c.Queue(r.Context(), refOf(r).Queue) // for Redis's clock
	if err != nil {
		return "", err
	}
	at, err := parseMoment(r.PostFormValue("when"), q.Now)
	if err != nil {
		return "", &refusal{http.StatusBadRequest, capital(err.Error()) + ". The job is unchanged."}
	}
	// Most likely a local time was typed, and running the job at once would be early.
	if at.Before(q.Now) {
		return "", &refusal{http.StatusBadRequest, instant(at) + " has passed. Give a later time, or run the job now. The job is unchanged."}
	}
	result, err := s.c.RescheduleAt(r.Context(), refOf(r), at)
	return afterReschedule(r, result, "rescheduled"), err
}

func afterReschedule(r *http.Request, result jobs.RescheduleResult, did string) string {
	switch {
	case !result.Found:
		did = "gone"
	case !result.Rescheduled:
		did = "running"
	}
	return jobLink("job", refOf(r), "did", did)
}

func (s *site) cancel(r *http.Request) (string, error) {
	var opts []jobs.CancelOption
	if r.PostFormValue("interrupt") != "" {
		opts = append(opts, jobs.Interrupt())
	}
	result, err := s.c.Cancel(r.Context(), refOf(r), opts...)
	did := "cancelled"
	switch {
	case !result.Found:
		did = "gone"
	case result.Running:
		did = "detached"
	}
	return jobLink("job", refOf(r), "did", did), err
}

func (s *site) recoverStuck(r *http.Request) (string, error) {
	events, err := s.c.Recover(r.Context())
	return link("workers", "did", "recovered", "n", strconv.Itoa(len(events))), err
}
