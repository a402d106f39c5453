package pages

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

const pageSize = 50

// A filterForm is a filter as it was typed.
type filterForm struct{ Queue, Kind, Prefix, Group, Error, From, To string }

func filterOf(r *http.Request) filterForm {
	q := r.URL.Query()
	return filterForm{q.Get("queue"), q.Get("kind"), q.Get("prefix"), q.Get("group"), q.Get("error"), q.Get("from"), q.Get("to")}
}

// Narrows reports whether it selects less than a whole state.
func (f filterForm) Narrows() bool { return f != filterForm{Queue: f.Queue} }

// Link returns the address of a page with this filter.
func (f filterForm) Link(page string, pairs ...string) string {
	return link(page, append([]string{"queue", f.Queue, "kind", f.Kind, "prefix", f.Prefix, "group", f.Group, "error", f.Error, "from", f.From, "to", f.To}, pairs...)...)
}

func (f filterForm) parse(state jobs.State, now time.Time) (filter jobs.Filter, err error) {
	filter = jobs.Filter{Queue: f.Queue, State: state, Kind: f.Kind, KeyPrefix: f.Prefix, Group: f.Group, Error: f.Error}
	if f.From != "" {
		filter.From, err = parseMoment(f.From, now)
	}
	if f.To != "" && err == nil {
		filter.To, err = parseMoment(f.To, now)
	}
	if err != nil {
		return filter, &refusal{http.StatusBadRequest, capital(err.Error()) + "."}
	}
	return filter, nil
}

type listPage struct {
	*frame
	State  string
	Tabs   []tab
	Filter filterForm
	// Mistake is what is wrong with the filter.
	Mistake     string
	Total       int
	Jobs        []jobs.Info
	First, Next string
}

func (s *site) list(state jobs.State) reader {
	return func(ctx context.Context, r *http.Request, f *frame) (any, error) {
		f.Title, f.Here = capital(string(state)), string(state)
		p := listPage{frame: f, State: string(state), Filter: filterOf(r)}
		if p.Filter.Queue == "" {
			// The address names the queue, or a refresh might show another.
			p.Filter.Queue = fullest(f.Queues, state)
			return nil, elsewhere(p.Filter.Link(p.State))
		}
		p.Total = depth(f.queue(p.Filter.Queue), state)
		for _, q := range tabbed(f.Queues, state, p.Filter.Queue) {
			other := p.Filter
			other.Queue = q.Name
			p.Tabs = append(p.Tabs, tab{q.Name, other.Link(p.State), depth(q, state), other == p.Filter})
		}
		filter, err := p.Filter.parse(state, f.Now)
		if err != nil {
			p.Mistake, f.status, f.Live = err.Error(), http.StatusBadRequest, false
			return p, nil //nolint:nilerr // shown beside the form, which keeps what was typed
		}
		cursor := r.URL.Query().Get("cursor")
		page, err := s.c.List(ctx, filter, cursor, pageSize)
		p.Jobs = page.Jobs
		if cursor != "" {
			p.First = p.Filter.Link(p.State)
		}
		if page.Next != "" {
			p.Next = p.Filter.Link(p.State, "cursor", page.Next)
		}
		return p, err
	}
}

// tabbed returns the queues that get a tab, by name: the current one, and those
// with the most jobs in a state. The overview leads to the others.
func tabbed(queues []jobs.QueueInfo, state jobs.State, current string) []jobs.QueueInfo {
	if len(queues) <= rowsShown {
		return queues
	}
	queues = slices.DeleteFunc(slices.Clone(queues), func(q jobs.QueueInfo) bool { return q.Name != current && depth(q, state) == 0 })
	weight := func(q jobs.QueueInfo) int {
		if q.Name == current {
			return math.MaxInt
		}
		return depth(q, state)
	}
	slices.SortStableFunc(queues, func(a, b jobs.QueueInfo) int { return cmp.Compare(weight(b), weight(a)) })
	queues = queues[:min(len(queues), rowsShown)]
	slices.SortFunc(queues, func(a, b jobs.QueueInfo) int { return cmp.Compare(a.Name, b.Name) })
	return queues
}

// fullest names the queue with the most jobs in a state.
func fullest(queues []jobs.QueueInfo, state jobs.State) string {
	var best jobs.QueueInfo
	for _, q := range queues {
		if best.Name == "" || depth(q, state) > depth(best, state) {
			best = q
		}
	}
	return cmp.Or(best.Name, jobs.DefaultQueue)
}
