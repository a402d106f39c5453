package store

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

// The ranks of lib/lines.lua, each with the zero byte that ends a group's name.
const (
	rankFront = "\x00a"
	rankLine  = "\x00b"
	rankAside = "\x00c"
	rankPast  = "\x00d" // after all of a group's entries
)

var (
	groupsScript     = load[groupsArgs, groupsReply]("groups")
	groupSizesScript = load[lua.None, groupSizesReply]("group_sizes")
)

type groupsArgs struct{ Names []string }

type groupsReply struct {
	Now     int64
	Default string // limits
	Groups  []groupRow
}

type groupRow struct {
	Jobs, Due, Running       int // see lines.count in lib/lines.lua
	Alone                    bool
	Limits                   string
	PausedUntil, ClosedUntil int64 // ClosedUntil also takes the rate into account
	First, FirstAside        *jobRow
}

type groupSizesReply struct {
	Step   int
	Groups []groupSizeRow
	Others []string // groups that are paused or have a run
}

type groupSizeRow struct {
	Name      string
	Jobs, Due int
}

// GroupLimits are a group's own limits, or the default for all. A zero field is not set.
type GroupLimits struct {
	Concurrency int
	Rate        Rate
}

func decodeGroupLimits(text string) GroupLimits {
	concurrency, rate, _ := strings.Cut(text, " ")
	n, _ := strconv.Atoi(concurrency)
	return GroupLimits{Concurrency: n, Rate: decodeRate(rate)}
}

// A Group is a group at one instant.
type Group struct {
	Name                      string
	Now                       time.Time
	Scheduled, Ready, Running int
	// Flow is what applies to the group: its pause, and its Own limits or else the default limits.
	Flow Flow
	Own  GroupLimits
	// First is the next job of its line, or nil. That job's state is Scheduled if it has yet to
	// fall due, or waits for a retry, and Dead if it has died and holds the line.
	First *Stored
	// Retrying is a job that blocks First while it waits for its retry, or nil.
	Retrying *Stored
	// Alone says that an ordered job runs.
	Alone bool
	// NextStart is when its rate lets a job start, if that is not now.
	NextStart time.Time
}

// Blocker returns the job that blocks the group's ready jobs while it is dead or waits for its
// retry, or nil.
func (g *Group) Blocker() *Stored {
	switch {
	case g.Ready == 0 || g.First == nil:
		return nil
	case g.First.State == Scheduled || g.First.State == Dead:
		return g.First
	default:
		return g.Retrying
	}
}

// groupsPerCall bounds the work of groups.lua.
const groupsPerCall = 100

// Groups reads the named groups. The name "" gives the default limits.
func (q *Queue) Groups(ctx context.Context, names ...string) (groups []Group, err error) {
	for len(groups) < len(names) {
		some := names[len(groups):min(len(groups)+groupsPerCall, len(names))]
		reply, err := retry(ctx, q, groupsScript, &groupsArgs{Names: some})
		if err != nil {
			return nil, err
		}
		for i := range reply.Groups {
			groups = append(groups, reply.Groups[i].group(some[i], instant(reply.Now), decodeGroupLimits(reply.Default)))
		}
	}
	return groups, nil
}

func (row *groupRow) group(name string, now time.Time, fallback GroupLimits) Group {
	g := Group{Name: name, Now: now, Ready: row.Due, Running: row.Running, Alone: row.Alone, Own: decodeGroupLimits(row.Limits)}
	g.Flow.Concurrency, g.Flow.Rate = cmp.Or(g.Own.Concurrency, fallback.Concurrency), cmp.Or(g.Own.Rate, fallback.Rate)
	g.Flow.setPause(row.PausedUntil, now)
	if !g.Flow.Paused {
		g.NextStart = instant(row.ClosedUntil)
	}
	if row.First != nil {
		g.First = new(row.First.stored())
		if g.First.State == Scheduled && g.Ready > 0 { // it has joined the line, and waits for a retry
			g.Ready--
		}
	}
	if row.FirstAside != nil && g.First != nil && g.First.Ordered {
		if aside := row.FirstAside.stored(); aside.Place.Joined <= g.First.Place.Joined {
			g.Retrying = &aside
		}
	}
	g.Scheduled = row.Jobs - g.Ready
	return g
}

// BusiestGroups returns up to limit groups, those with the most ready jobs first. In a queue with
// very many groups the list is a sample: a group may be missing if it has fewer than sureFrom
// waiting jobs.
func (q *Queue) BusiestGroups(ctx context.Context, limit int) (groups []Group, sureFrom int, err error) {
	reply, err := retry(ctx, q, groupSizesScript, &lua.None{})
	if err != nil {
		return nil, 0, err
	}
	slices.SortStableFunc(reply.Groups, func(a, b groupSizeRow) int { return cmp.Or(b.Due-a.Due, b.Jobs-a.Jobs) })
	var names []string
	for _, row := range reply.Groups {
		names = append(names, row.Name)
	}
	for _, name := range reply.Others {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	groups, err = q.Groups(ctx, names[:min(len(names), limit)]...)
	slices.SortStableFunc(groups, func(a, b Group) int { return b.Ready - a.Ready })
	return groups, reply.Step, err
}

// DeadInLine returns up to limit of the dead jobs that hold their group's line.
func (q *Queue) DeadInLine(ctx context.Context, limit int) ([]Stored, error) {
	var ids []record.ID
	r := q.read(ctx, "ZRANGEBYSCORE", sparedKey, record.LastDue.UnixMilli(), "+inf", "LIMIT", 0, limit)
	for r.More() {
		ids = append(ids, record.Ticket(r.Text()).ID())
	}
	if r.Err() != nil {
		return nil, r.Err()
	}
	return q.Describe(ctx, ids...)
}

// GroupsWithSettings returns the groups that have a pause or limits of their own. The group "" has
// the default limits.
func (q *Queue) GroupsWithSettings(ctx context.Context) ([]Group, error) {
	limited, err := q.store.scanNames(ctx, "HSCAN", q.key(groupLimitsKey))
	paused, pausedErr := q.store.scanNames(ctx, "ZSCAN", q.key(groupPausesKey))
	if err = cmp.Or(err, pausedErr); err != nil {
		return nil, err
	}
	return q.Groups(ctx, slices.Compact(slices.Sorted(slices.Values(append(limited, paused...))))...)
}
