package pages

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/selection"
	"github.com/dueq-go/dueq/jobs"
)

const pageSize = 50

type listPage struct {
	*frame
	State  string
	Tabs   []tab
	Filter filterForm
	// Mistake says what is wrong with the filter.
	Mistake string
	Total   int
	// Matches is how many jobs the filter selects, in words, or "" if there is no filter.
	Matches string
	// Bulks are the changes that can be made to all the selected jobs.
	Bulks       []bulkChange
	Jobs        []jobs.Info
	First, Next string
}

func (s *site) list(state jobs.State) pageReader {
	return func(ctx context.Context, r *http.Request, f *frame) (any, error) {
		f.Title, f.NavEntry = capital(string(state)), string(state)
		p := listPage{frame: f, State: string(state), Filter: filterOf(r)}
		if p.Filter.Queue == "" {
			// Put the queue in the address, or a refresh might show another queue.
			p.Filter.Queue = fullestQueue(f.Queues, state)
			return nil, redirectError(p.Filter.Link(p.State))
		}
		p.Total = countJobs(f.queue(p.Filter.Queue), state)
		p.Tabs = f.queueTabs(p.Filter.Queue, func(queue string) string {
			other := p.Filter
			other.Queue = queue
			return other.Link(p.State)
		}, state)
		typed := r.URL.Query().Has("zone")
		if typed {
			p.Filter = p.Filter.trimmed()
		}
		filter, err := p.Filter.parse(r, state, f.Now)
		switch {
		case err != nil:
			p.Mistake, f.status, f.Live = err.Error(), http.StatusBadRequest, false
			return p, nil //nolint:nilerr // shown beside the form, which keeps what was typed
		case typed:
			return nil, redirectError(p.Filter.withTimesOf(filter).Link(p.State))
		}
		return &p, s.fillList(ctx, &p, filter, r.URL.Query().Get("cursor"))
	}
}

func (s *site) fillList(ctx context.Context, p *listPage, filter jobs.Filter, cursor string) error {
	page, err := s.c.List(ctx, filter, cursor, pageSize)
	if err != nil {
		return err
	}
	p.Jobs = page.Jobs
	if cursor != "" {
		p.First = p.Filter.Link(p.State)
	}
	if page.Next != "" {
		p.Next = p.Filter.Link(p.State, "cursor", page.Next)
	}
	for _, b := range bulkChanges {
		if b.State == filter.State && p.Total > 0 && p.MayOperate {
			p.Bulks = append(p.Bulks, b)
		}
	}
	if !p.Filter.Narrows() {
		return nil
	}
	n, whole := len(page.Jobs), true
	if cursor != "" || page.Next != "" {
		n, whole, err = s.admin.Count(ctx, filter)
	}
	p.Matches = number(n)
	if !whole {
		p.Matches = "At least " + number(max(n, len(page.Jobs)))
	}
	return err
}

// queueTabs returns a tab for each queue. If there are many queues, it returns tabs only for the
// current queue and the queues with the most jobs in some states. The overview leads to the others.
func (f *frame) queueTabs(current string, address func(queue string) string, states ...jobs.State) (tabs []tab) {
	for i := range f.Queues {
		q := &f.Queues[i]
		if t := (tab{Name: q.Name, Count: countJobs(q, states...), Current: q.Name == current}); len(f.Queues) <= rowsShown || t.Current || t.Count > 0 {
			tabs = append(tabs, t)
		}
	}
	weight := func(t tab) int {
		if t.Current {
			return math.MaxInt
		}
		return t.Count
	}
	slices.SortStableFunc(tabs, func(a, b tab) int { return cmp.Compare(weight(b), weight(a)) })
	tabs = tabs[:min(len(tabs), rowsShown)]
	slices.SortFunc(tabs, func(a, b tab) int { return cmp.Compare(a.Name, b.Name) })
	for i := range tabs {
		tabs[i].Link = address(tabs[i].Name)
	}
	return tabs
}

// fullestQueue names the queue with the most jobs in some states.
func fullestQueue(queues []admin.Queue, states ...jobs.State) string {
	name, most := jobs.DefaultQueue, -1
	for i := range queues {
		if n := countJobs(&queues[i], states...); n > most {
			name, most = queues[i].Name, n
		}
	}
	return name
}

// errorsRead is how many dead jobs, and how many retrying jobs, the page reads.
const errorsRead = 10_000

type errorsPage struct {
	*frame
	selection.ErrorList
	Queue string
	Tabs  []tab
	Read  int
}

// errors shows a queue's dead and retrying jobs by kind and cause.
func (s *site) errors(ctx context.Context, r *http.Request, f *frame) (any, error) {
	f.Title, f.NavEntry = "Errors", "errors"
	address := func(queue string) string { return link("errors", "queue", queue) }
	p := errorsPage{frame: f, Queue: r.URL.Query().Get("queue"), Read: errorsRead}
	if p.Queue == "" {
		return nil, redirectError(address(fullestQueue(f.Queues, jobs.Dead, jobs.Retrying)))
	}
	p.Tabs = f.queueTabs(p.Queue, address, jobs.Dead, jobs.Retrying)
	var err error
	p.ErrorList, err = s.admin.Errors(ctx, p.Queue, errorsRead)
	for _, e := range p.Errors[min(len(p.Errors), rowsShown):] {
		p.Others += e.Jobs()
	}
	p.Errors = p.Errors[:min(len(p.Errors), rowsShown)]
	return p, err
}
