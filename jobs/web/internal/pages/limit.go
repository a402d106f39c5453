package pages

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/dueq-go/dueq/internal/admin"
)

// A limitForm changes a queue's limits. Its fields are as they are now, and "" for none.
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

// state is what a change expects to find.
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
