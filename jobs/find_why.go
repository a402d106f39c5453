package jobs

import (
	"fmt"
	"slices"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/timetext"
)

// A queueSnapshot is the state of a queue that explains why its jobs wait.
type queueSnapshot struct {
	stats  store.Stats
	pools  []store.Pool
	groups []store.Group // of the ready jobs that were found
	// noMover is false also if the lock cannot be read.
	noMover bool
}

func (s *queueSnapshot) explain(j *store.Stored) string {
	switch j.State {
	case store.Scheduled:
		return s.explainScheduled(j)
	case store.Ready:
		return s.explainReady(j)
	case store.Processing:
		if !slices.ContainsFunc(s.pools, func(p store.Pool) bool { return p.ID == j.Pool && !p.Expired }) {
			return "stuck: its worker's lease is over, and it waits for a mover or `dueq recover`"
		}
		return "running for " + timetext.FormatRounded(s.stats.Now.Sub(j.Since))
	default:
		return "dead: " + j.Reason()
	}
}

func (s *queueSnapshot) explainScheduled(j *store.Stored) string {
	wait := j.Due.Sub(s.stats.Now)
	sleep := slices.IndexFunc(j.Steps, func(s record.Step) bool { return s.Type == record.StepSleep && s.Until.Equal(j.Due) })
	switch {
	case wait <= 0 && s.noMover:
		return "overdue by " + timetext.FormatRounded(-wait) + ", because no mover leads: start `dueq mover`"
	case wait <= 0:
		return "due, and about to be made ready"
	case j.Cause == record.Waiting:
		return "put off, because a worker could not handle it; offered again in " + timetext.FormatRounded(wait)
	case j.After != "":
		return fmt.Sprintf("waits until no job with the tag %s is pending, for another %s at most: see `dueq tag show`", j.After, timetext.FormatRounded(wait))
	case j.WaitsFor != "":
		return fmt.Sprintf("waits for the signal %s, for another %s at most", j.WaitsFor, timetext.FormatRounded(wait))
	case sleep >= 0:
		return fmt.Sprintf("sleeps (%s) for another %s", j.Steps[sleep].Name, timetext.FormatRounded(wait))
	case j.WaitsForRun:
		return "due, and waits for the run before it to end"
	case j.Attempts > 0:
		return fmt.Sprintf("attempt %d failed; the next is due in %s", j.Attempts, timetext.FormatRounded(wait))
	default:
		return "due in " + timetext.FormatRounded(wait)
	}
}

func (s *queueSnapshot) explainReady(j *store.Stored) string {
	handles := func(p store.Pool) bool {
		return !p.Expired && slices.ContainsFunc(p.Kinds, func(kind string) bool { return dispatch.Match(kind, j.Kind) })
	}
	var group store.Group
	if i := slices.IndexFunc(s.groups, func(g store.Group) bool { return g.Name == j.Group }); i >= 0 {
		group = s.groups[i]
	}
	switch flow, held := s.stats.Flow, groupWait(&group); {
	case !j.StartBy.IsZero() && j.StartBy.Before(s.stats.Now):
		return "past its deadline: it will not run, and is dead when its turn comes"
	case flow.Paused && flow.Resumes.IsZero():
		return "due, but the queue is paused: run `dueq queue resume`"
	case flow.Paused:
		return "due, but the queue is paused for another " + timetext.FormatRounded(flow.Resumes.Sub(s.stats.Now))
	case s.stats.Pools == 0:
		return "due, but the queue has no worker: start `dueq worker`"
	case !slices.ContainsFunc(s.pools, handles):
		return "due, but none of the queue's workers has a handler for its kind"
	case held != "":
		return fmt.Sprintf("due, but its group %s %s (%d ready in it)", j.Group, held, group.Ready)
	case s.stats.Hold == store.HeldByConcurrency, flow.Concurrency > 0 && store.Held(s.pools) >= flow.Concurrency:
		return fmt.Sprintf("due, and waits for the queue's limit of %d at a time (%d ready)", flow.Concurrency, s.stats.Ready)
	case s.stats.Hold == store.HeldByRate:
		return fmt.Sprintf("due, and waits for its turn at the queue's rate of %s (%d ready)", Rate(flow.Rate), s.stats.Ready)
	case j.Crashes >= store.SuspectCrashes:
		return fmt.Sprintf("due, but a suspect: its worker has died under it %d times, and each pool runs suspects one at a time (%d ready)",
			j.Crashes, s.stats.Suspects)
	case j.Group != "":
		return fmt.Sprintf("due, and waits for the turn of its group %s (%d ready in it, %d groups wait)", j.Group, group.Ready, s.stats.WaitingGroups)
	default:
		return fmt.Sprintf("due, and waits for a free worker (%d ready, %d processing)", s.stats.Ready, s.stats.Processing)
	}
}
