package api

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web/internal/access"
)

func (c *call) ref() jobs.Ref {
	return jobs.Ref{Queue: c.params["queue"], Kind: c.params["kind"], Key: c.params["key"]}
}

func (c *call) noSuchJob() error {
	job := c.ref()
	return problemf(notFound, "the queue %q has no job of kind %q with the key %q: /v1/find tells what became of a key", job.Queue, job.Kind, job.Key)
}

// jobChanged says what has become of a job that was not at the revision given.
func (c *call) jobChanged() error {
	now := "has changed"
	switch info, found, err := c.client.Get(c.ctx, c.ref()); {
	case found:
		now = "has changed, and is " + string(info.State) + " at the revision " + info.Revision
	case err == nil:
		now = "is gone"
	}
	return problemf(changed, "nothing was done: since it was read, the job %s", now)
}

func getJob(c *call) (answer, error) {
	if err := c.locate(); err != nil {
		return nil, err
	}
	info, found, err := c.client.Get(c.ctx, c.ref())
	if err == nil && !found {
		err = c.noSuchJob()
	}
	return ok(view.JobOf(info)), err
}

// cancelJob does not treat a missing job as an error, so that a call can be repeated.
func cancelJob(c *call) (answer, error) {
	var interrupt bool
	if err := c.param("interrupt", input.Bool(&interrupt)); err != nil {
		return nil, err
	}
	if err := c.beginChange(plainBody, nil); err != nil {
		return nil, err
	}
	revision := c.params["revision"]
	opts := append(optionIf(interrupt, jobs.Interrupt()), optionIf(revision != "", jobs.CancelIf(revision))...)
	result, err := c.client.Cancel(c.ctx, c.ref(), opts...)
	if result.Changed {
		return nil, c.jobChanged()
	}
	return ok(struct {
		Found   bool       `json:"found"`
		Running bool       `json:"running"`
		Was     jobs.State `json:"was,omitempty"`
	}{result.Found, result.Running, result.Was}), err
}

func rescheduleJob(c *call) (answer, error) {
	var to view.NewTime
	return c.reschedule(&to, to.Fields())
}

// retryJob reschedules a job to run now.
func retryJob(c *call) (answer, error) {
	now := view.NewTime{Given: true}
	return c.reschedule(&now, input.Fields{"force": input.Bool(&now.Force)})
}

// reschedule reads the body into fields, which fill in to, and then moves the job to that time.
func (c *call) reschedule(to *view.NewTime, fields input.Fields) (answer, error) {
	var revision string
	if err := c.beginChange(plainBody, fields.With(input.Fields{"revision": input.Text(&revision)})); err != nil {
		return nil, err
	}
	opts := append(optionIf(to.Force, jobs.Force()), optionIf(revision != "", jobs.RescheduleIf(revision))...)
	switch {
	case !to.At.IsZero():
		return c.rescheduled(c.client.RescheduleAt(c.ctx, c.ref(), to.At, opts...))
	case to.Given:
		return c.rescheduled(c.client.RescheduleIn(c.ctx, c.ref(), to.In, opts...))
	default:
		return nil, problemf(invalid, `the new time is missing: give "in" or "at", or use /retry to run the job now`)
	}
}

func (c *call) rescheduled(result jobs.RescheduleResult, err error) (answer, error) {
	switch {
	case err != nil:
		return nil, err
	case result.Changed:
		return nil, c.jobChanged()
	case !result.Found:
		return nil, c.noSuchJob()
	case !result.Rescheduled:
		return nil, problemf(conflict, `the job is running: wait for it, or give "force": true to run it again regardless`)
	}
	return ok(struct {
		Was jobs.State `json:"was"`
		Due time.Time  `json:"due"`
	}{result.Was, result.Due.UTC()}), nil
}

func find(c *call) (answer, error) {
	findings, err := c.client.Find(c.ctx, c.params["key"])
	// Return partial findings despite an error, since their gaps say what is missing. But keep the
	// error if nothing was found, or the answer would look like "no such key".
	var hints admin.Hints
	if len(findings.Jobs)+len(findings.History)+len(findings.Crons) > 0 {
		err = nil
	} else if err == nil {
		hints = c.admin.Hints(c.ctx, c.params["key"])
	}
	return ok(admin.Search{Findings: view.FindingsOf(findings), Hints: hints}), err
}

func optionIf[T any](wanted bool, option T) []T {
	if wanted {
		return []T{option}
	}
	return nil
}

// locate looks up the queue of the job in the path, if the path has "-" for the queue.
func (c *call) locate() (err error) {
	if c.anyQueue && c.params["key"] != "" {
		c.params["queue"], err = c.admin.QueueOf(c.ctx, c.params["kind"], c.params["key"])
	}
	return err
}

// beginChange begins a change to one job, or the run of a recurring job: it reads the body and calls applyIdempotencyKey.
func (c *call) beginChange(limit int, into input.Fields) error {
	if err := c.read(limit, into); err != nil {
		return err
	}
	return c.applyIdempotencyKey()
}

// applyIdempotencyKey locates the job. If the request has an Idempotency-Key, it then sets up c so
// that repeats of the request take effect once. The body must have been read.
func (c *call) applyIdempotencyKey() (err error) {
	asked, key := c.params["queue"], c.r.Header.Get("Idempotency-Key")
	if err := c.locate(); err != nil || key == "" {
		return err
	}
	request := sha256.New()
	fmt.Fprintln(request, c.r.Method, c.r.URL.RequestURI())
	request.Write(c.body)
	// The caller's name keeps one token's keys apart from another's.
	name := access.From(c.ctx).Name + "\n" + key
	c.ctx, c.params["queue"], err = c.admin.NameCall(c.ctx, asked, name, fmt.Sprintf("%.8x", request.Sum(nil)), c.params["queue"])
	return err
}
