package pages

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// A bulk is a change to all the dead jobs that a filter selects.
type bulk struct {
	Path, Verb, Did, Effect string
	Final                   bool
	change                  func(*jobs.Client, context.Context, jobs.Filter, string, ...jobs.BulkOption) (jobs.BulkStep, error)
}

var bulks = []bulk{
	{
		Path: "retry-dead", Verb: "Retry", Did: "retried", change: (*jobs.Client).RetrySome,
		Effect: "They become due now, with all their attempts. Jobs that are past their deadline or unreadable stay dead.",
	},
	{
		Path: "delete-dead", Verb: "Delete", Did: "deleted", change: (*jobs.Client).CancelSome,
		Effect: "They and their payloads are removed. This cannot be undone.", Final: true,
	},
}

type bulkPage struct {
	*frame
	Bulk   bulk
	Filter filterForm
	// Amount is the count in words, or "" if there is no job to change.
	Amount string
	Action string
}

// confirm counts the jobs and asks. The form's times are fixed, and end now, so a
// job that dies while the person reads is not changed uncounted.
func (s *site) confirm(b bulk) reader {
	return func(ctx context.Context, r *http.Request, f *frame) (any, error) {
		f.Title, f.Here, f.Live = b.Verb+" dead jobs", string(jobs.Dead), false
		p := bulkPage{frame: f, Bulk: b, Filter: filterOf(r)}
		p.Filter.Queue = refOf(r).Queue
		q := f.queue(p.Filter.Queue)
		if q.Err != nil {
			return nil, q.Err
		}
		filter, err := p.Filter.parse(jobs.Dead, q.Now)
		if err != nil {
			return nil, err
		}
		if end := q.Now.Add(time.Millisecond); filter.To.IsZero() || filter.To.After(end) {
			filter.To = end
		}
		fixed := p.Filter
		fixed.To = filter.To.UTC().Format(time.RFC3339Nano)
		if fixed.From != "" {
			fixed.From = filter.From.UTC().Format(time.RFC3339Nano)
		}
		p.Action = fixed.Link(b.Path)

		all := jobs.BulkStep{Count: q.Dead}
		if p.Filter.Narrows() || !b.Final {
			all, err = b.steps(ctx, s.c, filter, "", s.patience, jobs.DryRun())
		}
		switch {
		case all.Next != "" && p.Filter.Narrows():
			p.Amount = "between " + number(all.Count) + " and " + count(q.Dead, "dead job")
		case all.Next != "":
			p.Amount = "up to " + count(q.Dead, "dead job")
		case all.Count > 0:
			p.Amount = count(all.Count, "dead job")
		}
		return p, err
	}
}

// steps takes one step, and more until the last or until the time is used.
func (b bulk) steps(ctx context.Context, c *jobs.Client, f jobs.Filter, cursor string, within time.Duration, opts ...jobs.BulkOption) (jobs.BulkStep, error) {
	all := jobs.BulkStep{Next: cursor}
	for began := time.Now(); ; {
		step, err := b.change(c, ctx, f, all.Next, opts...)
		all = jobs.BulkStep{Count: all.Count + step.Count, Left: all.Left + step.Left, Next: step.Next}
		if err != nil || all.Next == "" || time.Since(began) >= within {
			return all, err
		}
	}
}

// changeDead makes a part of the change. If more is left, it answers with a form
// for the next part, which the script sends by itself.
func (s *site) changeDead(b bulk) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		form, query := filterOf(r), r.URL.Query()
		filter, err := form.parse(jobs.Dead, time.Now())
		if err == nil && form.To == "" {
			err = &refusal{http.StatusBadRequest, "The change was not confirmed. Start from the page of dead jobs."}
		}
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		within := s.patience
		if !query.Has("cursor") {
			within = 0 // show the progress, and the way to stop, at once
		}
		part, err := b.steps(r.Context(), s.c, filter, query.Get("cursor"), within)
		before, _ := strconv.Atoi(query.Get("n"))
		total := max(before, 0) + part.Count
		leftBefore, _ := strconv.Atoi(query.Get("left"))
		left := max(leftBefore, 0) + part.Left
		if err == nil && part.Next == "" && left > 0 {
			err = &refusal{http.StatusConflict, "Left unchanged: " + count(left, "job") + " that kept changing. Try again."}
		}
		if err == nil && part.Next == "" {
			redirect(w, link(string(jobs.Dead), "queue", form.Queue, "did", b.Did, "n", strconv.Itoa(total)))
			return
		}
		f := s.frame(r)
		f.Title, f.Here = b.Verb+" dead jobs", string(jobs.Dead)
		if err != nil {
			if total > 0 {
				f.Notice = capital(b.Did) + " " + count(total, "job") + " before this."
			}
			fail(w, f, err)
			return
		}
		next := form.Link(b.Path, "cursor", part.Next, "n", strconv.Itoa(total))
		if left > 0 {
			next += "&left=" + strconv.Itoa(left)
		}
		render(w, http.StatusOK, "progress", bulkPage{f, b, form, count(total, "job"), next})
	}
}
