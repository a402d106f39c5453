package doctor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// Waiting makes only the checks of [Diagnose] that say why jobs wait or fail, and returns their
// findings. It checks the relays and the queues in stats. For a healthy queue it reads nothing
// beyond the stats given.
func Waiting(ctx context.Context, s *store.Store, stats map[string]store.Stats) []Finding {
	relays := make(chan []Finding, 1)
	go func() { // beside the queues' checks, since in a cluster the relays' shard may be down
		ctx, cancel := context.WithTimeout(ctx, store.ShardPatience)
		defer cancel()
		relays <- diagnoseRelays(ctx, s)
	}()
	noMover := NoMover(ctx, s)
	var (
		found    []Finding
		troubled []string
	)
	newCheck := func(q store.Whole) *queueCheck {
		return &queueCheck{snapshot: snapshot{queue: q, stats: stats[q.Name], noMover: noMover}}
	}
	for name := range stats {
		if c := newCheck(s.Whole(name)); c.needsMoreThanStats() {
			troubled = append(troubled, name)
		} else {
			c.checkStats()
			found = append(found, c.found...)
		}
	}
	findings, errs := store.ReadWholes(ctx, s, troubled, func(q store.Whole) ([]Finding, error) {
		c := newCheck(q)
		err := c.checkWaiting(ctx)
		return c.found, err
	})
	for i, name := range troubled {
		found = append(found, findings[i]...)
		if errs[i] != nil {
			failure := checkReach.failed(errs[i]).briefly("cannot be examined")
			failure.Queue = name
			found = append(found, failure)
		}
	}
	return append(found, <-relays...)
}

// needsMoreThanStats reports whether checkWaiting may find something that checkStats alone would
// not, by reading the queue's pools, jobs or groups.
func (c *queueCheck) needsMoreThanStats() bool {
	s := &c.stats
	return s.ExpiredPools > 0 || s.AnyNotReady || s.Waited(s.OldestStart) >= lateNotice ||
		s.Flow.Concurrency > 0 && s.Waited(s.NextReadyDue) >= lateNotice ||
		s.LastPutOff != record.ID{} || s.HeldGroups+s.DeadInLine > 0
}

// checkWaiting reads the queue's pools, and says why jobs wait or fail.
func (c *queueCheck) checkWaiting(ctx context.Context) (err error) {
	if c.pools, err = c.queue.Pools(ctx); err != nil {
		return err
	}
	c.checkHandlers()
	c.checkStats()
	c.checkStuck()
	if err := c.checkPutOff(ctx); err != nil {
		return err
	}
	return cmp.Or(c.checkDeadInLine(ctx), c.checkGroups(ctx))
}

// checkStats makes the checks that need little beyond the stats.
func (c *queueCheck) checkStats() {
	c.checkDying()
	c.checkFailing()
	c.checkPaused()
	c.checkCapacity()
	c.checkWorkers()
	c.checkUnmoved()
	c.checkReady()
}

func (c *queueCheck) checkPaused() {
	flow, length, brief := c.stats.Flow, "until it is resumed", "paused"
	if !flow.Resumes.IsZero() {
		length = "for another " + textfmt.FormatRounded(flow.Resumes.Sub(c.stats.Now))
		brief += " " + length
	}
	if flow.Paused {
		c.add(checkPaused.warning(fmt.Sprintf("paused %s, with %s", length, textfmt.Count(c.stats.Ready, "ready job")), "run `dueq queue resume "+c.argument()+"`").briefly(brief))
	} else if c.stats.PausedParts > 0 {
		seen := fmt.Sprintf("only %d of its %d parts are paused, since a pause or a resume did not reach all", c.stats.PausedParts, len(c.stats.Parts))
		c.add(checkPaused.warning(seen, "repeat `dueq queue pause "+c.argument()+"` or `dueq queue resume "+c.argument()+"`").briefly("partly paused"))
	}
}

func (c *queueCheck) checkCapacity() {
	s := &c.stats
	if s.Flow.Capacity == 0 || s.Room > 0 {
		return
	}
	seen := fmt.Sprintf("full, with %s and a capacity of %d, so new jobs are refused", textfmt.Count(s.Scheduled+s.Ready, "waiting job"), s.Flow.Capacity)
	if s.Scheduled+s.Ready < s.Flow.Capacity {
		seen = fmt.Sprintf("a part has used up its share of the capacity of %d, so some new jobs are refused", s.Flow.Capacity)
	}
	c.add(checkCapacity.problem(seen, "find out what fills it, or raise the capacity with `dueq queue limit --capacity N "+c.argument()+"`").briefly("full"))
}

