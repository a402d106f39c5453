package doctor

import (
	"context"
	"fmt"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// groupsChecked is how many of a queue's groups are read, the busiest first.
const groupsChecked = 500

// groupsNamed bounds the findings of each check about one queue's groups.
const groupsNamed = 5

// checkGroups looks for ready jobs that do not count as late, because their group is paused, or
// waits for a job that is to be retried or is parked.
func (c *queueCheck) checkGroups(ctx context.Context) error {
	if c.stats.Ready == 0 || c.stats.HeldGroups == 0 {
		return nil
	}
	groups, sureFrom, err := c.queue.First().BusiestGroups(ctx, groupsChecked)
	var pausedGroups, blockedGroups []Finding
	for i := range groups {
		g := &groups[i]
		ready := textfmt.Count(g.Ready, "ready job")
		if g.Ready > 0 && g.Flow.Paused && g.Flow.Resumes.IsZero() {
			pausedGroups = append(pausedGroups, checkPaused.warning(fmt.Sprintf("the group %q is paused until it is resumed, with %s", g.Name, ready),
				fmt.Sprintf("run `dueq queue resume --group %s %s`", textfmt.ShellQuote(g.Name), c.argument())).briefly("a group is paused"))
		} else if job := g.Blocker(); job != nil && job.State != store.Dead && c.stats.Waited(job.FirstDue()) >= lateProblem {
			blockedGroups = append(blockedGroups, checkLate.warning(
				fmt.Sprintf("the group %q has %s behind %q %q, which was first due %s ago and waits to run again",
					g.Name, ready, job.Kind, job.Key, textfmt.FormatRounded(c.stats.Waited(job.FirstDue()))),
				fmt.Sprintf("see why with `dueq job find %s`; then retry or cancel that job", lastArgument(job.Key))).briefly("a group waits for one job"))
		}
	}
	for _, found := range [][]Finding{pausedGroups, blockedGroups} {
		for _, f := range found[:min(len(found), groupsNamed)] {
			c.add(f.sampled(sureFrom > 1 || len(found) > groupsNamed))
		}
	}
	return err
}

// checkDeadInLine names the dead jobs that hold their group's line.
func (c *queueCheck) checkDeadInLine(ctx context.Context) error {
	if c.stats.DeadInLine == 0 {
		return nil
	}
	dead, err := c.queue.First().DeadInLine(ctx, groupsNamed)
	for i := range dead {
		j := &dead[i]
		seen := fmt.Sprintf("the group %q waits for the dead job %q %q: %.200s", j.Group, j.Kind, j.Key, j.Reason())
		if more := c.stats.DeadInLine - len(dead); more > 0 && i == len(dead)-1 {
			seen += fmt.Sprintf("; and %d more groups wait likewise", more)
		}
		job := c.flag() + " -- " + textfmt.ShellQuote(j.Kind) + " " + textfmt.ShellQuote(j.Key)
		c.add(checkDead.problem(seen, "run `dueq job retry "+job+"`, or `dueq job cancel` to go on without it").briefly("a group waits for a dead job"))
	}
	return err
}
