package pages

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/store"
)

type queuePage struct {
	*frame
	Queue     *queueRow
	Limits    limitForm
	Hour, Day []chart
	Groups    []groupRow
	// Group is the group that the form asks for. Sampled is as in a [admin.GroupList].
	Group   string
	Sampled int
}

type groupRow struct {
	admin.Group
	Button pauseButton
}

// queue shows one queue: why its jobs wait, its charts and its busiest groups.
func (s *site) queue(ctx context.Context, r *http.Request, f *frame) (any, error) {
	q := f.queue(refOf(r).Queue)
	f.Title, f.NavEntry = q.Name, "overview"
	if q.Err != nil {
		return nil, q.Err
	}
	p := queuePage{frame: f, Queue: f.row(q), Group: strings.TrimSpace(r.URL.Query().Get("group"))}
	p.Limits = newLimitForm(q.Name, q.Flow)
	p.Queue.Button = newPauseButton(r, q.Name, "", q.Flow)
	list, err := s.groups(ctx, q.Name, p.Group)
	if err != nil {
		return nil, err
	}
	p.Sampled = list.Sampled
	for _, g := range list.Groups {
		p.Groups = append(p.Groups, groupRow{g, newPauseButton(r, q.Name, g.Name, g.Flow)})
	}
	p.Hour, p.Day = s.charts(ctx, f, []string{q.Name}, store.LastHour), s.charts(ctx, f, []string{q.Name}, store.LastDay)
	return p, nil
}

// groups returns the named group or, if name is "", the busiest groups.
func (s *site) groups(ctx context.Context, queue, name string) (admin.GroupList, error) {
	if name == "" {
		return s.admin.Groups(ctx, queue, rowsShown)
	}
	g, err := s.admin.Group(ctx, queue, name)
	return admin.GroupList{Groups: []admin.Group{g}}, err
}

// A limitForm changes a queue's limits. Its fields hold the current limits, or "" for no limit.
type limitForm struct {
	Action                                    string
	Rate, Burst, Concurrency, Capacity, Slack string
}

func newLimitForm(queue string, f admin.Flow) limitForm {
	text := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	form := limitForm{Rate: f.Rate, Concurrency: text(f.Concurrency), Capacity: text(f.Capacity)}
	if f.HasOwnBurst(queue) {
		form.Burst = text(f.Burst)
	}
	if f.Slack > 0 {
		form.Slack = f.Slack.Duration().String()
	}
	form.Action = link("limit", "queue", queue, "was", form.state())
	return form
}

// state returns the "was" of the form: the limits that a change expects to find.
func (f limitForm) state() string {
	return fmt.Sprintf("%s,%s,%s,%s,%s", f.Rate, f.Burst, f.Concurrency, f.Capacity, f.Slack)
}

// limit changes only the fields that were edited.
func (s *site) limit(r *http.Request, was string) (string, error) {
	of := admin.Scope{Queue: refOf(r).Queue}
	after := func(did string) string { return link("queue", "queue", of.Queue, "did", did) }
	flow, err := s.admin.Flow(r.Context(), of)
	now := newLimitForm(of.Queue, flow)
	if err != nil || now.state() != was {
		return after("limits-changed"), err
	}
	edited := func(name, shown string) string {
		if typed := cmp.Or(strings.TrimSpace(r.PostFormValue(name)), admin.NoLimit); typed != cmp.Or(shown, admin.NoLimit) && r.PostForm.Has(name) {
			return typed
		}
		return ""
	}
	concurrency, badConcurrency := admin.ParseLimit("concurrency limit", edited("concurrency", now.Concurrency))
	capacity, badCapacity := admin.ParseLimit("capacity", edited("capacity", now.Capacity))
	slack, badSlack := admin.ParseSlack(edited("slack", now.Slack))
	to := admin.Limits{Rate: edited("rate", now.Rate), Concurrency: concurrency, Capacity: capacity, Slack: slack}
	burst, badBurst := admin.ParseLimit("burst", cmp.Or(edited("burst", now.Burst), now.Burst, admin.NoLimit))
	if edited("burst", now.Burst) != "" {
		to.Rate = cmp.Or(to.Rate, now.Rate, admin.NoLimit)
	}
	if badBurst == nil && to.Rate != "" && to.Rate != admin.NoLimit {
		to.Burst = *burst
	}
	if err = cmp.Or(badBurst, badConcurrency, badCapacity, badSlack); err == nil && to != (admin.Limits{}) {
		err = s.admin.SetLimits(r.Context(), of, to)
	}
	return after("limited"), err
}