func (c *queueCheck) checkWorkers() {
	s := &c.stats
	var jobs string
	switch {
	case s.Pools > 0:
		return
	case s.Ready > 0:
		jobs = textfmt.Count(s.Ready, "ready job")
	case s.Scheduled > 0:
		jobs = textfmt.Count(s.Scheduled, "scheduled job")
	case s.Processing > 0:
		jobs = textfmt.Count(s.Processing, "job") + " to recover"
	case !s.NextTick.IsZero():
		jobs = "recurring jobs"
	default:
		return
	}
	c.add(checkWorkers.finding(problemIf(s.Ready > 0 && !s.Flow.Paused), "no worker, and "+jobs, c.startWorker()).briefly("no worker"))
}

// A burst may make jobs wait for a moment. A wait is mentioned from lateNotice on, is a warning
// from lateWarning on, and can be a problem from lateProblem on.
const lateNotice, lateWarning, lateProblem = time.Second, 10 * time.Second, time.Minute

// addLate adds a finding about a wait. Its severity grows with the wait, up to worst.
func (c *queueCheck) addLate(late time.Duration, worst Severity, brief, seen, remedy string) {
	switch {
	case late < lateNotice:
	case late < lateWarning:
		c.add(checkLate.ok(seen).briefly(brief))
	case late < lateProblem:
		c.add(checkLate.warning(seen, remedy).briefly(brief))
	default:
		c.add(checkLate.finding(worst, seen, remedy).briefly(brief))
	}
}

// checkUnmoved looks for due jobs that no mover has made ready.
func (c *queueCheck) checkUnmoved() {
	late := c.stats.Waited(c.stats.NextDue)
	if late < lateNotice {
		return
	}
	brief, remedy := "the mover is behind", "the leading mover is behind or failing: look in its log"
	if c.noMover() {
		brief, remedy = "no mover", "start `dueq mover`"
	}
	c.addLate(late, SeverityProblem, brief, "a job that was due "+textfmt.FormatRounded(late)+" ago is still scheduled", remedy)
}

// checkReady looks for ready jobs that no worker has started.
func (c *queueCheck) checkReady() {
	s := &c.stats
	late := s.Waited(s.NextReadyDue)
	if late < lateNotice {
		return
	}
	seen := fmt.Sprintf("the next of %s was due %s ago", textfmt.Count(s.Ready, "ready job"), textfmt.FormatRounded(late))
	limited := func(limit string) {
		c.addLate(late, SeverityWarning, "limited to "+limit, seen+", and the queue is limited to "+limit,
			"if that is not meant, raise the limits that `dueq queue limit "+c.argument()+"` shows")
	}
	switch obstacle := c.obstacle(); {
	case obstacle == paused, obstacle == noHandler: // they have their own findings
	case obstacle == noWorker:
		c.addLate(late, SeverityProblem, "no worker", seen, c.startWorker())
	case obstacle == noMemory:
		c.addLate(late, SeverityProblem, "Redis is full", seen+", and none starts because they add to a Redis that is well past its maxmemory",
			"raise maxmemory, or free some by cancelling jobs; they go on by themselves")
	case obstacle == concurrencyLimit:
		limited(fmt.Sprintf("%d at a time", s.Flow.Concurrency))
	case obstacle == rateLimit:
		limited(s.Flow.Rate.String())
	case s.Suspects > 0:
		remedy := "find in the workers' logs what kills them, and cancel that job; more pools run more suspects, but a higher --concurrency does not"
		if s.Suspects < s.Ready {
			remedy += "; for the other jobs, start more workers"
		}
		suspects := textfmt.Count(s.Suspects, "suspect")
		c.addLate(late, SeverityProblem, suspects+" of killing a worker",
			seen+", with "+suspects+": jobs whose worker has died under them twice, which each pool runs one at a time", remedy)
	default:
		c.addLate(late, SeverityProblem, "workers are busy", fmt.Sprintf("%s, with %d processing", seen, s.Processing), "start more workers, or raise their --concurrency")
	}
}

// recoveryTime is longer than a leader takes to recover a pool's jobs, also after an outage.
const recoveryTime = 30 * time.Second

