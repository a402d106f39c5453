package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// Explain returns an explanation of the current state of each of the jobs, which are all in q.
func Explain(ctx context.Context, q *store.Queue, jobs []store.Stored, noMover func() bool) (reasons []string, err error) {
	e := explainer{snapshot: snapshot{queue: q.Whole(), noMover: noMover}, owner: "the queue's"}
	if q.Name != e.queue.Name {
		e.owner = "its part's" // only q is read, since another part's server may be down
	}
	if e.stats, err = q.Stats(ctx); err != nil {
		return nil, err
	}
	if e.pools, err = q.Pools(ctx); err != nil {
		return nil, err
	}
	var groups []string
	for i := range jobs {
		if jobs[i].State == store.Ready && jobs[i].Group != "" {
			groups = append(groups, jobs[i].Group)
		}
	}
	if e.groups, err = q.Groups(ctx, groups...); err != nil {
		return nil, err
	}
	for i := range jobs {
		reasons = append(reasons, e.explain(&jobs[i]))
	}
	return reasons, nil
}

type explainer struct {
	snapshot
	owner  string        // whose limits apply: the queue's or a part's
	groups []store.Group // of the ready jobs
}

func (s *explainer) explain(j *store.Stored) string {
	switch j.State {
	case store.Scheduled:
		return s.explainScheduled(j)
	case store.Ready:
		return s.explainReady(j)
	case store.Processing:
		if !slices.ContainsFunc(s.pools, func(p store.Pool) bool { return p.ID == j.Pool && !p.Expired }) {
			return "stuck: its worker's lease is over, and it waits for a mover or `dueq recover`"
		}
		return "running for " + textfmt.FormatRounded(s.stats.Now.Sub(j.Since))
	default:
		return "dead: " + textfmt.FirstLine(j.Reason())
	}
}

func (s *explainer) explainScheduled(j *store.Stored) string {
	wait := j.Due.Sub(s.stats.Now)
	sleep := slices.IndexFunc(j.Steps, func(s record.Step) bool { return s.Type == record.StepSleep && s.Until.Equal(j.Due) })
	switch {
	case wait <= 0 && s.noMover():
		return "overdue by " + textfmt.FormatRounded(-wait) + ", because no mover leads: start `dueq mover`"
	case -wait >= lateNotice:
		return "overdue by " + textfmt.FormatRounded(-wait) + ", because the mover is behind: look in its log"
	case wait <= 0:
		return "due, and about to be made ready"
	case j.Cause == record.Waiting:
		return "put off, because a worker could not handle it; offered again in " + textfmt.FormatRounded(wait)
	case j.After != "":
		return fmt.Sprintf("waits until no job with the tag %s is pending, for another %s at most: see `dueq tag show`", j.After, textfmt.FormatRounded(wait))
	case j.WaitsFor != "":
		return fmt.Sprintf("waits for the signal %s, for another %s at most", strings.ReplaceAll(j.WaitsFor, record.SignalSeparator, " or "), textfmt.FormatRounded(wait))
	case sleep >= 0:
		return fmt.Sprintf("sleeps (%s) for another %s", j.Steps[sleep].Name, textfmt.FormatRounded(wait))
	case j.WaitsForRun:
		return "due, and waits for the run before it to end"
	case j.Attempts > 0:
		return fmt.Sprintf("attempt %d failed; the next is due in %s", j.Attempts, textfmt.FormatRounded(wait))
	default:
		return "due in " + textfmt.FormatRounded(wait)
	}
}

func (s *explainer) explainReady(j *store.Stored) string {
	var group store.Group
	if i := slices.IndexFunc(s.groups, func(g store.Group) bool { return g.Name == j.Group }); i >= 0 {
		group = s.groups[i]
	}
	switch flow, held, obstacle := s.stats.Flow, GroupWait(&group), s.obstacle(); {
	case !j.StartBy.IsZero() && j.StartBy.Before(s.stats.Now):
		return "past its deadline: it will not run, and is dead when its turn comes"
	case obstacle == paused && flow.Resumes.IsZero():
		return "due, but the queue is paused: run `dueq queue resume " + s.argument() + "`"
	case obstacle == paused:
		return "due, but the queue is paused for another " + textfmt.FormatRounded(flow.Resumes.Sub(s.stats.Now))
	case obstacle == noWorker:
		return "due, but the queue has no worker: " + s.startWorker()
	case obstacle == noHandler:
		return "due, but the handler fails to start: " + textfmt.FirstLine(s.notReady()[0].NotReady)
	case !s.handles(j.Kind):
		return "due, but none of the queue's workers has a handler for its kind"
	case held != "":
		return fmt.Sprintf("due, but its group %s %s (%d ready in it)", j.Group, held, group.Ready)
	case obstacle == noMemory:
		return "due, but Redis is well past its maxmemory, and the queue's jobs add to it: raise that, or free some"
	case obstacle == concurrencyLimit:
		return fmt.Sprintf("due, and waits for %s limit of %d at a time (%d ready)", s.owner, flow.Concurrency, s.stats.Ready)
	case obstacle == rateLimit:
		return fmt.Sprintf("due, and waits for its turn at %s rate of %s (%d ready)", s.owner, flow.Rate, s.stats.Ready)
	case j.Crashes >= store.SuspectCrashes:
		return fmt.Sprintf("due, but a suspect: its worker has died under it %d times, and each pool runs suspects one at a time (%d ready)",
			j.Crashes, s.stats.Suspects)
	case j.Group != "":
		return fmt.Sprintf("due, and waits for the turn of its group %s (%d ready in it, %d groups wait)", j.Group, group.Ready, s.stats.WaitingGroups)
	default:
		return fmt.Sprintf("due, and waits for a free worker (%d ready, %d processing)", s.stats.Ready, s.stats.Processing)
	}
}

// GroupWait says what a group waits for, as the end of a sentence about it, or returns "".
func GroupWait(g *store.Group) string {
	switch blocker := g.Blocker(); {
	case g.Flow.Paused && g.Flow.Resumes.IsZero():
		return "is paused until it is resumed"
	case g.Flow.Paused:
		return "is paused for another " + textfmt.FormatRounded(g.Flow.Resumes.Sub(g.Now))
	case g.Ready == 0:
		return ""
	case blocker != nil && blocker.State == store.Dead:
		return fmt.Sprintf("waits until the dead job %s %s is retried or cancelled", blocker.Kind, blocker.Key)
	case blocker != nil && blocker.WaitsFor != "":
		return fmt.Sprintf("waits for %s %s, which waits for the signal %q for another %s", blocker.Kind, blocker.Key,
			strings.ReplaceAll(blocker.WaitsFor, record.SignalSeparator, " or "), textfmt.FormatRounded(max(blocker.Due.Sub(g.Now), 0)))
	case blocker != nil:
		return fmt.Sprintf("waits for %s %s, which runs again in %s", blocker.Kind, blocker.Key, textfmt.FormatRounded(max(blocker.Due.Sub(g.Now), 0)))
	case g.Alone:
		return "waits for an ordered job to end"
	case g.Running > 0 && g.First != nil && g.First.Ordered:
		return "waits for its running jobs to end, since the next is ordered"
	case g.Flow.Concurrency > 0 && g.Running >= g.Flow.Concurrency:
		return fmt.Sprintf("waits for its limit of %d at a time", g.Flow.Concurrency)
	case !g.NextStart.IsZero():
		return "waits for its rate of " + g.Flow.Rate.String()
	default:
		return ""
	}
}
