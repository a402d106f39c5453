package admin

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// A Scope is what a pause or limit applies to: a queue, one of its groups, or each of its groups
// that has no limit of its own.
type Scope struct {
	Queue, Group string
	EveryGroup   bool
	// IsNew lets a change create the queue. Otherwise an unknown queue is refused as a typo.
	IsNew bool
}

// IsQueue reports whether the scope is the queue itself.
func (s Scope) IsQueue() bool { return s.Group == "" && !s.EveryGroup }

// group returns the Group field of a store.FlowChange for this scope.
func (s Scope) group() *string {
	if s.IsQueue() {
		return nil
	}
	return &s.Group
}

// Flow is the pause and the limits of a Scope.
type Flow struct {
	// Now is when they were read, on Redis's clock.
	Now time.Time `json:"-"`
	// Paused says that no job starts: until Resumes or, if Resumes is zero, until somebody resumes
	// it.
	Paused      bool      `json:"paused"`
	Resumes     time.Time `json:"resumes,omitzero"`
	Rate        string    `json:"rate,omitempty"`
	Burst       int       `json:"burst,omitempty"`
	Concurrency int       `json:"concurrency,omitempty"`
	Capacity    int       `json:"capacity,omitempty"`
	Slack       Seconds   `json:"slack_seconds,omitempty"`
}

func flowOf(f store.Flow, now time.Time) Flow {
	flow := Flow{
		Now: now, Paused: f.Paused, Resumes: f.Resumes.UTC(),
		Burst: f.Rate.Burst, Concurrency: f.Concurrency, Capacity: f.Capacity, Slack: Seconds(f.Slack.Seconds()),
	}
	if f.Rate.Starts > 0 {
		flow.Rate = f.Rate.String()
	}
	return flow
}

// HasOwnBurst reports whether the burst differs from the default for the rate in a queue.
func (f Flow) HasOwnBurst(queue string) bool {
	rate, _ := store.ParseRate(f.Rate) // without a rate, both bursts are 0
	rate, _ = rate.Complete(record.CountParts(queue))
	return f.Burst != rate.Burst
}

// Flow returns the pause and the limits that apply to a scope.
func (a Admin) Flow(ctx context.Context, of Scope) (Flow, error) {
	if of.IsQueue() {
		q, err := a.Queue(ctx, of.Queue)
		return q.Flow, err
	}
	g, err := a.Group(ctx, of.Queue, of.Group)
	return g.Flow, err
}

// Pause stops a scope's jobs from starting for d or, if d is 0, until the scope is resumed.
func (a Admin) Pause(ctx context.Context, of Scope, d time.Duration) error {
	until := cmp.Or(store.When{In: d}, store.Forever)
	return a.changeFlow(ctx, of, store.FlowChange{PauseUntil: &until})
}

// Resume ends a scope's pause, if it has one.
func (a Admin) Resume(ctx context.Context, of Scope) error {
	return a.changeFlow(ctx, of, store.FlowChange{Resume: true})
}

// NoLimit is the word that removes a limit.
const NoLimit = "none"

// Limits are a change of limits. An empty Rate or a nil number stays as it is.
type Limits struct {
	Rate  string // such as "100/s", or NoLimit
	Burst int
	// For these three, 0 removes the limit.
	Concurrency, Capacity *int
	Slack                 *time.Duration
}

// SetLimits changes a scope's limits atomically.
func (a Admin) SetLimits(ctx context.Context, of Scope, to Limits) error {
	change, err := to.change(of)
	if err != nil {
		return changeError(err)
	}
	return a.changeFlow(ctx, of, change)
}

func (to Limits) change(of Scope) (change store.FlowChange, err error) {
	var rate store.Rate
	switch {
	case to.Rate != "" && to.Rate != NoLimit:
		rate, err = store.ParseRate(to.Rate)
		rate.Burst = to.Burst
	case to.Burst > 0:
		err = record.Invalid("a burst belongs to a rate: give the rate too")
	}
	change = store.FlowChange{Group: of.group(), Concurrency: to.Concurrency, Capacity: to.Capacity, Slack: to.Slack}
	if to.Rate != "" {
		change.Rate = &rate
	}
	return change, err
}

// ParseLimit reads a number or NoLimit, as a person gives it. It returns nil for "".
func ParseLimit(name, text string) (limit *int, err error) {
	switch n, err := strconv.Atoi(text); {
	case text == NoLimit:
		limit = new(0)
	case err == nil && n > 0:
		limit = &n
	case text != "":
		return nil, record.Invalid("the %s is %.60q: give a whole number from 1, or none (to start no job, pause the queue)", name, text)
	}
	return limit, nil
}

// ParseSlack is ParseLimit for a duration.
func ParseSlack(text string) (*time.Duration, error) {
	switch slack, err := textfmt.ParseDuration(text); {
	case text == "":
		return nil, nil //nolint:nilnil // no change
	case text == NoLimit:
		return new(time.Duration(0)), nil
	case err != nil:
		return nil, record.Invalid("the slack is %.60q: give a duration such as 100ms, or none", text)
	default:
		return &slack, nil
	}
}

// CheckScope returns ErrNoSuchQueue for a queue that does not exist, unless it is said to be new.
func (a Admin) CheckScope(ctx context.Context, of Scope) error {
	if of.IsNew {
		return nil
	}
	return a.CheckQueueExists(ctx, of.Queue)
}

func (a Admin) changeFlow(ctx context.Context, of Scope, change store.FlowChange) error {
	change.Group = of.group()
	q, err := a.queue(of.Queue)
	if err == nil {
		err = a.CheckScope(ctx, of)
	}
	if err == nil {
		err = q.ChangeFlow(ctx, change)
	}
	return changeError(err)
}

// A Group is a group at one instant. [jobs.GroupInfo] describes its fields.
type Group struct {
	Queue      string `json:"queue"`
	Name       string `json:"name"`
	Scheduled  int    `json:"scheduled"`
	Ready      int    `json:"ready"`
	Processing int    `json:"processing"`
	Why        string `json:"why,omitempty"`
	Flow
}

func groupOf(g jobs.GroupInfo) Group {
	flow := store.Flow{Paused: g.Paused, Resumes: g.Resumes, Rate: store.Rate(g.Limits.Rate), Concurrency: g.Limits.Concurrency}
	return Group{Queue: g.Queue, Name: g.Name, Scheduled: g.Scheduled, Ready: g.Ready, Processing: g.Processing, Why: g.Why, Flow: flowOf(flow, g.Now)}
}

// Group is [jobs.Client.Group].
func (a Admin) Group(ctx context.Context, queue, name string) (Group, error) {
	g, err := a.client.Group(ctx, queue, name)
	return groupOf(g), err
}

// A GroupList is the busiest groups of a queue, as in a [jobs.GroupList].
type GroupList struct {
	Groups  []Group `json:"groups"`
	Sampled int     `json:"sampled,omitempty"`
}

// Groups is [jobs.Client.Groups].
func (a Admin) Groups(ctx context.Context, queue string, limit int) (GroupList, error) {
	list, err := a.client.Groups(ctx, queue, limit)
	return GroupList{Groups: view.Each(list.Groups, groupOf), Sampled: list.Sampled}, err
}