func (c *queueCheck) checkStuck() {
	for _, p := range c.pools {
		if over := c.stats.Waited(p.LeaseEnds); p.Expired && p.Processing > 0 {
			c.add(checkStuck.finding(problemIf(c.noMover() || over > recoveryTime),
				fmt.Sprintf("the worker %s holds %s, and its lease ended %s ago", p.ID, textfmt.Count(p.Processing, "job"), textfmt.FormatRounded(over)),
				"run `dueq recover`; a leading mover does that by itself").briefly("a dead worker holds jobs"))
		}
		for _, o := range p.Overruns {
			ran, timeout := c.stats.Waited(o.Started), time.Duration(o.Timeout*float64(time.Second))
			if !p.Expired {
				c.add(checkStuck.finding(problemIf(ran > 2*timeout),
					fmt.Sprintf("the handler of %q %q has run for %s in the worker %s, with a timeout of %s", o.Kind, o.Key, textfmt.FormatRounded(ran), p.ID, textfmt.FormatRounded(timeout)),
					"make the handler heed its context; restarting that worker ends it, and the job runs again").briefly("a handler outlasts its timeout"))
			}
		}
	}
}

// checkPutOff looks for a job that workers cannot handle. Such a job is scheduled again each time,
// and so is never late.
func (c *queueCheck) checkPutOff(ctx context.Context) error {
	if c.stats.LastPutOff == (record.ID{}) {
		return nil
	}
	var example *store.Stored
	note := func(j *store.Stored) {
		if example == nil && j.Cause == record.Waiting {
			example = j
		}
	}
	last, err := c.queue.Describe(ctx, c.stats.LastPutOff)
	for i := range last {
		note(&last[i])
	}
	if err == nil && example == nil {
		_, err = c.sampleFront(ctx, store.Scheduled, note)
	}
	if example == nil {
		return err
	}
	c.putOffKind = example.Kind
	if c.handles(example.Kind) {
		c.add(checkKinds.warning(fmt.Sprintf("jobs of %q are put off until a worker can handle them: %.200s", example.Kind, example.Reason()),
			"see them with `dueq job errors "+c.flag()+"`; once a worker can handle them, they run within 5 minutes").briefly("jobs are put off"))
	} else {
		c.add(c.unhandled(example.Kind, true))
	}
	return err
}

// unhandled is the finding for a kind that has no handler.
func (c *queueCheck) unhandled(kind string, anyDue bool) Finding {
	seen := fmt.Sprintf("no worker has a handler for %q, which has jobs to come", kind)
	if anyDue {
		seen = fmt.Sprintf("no worker has a handler for %q, whose jobs are due and wait for one", kind)
	}
	remedy := fmt.Sprintf("start a worker that has one, or drop the jobs with `dueq queue purge --kind %s %s`", textfmt.ShellQuote(kind), c.argument())
	return checkKinds.finding(problemIf(anyDue), seen, remedy).briefly("no handler for " + kind)
}

// manyFailures is how many jobs or attempts it takes to make a problem out of a warning.
const manyFailures = 10

// checkDying looks for jobs that have died lately. Retrying or deleting them ends the finding.
func (c *queueCheck) checkDying() {
	if n := c.stats.RecentlyDead; n > 0 {
		seen := fmt.Sprintf("%s died in the last %.0f minutes", textfmt.Count(n, "job"), store.RecentDeaths.Minutes())
		c.add(checkDying.finding(problemIf(n >= manyFailures), seen, c.seeErrors()).briefly("jobs are dying"))
	}
}

// checkFailing compares failures with successes. It counts each retrying job as a failure even if its
// last attempt was long ago, or a long backoff would hide it.
func (c *queueCheck) checkFailing() {
	s := &c.stats
	failed := max(s.Recent.Failed, int64(s.Retrying))
	if share := float64(failed) / float64(failed+s.Recent.Done); s.Retrying > 0 && share >= 0.2 {
		seen := fmt.Sprintf("%s to retry; in the last %.0f minutes, %s failed and %d succeeded",
			textfmt.Count(s.Retrying, "job"), store.RecentRuns.Minutes(), textfmt.Count(int(s.Recent.Failed), "attempt"), s.Recent.Done)
		c.add(checkFailing.finding(problemIf(failed >= manyFailures && share >= 0.5), seen, c.seeErrors()).briefly("jobs are failing"))
	}
}

// checkHandlers looks for pools whose handlers cannot run. It names the first.
func (c *queueCheck) checkHandlers() {
	broken := c.notReady()
	if len(broken) == 0 {
		return
	}
	where := "the worker " + broken[0].ID
	if c.stats.Pools > 1 {
		where = fmt.Sprintf("%d of %d workers, such as %s", len(broken), c.stats.Pools, broken[0].ID)
	}
	seen := "the handler fails to start in " + where + ": " + broken[0].NotReady
	c.add(checkHandlers.problem(seen, "mend that, or roll the deploy back; the worker goes on by itself, and no job uses an attempt meanwhile").briefly("the handler fails to start"))
}
