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

// Waiting makes only the checks of [Diagnose] that say why jobs wait or fail, and returns their findings.
// It checks the relays and the queues in stats. For a healthy queue it reads nothing beyond the
// stats given.
func Waiting(ctx context.Context, s *store.Store, stats map[string]store.Stats) []Finding {
	relays := make(chan []Finding, 1)
	go func() { // beside the rest: in a cluster, their shard may be down
		ctx, cancel := context.WithTimeout(ctx, store.ShardPatience)
		defer cancel()
		relays <- diagnoseRelays(ctx, s)
	}()
	noMover := NoMover(ctx, s)
	var (
		found    []Finding
		troubled []string
	)
	check := func(q store.Whole) *queueCheck {
		return &queueCheck{snapshot: snapshot{queue: q, stats: stats[q.Name], noMover: noMover}}
	}
	for name := range stats {
		if e := check(s.Whole(name)); e.needsPools() || e.stats.HeldGroups+e.stats.DeadInLine > 0 {
			troubled = append(troubled, name)
		} else {
			e.checkStats()
			found = append(found, e.found...)
		}
	}
	findings, errs := store.ReadWholes(ctx, s, troubled, func(q store.Whole) (_ []Finding, err error) {
		e := check(q)
		if e.pools, err = q.Pools(ctx); err == nil {
			err = e.checkWaiting(ctx)
		}
		return e.found, err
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

// needsPools reports whether the checks of checkWaiting may depend on the queue's pools.
func (e *queueCheck) needsPools() bool {
	s := &e.stats
	return s.ExpiredPools > 0 || s.AnyNotReady || s.Waited(s.OldestStart) >= lateNotice || s.LastPutOff != record.ID{} || s.Flow.Concurrency > 0 && s.Waited(s.NextReadyDue) >= lateNotice
}

// checkWaiting says why jobs wait or fail.
func (e *queueCheck) checkWaiting(ctx context.Context) error {
	e.checkHandlers()
	e.checkStats()
	e.checkStuck()
	if err := e.checkPutOff(ctx); err != nil {
		return err
	}
	return cmp.Or(e.checkDeadInLine(ctx), e.checkGroups(ctx))
}

func (e *queueCheck) checkStats() {
	e.checkDying()
	e.checkFailing()
	e.checkPaused()
	e.checkCapacity()
	e.checkWorkers()
	e.checkUnmoved()
	e.checkReady()
}

func (e *queueCheck) checkPaused() {
	flow, length, brief := e.stats.Flow, "until it is resumed", "paused"
	if !flow.Resumes.IsZero() {
		length = "for another " + textfmt.FormatRounded(flow.Resumes.Sub(e.stats.Now))
		brief += " " + length
	}
	if flow.Paused {
		e.add(checkPaused.warning(fmt.Sprintf("paused %s, with %s", length, textfmt.Count(e.stats.Ready, "ready job")), "run `dueq queue resume "+e.argument()+"`").briefly(brief))
	} else if e.stats.PausedParts > 0 {
		seen := fmt.Sprintf("only %d of its %d parts are paused, since a pause or a resume did not reach all", e.stats.PausedParts, len(e.stats.Parts))
		e.add(checkPaused.warning(seen, "repeat `dueq queue pause "+e.argument()+"` or `dueq queue resume "+e.argument()+"`").briefly("partly paused"))
	}
}

func (e *queueCheck) checkCapacity() {
	s := &e.stats
	if s.Flow.Capacity == 0 || s.Room > 0 {
		return
	}
	seen := fmt.Sprintf("full, with %s and a capacity of %d, so new jobs are refused", textfmt.Count(s.Scheduled+s.Ready, "waiting job"), s.Flow.Capacity)
	if s.Scheduled+s.Ready < s.Flow.Capacity {
		seen = fmt.Sprintf("a part has used up its share of the capacity of %d, so some new jobs are refused", s.Flow.Capacity)
	}
	e.add(checkCapacity.problem(seen, "find out what fills it, or raise the capacity with `dueq queue limit --capacity N "+e.argument()+"`").briefly("full"))
}

func (e *queueCheck) checkWorkers() {
	s := &e.stats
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
	e.add(checkWorkers.is(problemIf(s.Ready > 0 && !s.Flow.Paused), "no worker, and "+jobs, e.startWorker()).briefly("no worker"))
}

// A burst may make jobs wait for a moment. A wait is mentioned from lateNotice on, is a warning
// from lateWarning on, and can be a problem from lateProblem on.
const lateNotice, lateWarning, lateProblem = time.Second, 10 * time.Second, time.Minute

// addLate adds a finding about a wait. Its severity grows with the wait, up to worst.
func (e *queueCheck) addLate(late time.Duration, worst Severity, brief, seen, remedy string) {
	switch {
	case late < lateNotice:
	case late < lateWarning:
		e.add(checkLate.ok(seen).briefly(brief))
	case late < lateProblem:
		e.add(checkLate.warning(seen, remedy).briefly(brief))
	default:
		e.add(checkLate.is(worst, seen, remedy).briefly(brief))
	}
}

func (e *queueCheck) checkUnmoved() {
	late := e.stats.Waited(e.stats.NextDue)
	if late < lateNotice {
		return
	}
	brief, remedy := "the mover is behind", "the leading mover is behind or failing: look in its log"
	if e.noMover() {
		brief, remedy = "no mover", "start `dueq mover`"
	}
	e.addLate(late, SeverityProblem, brief, "a job that was due "+textfmt.FormatRounded(late)+" ago is still scheduled", remedy)
}

func (e *queueCheck) checkReady() {
	s := &e.stats
	late := s.Waited(s.NextReadyDue)
	if late < lateNotice {
		return
	}
	seen := fmt.Sprintf("the next of %s was due %s ago", textfmt.Count(s.Ready, "ready job"), textfmt.FormatRounded(late))
	limited := func(limit string) {
		e.addLate(late, SeverityWarning, "limited to "+limit, seen+", and the queue is limited to "+limit,
			"if that is not meant, raise the limits that `dueq queue limit "+e.argument()+"` shows")
	}
	switch obstacle := e.obstacle(); {
	case obstacle == paused, obstacle == noHandler: // they have their own findings
	case obstacle == noWorker:
		e.addLate(late, SeverityProblem, "no worker", seen, e.startWorker())
	case obstacle == noMemory:
		e.addLate(late, SeverityProblem, "Redis is full", seen+", and none starts because they add to a Redis that is well past its maxmemory",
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
		e.addLate(late, SeverityProblem, suspects+" of killing a worker",
			seen+", with "+suspects+": jobs whose worker has died under them twice, which each pool runs one at a time", remedy)
	default:
		e.addLate(late, SeverityProblem, "workers are busy", fmt.Sprintf("%s, with %d processing", seen, s.Processing), "start more workers, or raise their --concurrency")
	}
}

// recoveryTime is longer than a leader takes to recover a pool's jobs, also after an outage.
const recoveryTime = 30 * time.Second

func (e *queueCheck) checkStuck() {
	for _, p := range e.pools {
		if over := e.stats.Waited(p.LeaseEnds); p.Expired && p.Processing > 0 {
			e.add(checkStuck.is(problemIf(e.noMover() || over > recoveryTime),
				fmt.Sprintf("the worker %s holds %s, and its lease ended %s ago", p.ID, textfmt.Count(p.Processing, "job"), textfmt.FormatRounded(over)),
				"run `dueq recover`; a leading mover does that by itself").briefly("a dead worker holds jobs"))
		}
		for _, o := range p.Overruns {
			ran, timeout := e.stats.Waited(o.Started), time.Duration(o.Timeout*float64(time.Second))
			if !p.Expired {
				e.add(checkStuck.is(problemIf(ran > 2*timeout),
					fmt.Sprintf("the handler of %q %q has run for %s in the worker %s, with a timeout of %s", o.Kind, o.Key, textfmt.FormatRounded(ran), p.ID, textfmt.FormatRounded(timeout)),
					"make the handler heed its context; restarting that worker ends it, and the job runs again").briefly("a handler outlasts its timeout"))
			}
		}
	}
}

// checkPutOff looks for a job that workers cannot handle. Such a job is scheduled again each time,
// and so is never late.
func (e *queueCheck) checkPutOff(ctx context.Context) error {
	if e.stats.LastPutOff == (record.ID{}) {
		return nil
	}
	var example *store.Stored
	note := func(j *store.Stored) {
		if example == nil && j.Cause == record.Waiting {
			example = j
		}
	}
	last, err := e.queue.Describe(ctx, e.stats.LastPutOff)
	for i := range last {
		note(&last[i])
	}
	if err == nil && example == nil {
		_, err = e.sampleFront(ctx, store.Scheduled, note)
	}
	if example == nil {
		return err
	}
	e.putOffKind = example.Kind
	if !e.handles(example.Kind) {
		e.add(e.unhandled(example.Kind, true))
		return err
	}
	e.add(checkKinds.warning(fmt.Sprintf("jobs of %q are put off until a worker can handle them: %.200s", example.Kind, example.Reason()),
		"see them with `dueq job errors "+e.flag()+"`; once a worker can handle them, they run within 5 minutes").briefly("jobs are put off"))
	return err
}

// unhandled is the finding for a kind that has no handler.
func (e *queueCheck) unhandled(kind string, anyDue bool) Finding {
	seen := fmt.Sprintf("no worker has a handler for %q, which has jobs to come", kind)
	if anyDue {
		seen = fmt.Sprintf("no worker has a handler for %q, whose jobs are due and wait for one", kind)
	}
	remedy := fmt.Sprintf("start a worker that has one, or drop the jobs with `dueq queue purge --kind %s %s`", textfmt.ShellQuote(kind), e.argument())
	return checkKinds.is(problemIf(anyDue), seen, remedy).briefly("no handler for " + kind)
}
