package pages

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/selection"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// A bulkChange is a change to all the jobs of a state that a filter selects.
type bulkChange struct {
	State jobs.State
	// verb and Did are such as "retry" and "retried". Effect explains the change to the user.
	verb, Did, Effect string
	IsIrreversible    bool
}

const deleteEffect = "They and their payloads are removed. This cannot be undone."

var bulkChanges = []bulkChange{
	{
		State: jobs.Dead, verb: "retry", Did: "retried",
		Effect: "They become due now, with all their attempts. Jobs that are past their deadline or unreadable stay dead.",
	},
	{State: jobs.Dead, verb: "delete", Did: "deleted", Effect: deleteEffect, IsIrreversible: true},
	{
		State: jobs.Retrying, verb: "retry", Did: "retried",
		Effect: "They become due now, and do not wait for their next attempt's time.",
	},
	{State: jobs.Retrying, verb: "delete", Did: "deleted", Effect: deleteEffect, IsIrreversible: true},
}

// Path is the path of the change's confirmation page.
func (b bulkChange) Path() string { return b.verb + "-" + string(b.State) }

// Verb is the word on its button.
func (b bulkChange) Verb() string { return capital(b.verb) }

// Noun names one of its jobs.
func (b bulkChange) Noun() string { return string(b.State) + " job" }

var errNotConfirmed = &requestError{http.StatusBadRequest, "The change was not confirmed. Start from the page of dead or retrying jobs."}

type bulkPage struct {
	*frame
	Bulk   bulkChange
	Filter filterForm
	// Example is one of the selected jobs, if the filter names an error by its id.
	Example *jobs.Info
	// Amount is the count in words, or "" if there is no job to change.
	Amount       string
	Action, Stop string
}

// asOf limits a change to the jobs that have not changed since it was asked for. So a job that
// fails while the user reads the confirmation, and was not counted there, is left alone.
func (b bulkChange) asOf(filter jobs.Filter, asked time.Time) (jobs.Filter, selection.Change) {
	change := selection.Change{Retry: b.verb == "retry"}
	if b.State == jobs.Retrying {
		change.UnchangedSince = asked
	} else if filter.To.IsZero() || filter.To.After(asked) {
		filter.To = asked
	}
	return filter, change
}

// confirm counts the jobs and asks for confirmation.
func (s *site) confirm(b bulkChange) pageReader {
	return func(ctx context.Context, r *http.Request, f *frame) (any, error) {
		f.Title, f.NavEntry, f.Live = b.Verb()+" "+b.Noun()+"s", string(b.State), false
		p := bulkPage{frame: f, Bulk: b, Filter: filterOf(r)}
		p.Filter.Queue = refOf(r).Queue
		q := f.queue(p.Filter.Queue)
		filter, err := p.Filter.parse(r, b.State, q.Now)
		if err = cmp.Or(q.Err, err); err != nil {
			return nil, err
		}
		p.Filter = p.Filter.withTimesOf(filter)
		asked := q.Now.Add(time.Millisecond)
		filter, change := b.asOf(filter, asked)

		inState, counted := countJobs(q, b.State), ""
		all := selection.Progress{Count: inState}
		if p.Filter.Narrows() || !b.IsIrreversible {
			change.DryRun, change.For = true, s.bulkTimeLimit
			all, err = s.admin.ChangeSome(ctx, filter, change)
		}
		switch {
		case all.Next != "" && p.Filter.Narrows():
			p.Amount = "between " + number(all.Count) + " and " + count(inState, b.Noun())
		case all.Next != "":
			p.Amount = "up to " + count(inState, b.Noun())
		case all.Count > 0:
			p.Amount, counted = count(all.Count, b.Noun()), strconv.Itoa(all.Count)
		}
		p.Action = p.Filter.Link(b.Path(), "asked", textfmt.FormatInstant(asked), "of", counted)
		if err == nil && filter.ErrorID != "" {
			var first jobs.Page
			if first, err = s.c.List(ctx, filter, "", 1); len(first.Jobs) > 0 {
				p.Example = &first.Jobs[0]
			}
		}
		return p, err
	}
}

// changeMany changes some of the jobs. If more are left, it answers with a form for the next part
// of the change, which bulk.js sends automatically.
func (s *site) changeMany(b bulkChange) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		form, query := filterOf(r), r.URL.Query()
		asked, err := textfmt.ParseInstant(query.Get("asked"), time.UTC)
		if err != nil {
			s.refuse(w, r, errNotConfirmed)
			return
		}
		filter, err := form.parse(r, b.State, asked)
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		filter, change := b.asOf(filter, asked)
		change.Cursor, change.For = query.Get("cursor"), s.bulkTimeLimit
		if !query.Has("cursor") || query.Has("one-step") {
			change.For = 0 // so that Stop is soon offered, and soon obeyed
		}
		part, err := s.admin.ChangeSome(r.Context(), filter, change)
		before, _ := strconv.Atoi(query.Get("n"))
		leftBefore, _ := strconv.Atoi(query.Get("left"))
		total, left := max(before, 0)+part.Count, max(leftBefore, 0)+part.Left
		if err == nil && part.Next == "" && left > 0 {
			err = &requestError{http.StatusConflict, "Left unchanged: " + count(left, "job") + " that kept changing. Try again."}
		}
		n, list := strconv.Itoa(total), string(b.State)
		if err == nil && part.Next == "" {
			Redirect(w, form.Link(list, "did", b.Did+"-many", "n", n, "of", query.Get("of")))
			return
		}
		f := s.frame(r)
		f.Title, f.NavEntry = b.Verb()+" "+b.Noun()+"s", list
		if err != nil {
			if total > 0 {
				f.Alerts = []alert{{Title: capital(b.Did) + " " + count(total, "job") + " before this."}}
			}
			fail(w, f, err)
			return
		}
		render(w, http.StatusOK, "progress", bulkPage{
			frame: f, Bulk: b, Filter: form, Amount: count(total, "job"), Stop: form.Link(list, "did", "stopped-"+b.Did, "n", n),
			Action: form.Link(b.Path(), "asked", query.Get("asked"), "of", query.Get("of"), "cursor", part.Next, "n", n, "left", strconv.Itoa(left)),
		})
	}
}
