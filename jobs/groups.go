package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// GroupLimits are the limits of a [Group], across all workers. The queue's own limits apply as
// well. A zero field means that the limit is not set.
type GroupLimits struct {
	// Concurrency is how many of the group's jobs may be processing at once.
	Concurrency int
	Rate        Rate
}

// SetGroupLimits replaces a group's limits. If group is "", it replaces the default limits of all
// the queue's groups. A group uses the default for each limit that it does not set itself. Group
// limits do not apply to jobs without a group.
func (c *Client) SetGroupLimits(ctx context.Context, queue, group string, l GroupLimits) error {
	return c.changeFlow(ctx, queue, store.FlowChange{Group: &group, Concurrency: &l.Concurrency, Rate: (*store.Rate)(&l.Rate)})
}

// PauseGroup is [Client.Pause] for one group.
func (c *Client) PauseGroup(ctx context.Context, queue, group string) error {
	return c.changeFlow(ctx, queue, store.FlowChange{Group: &group, PauseUntil: &store.Forever})
}

// PauseGroupFor is [Client.PauseFor] for one group.
func (c *Client) PauseGroupFor(ctx context.Context, queue, group string, d time.Duration) error {
	return c.changeFlow(ctx, queue, store.FlowChange{Group: &group, PauseUntil: &store.When{In: d}})
}

// ResumeGroup ends a group's pause, if it has one.
func (c *Client) ResumeGroup(ctx context.Context, queue, group string) error {
	return c.changeFlow(ctx, queue, store.FlowChange{Group: &group, Resume: true})
}

// GroupInfo is the state of a group when it was read.
type GroupInfo struct {
	Queue, Name string
	// Now is the time of reading, on Redis's clock.
	Now time.Time
	// These fields count the group's jobs. Processing includes cancelled jobs whose handlers are
	// still running.
	Scheduled, Ready, Processing int
	// Paused is true if none of the group's jobs may start. The pause ends at Resumes or, if
	// Resumes is zero, on [Client.ResumeGroup].
	Paused  bool
	Resumes time.Time
	// Limits are the limits in effect, including defaults. OwnLimits are the limits that were set
	// for this group.
	Limits, OwnLimits GroupLimits
	// Why says what keeps the group's next job from starting, or is "" if the group itself does not
	// delay it. It is for people to read, and its wording may change.
	Why string
}

// Group returns the state of one group. A group that was never used is empty, and the name "" gives
// the default limits.
func (c *Client) Group(ctx context.Context, queue, name string) (GroupInfo, error) {
	q, err := c.queue(queue)
	if err == nil && name != "" {
		err = cmp.Or(c.store.Limits.CheckGroup(name), record.CheckGroupsIn(queue))
	}
	if err != nil {
		return GroupInfo{}, err
	}
	groups, err := q.First().Groups(ctx, name)
	if err != nil {
		return GroupInfo{}, fmt.Errorf("read the group: %w", err)
	}
	return groupInfo(q.Name, &groups[0]), nil
}

// A GroupList is the busiest groups of a queue.
type GroupList struct {
	// Groups is sorted by the number of ready jobs, largest first.
	Groups []GroupInfo
	// Sampled is 0 if every group was looked at. Otherwise the list is a sample, and groups with
	// fewer than Sampled waiting jobs may be missing.
	Sampled int
}

const maxGroupList = 500

// Groups returns up to limit of the queue's groups that have jobs or are paused. The limit must be
// from 1 to 500.
func (c *Client) Groups(ctx context.Context, queue string, limit int) (GroupList, error) {
	q, err := c.queue(queue)
	if err != nil {
		return GroupList{}, err
	}
	if limit < 1 || limit > maxGroupList {
		return GroupList{}, record.Invalid("the limit is %d: give 1 to %d", limit, maxGroupList)
	}
	groups, sure, err := q.First().BusiestGroups(ctx, limit)
	if err != nil {
		return GroupList{}, fmt.Errorf("list the groups: %w", err)
	}
	var list GroupList
	if sure > 1 {
		list.Sampled = sure
	}
	for i := range groups {
		list.Groups = append(list.Groups, groupInfo(q.Name, &groups[i]))
	}
	return list, nil
}

func groupInfo(queue string, g *store.Group) GroupInfo {
	return GroupInfo{
		Queue: queue, Name: g.Name, Now: g.Now, Scheduled: g.Scheduled, Ready: g.Ready, Processing: g.Running,
		Paused: g.Flow.Paused, Resumes: g.Flow.Resumes, Why: doctor.GroupWait(g),
		Limits:    GroupLimits{Concurrency: g.Flow.Concurrency, Rate: Rate(g.Flow.Rate)},
		OwnLimits: GroupLimits{Concurrency: g.Own.Concurrency, Rate: Rate(g.Own.Rate)},
	}
}
