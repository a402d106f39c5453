package pages

import (
	"context"
	"net/http"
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
	// Group is the one that the form asks for. Sampled is as in a [admin.GroupList].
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
	f.Title, f.Here = q.Name, "overview"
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

// groups returns the group with a name or, for "", the busiest.
func (s *site) groups(ctx context.Context, queue, name string) (admin.GroupList, error) {
	if name == "" {
		return s.admin.Groups(ctx, queue, rowsShown)
	}
	g, err := s.admin.Group(ctx, queue, name)
	return admin.GroupList{Groups: []admin.Group{g}}, err
}
