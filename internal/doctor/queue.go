package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/shellword"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/timetext"
)

// A queueCheck runs the checks of one queue, and holds their findings.
type queueCheck struct {
	queue      *store.Queue
	leader     string
	stats      store.Stats
	pools      []store.Pool
	crons      []store.StoredCron
	found      []Finding
	incomplete bool // the checks could not all be made
}

func (e *queueCheck) add(found ...Finding) {
	for _, d := range found {
		d.Queue = e.queue.Name
		e.found = append(e.found, d)
	}
}

// flag returns the queue as a flag of a command to paste.
func (e *queueCheck) flag() string { return "--queue " + shellword.Quote(e.queue.Name) }

// argument returns the queue as the last argument of such a command.
func (e *queueCheck) argument() string { return lastArgument(e.queue.Name) }

func lastArgument(name string) string {
	if strings.HasPrefix(name, "-") {
		return "-- " + shellword.Quote(name)
	}
	return shellword.Quote(name)
}

func (e *queueCheck) run(ctx context.Context) {
	wrong, err := e.queue.WrongKeys(ctx)
	e.add(wrongTypes(wrong)...)
	if len(wrong) > 0 {
		e.incomplete = true
		return
	}
	if err == nil {
		err = e.read(ctx)
	}
	if err == nil {
		e.checkWorkers()
		e.checkLate()
		e.checkPaused()
		e.checkStuck()
		e.checkDead()
		e.checkCrons()
		err = e.checkKinds(ctx)
	}
	if err == nil {
		err = e.checkGroups(ctx)
	}
	if err == nil {
		err = e.checkData(ctx)
	}
	e.incomplete = err != nil
	if e.incomplete {
		e.add(checkReach.failed(err))
	}
}

func (e *queueCheck) read(ctx context.Context) (err error) {
	if e.stats, err = e.queue.Stats(ctx); err != nil {
		return err
	}
	if e.pools, err = e.queue.Pools(ctx); err != nil {
		return err
	}
	e.crons, err = e.queue.Crons(ctx)
	return err
}

func (e *queueCheck) checkWorkers() {
	s, remedy := e.stats, "start a worker for it, such as `dueq worker "+e.flag()+" --exec CMD`"
	switch {
	case s.Pools > 0:
	case s.Ready > 0:
		e.add(checkWorkers.is(problemIf(!s.Flow.Paused), "no worker, and "+plural(s.Ready, "ready job"), remedy))
	case s.Scheduled > 0:
		e.add(checkWorkers.warning("no worker, and "+plural(s.Scheduled, "scheduled job"), remedy))
	case len(e.crons) > 0:
		e.add(checkWorkers.warning("no worker, and "+plural(len(e.crons), "recurring job"), remedy))
	}
}

// A burst may make jobs wait for a moment. These are waits beyond that.
const lateWarning, lateProblem = 10 * time.Second, time.Minute

func (e *queueCheck) waited(since time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return e.stats.Now.Sub(since)
}

func (e *queueCheck) checkLate() {
	s := e.stats
	if late := e.waited(s.NextDue); late >= lateWarning {
		remedy := "the leading mover is behind or failing: look in its log"
		if e.leader == "" {
			remedy = "start `dueq mover`"
		}
		e.add(checkLate.is(problemIf(late >= lateProblem), "a job that was due "+timetext.FormatRounded(late)+" ago is still scheduled", remedy))
	}
	late := e.waited(s.NextReadyDue)
	if late < lateWarning || s.Flow.Paused {
		return
	}
	seen := fmt.Sprintf("the next of %s was due %s ago", plural(s.Ready, "ready job"), timetext.FormatRounded(late))
	switch {
	case s.Pools == 0:
		e.add(checkLate.is(problemIf(late >= lateProblem), seen, "start a worker for the queue"))
	case s.Hold != store.NotHeld, s.Flow.Concurrency > 0 && store.Held(e.pools) >= s.Flow.Concurrency:
		e.add(checkLate.warning(seen+", and the queue is limited", "if that is not meant, raise the limits that `dueq queue limit "+e.argument()+"` shows"))
	case s.Suspects > 0:
		remedy := "find in the workers' logs what kills them, and cancel that job; more pools run more suspects, but a higher --concurrency does not"
		if s.Suspects < s.Ready {
			remedy += "; for the other jobs, start more workers"
		}
		e.add(checkLate.is(problemIf(late >= lateProblem), fmt.Sprintf(
			"%s, with %s: jobs whose worker has died under them twice, which each pool runs one at a time", seen, plural(s.Suspects, "suspect")), remedy))
	default:
		e.add(checkLate.is(problemIf(late >= lateProblem), fmt.Sprintf("%s, with %d processing", seen, s.Processing),
			"start more workers, or raise their --concurrency"))
	}
}

func (e *queueCheck) checkPaused() {
	flow, length := e.stats.Flow, "until it is resumed"
	if !flow.Resumes.IsZero() {
		length = "for another " + timetext.FormatRounded(flow.Resumes.Sub(e.stats.Now))
	}
	if flow.Paused {
		e.add(checkPaused.warning(fmt.Sprintf("paused %s, with %s", length, plural(e.stats.Ready, "ready job")), "run `dueq queue resume "+e.argument()+"`"))
	}
}

// recoveryTime is longer than a leader takes to recover a pool's jobs, also after an outage.
const recoveryTime = 30 * time.Second

func (e *queueCheck) checkStuck() {
	for _, p := range e.pools {
		if over := max(e.waited(p.LeaseEnds), 0); p.Expired && p.Holds > 0 {
			e.add(checkStuck.is(problemIf(e.leader == "" || over > recoveryTime),
				fmt.Sprintf("the worker %s holds %s, and its lease ended %s ago", p.ID, plural(p.Holds, "job"), timetext.FormatRounded(over)),
				"run `dueq recover`; a leading mover does that by itself"))
		}
	}
}

func (e *queueCheck) checkDead() {
	if e.stats.Dead > 0 {
		e.add(checkDead.warning(plural(e.stats.Dead, "dead job"), fmt.Sprintf(
			"see why with `dueq job list %s --state dead`; then `dueq job retry --all %[1]s`, or `dueq queue purge --state dead %s`", e.flag(), e.argument())))
	}
}

func (e *queueCheck) checkCrons() {
	for _, c := range e.crons {
		if c.Err != nil {
			e.add(checkCrons.problem(fmt.Sprintf("the recurring job %q cannot be read, and does not fire", c.Name),
				fmt.Sprintf("set it again, or run `dueq cron remove %s %s`", e.flag(), lastArgument(c.Name))))
		}
	}
}

func (e *queueCheck) handled(kind string) bool {
	return slices.ContainsFunc(e.pools, func(p store.Pool) bool {
		return !p.Expired && slices.ContainsFunc(p.Kinds, func(pattern string) bool { return dispatch.Match(pattern, kind) })
	})
}

// checkKinds looks for jobs that none of the queue's workers can run. The set of
// kinds only says whether to look, since a kind stays in it after its last job.
func (e *queueCheck) checkKinds(ctx context.Context) error {
	if !slices.ContainsFunc(e.pools, func(p store.Pool) bool { return !p.Expired }) {
		return nil
	}
	kinds, err := e.queue.Kinds(ctx)
	if err != nil {
		return err
	}
	due, whole := map[string]bool{}, true // for each kind without a handler, whether a job of it is due
	for _, c := range e.crons {
		if c.Err == nil && !e.handled(c.Kind) {
			due[c.Kind] = false
		}
	}
	if slices.ContainsFunc(kinds, func(kind string) bool { return !e.handled(kind) }) {
		whole, err = e.sample(ctx, func(j *store.Stored) {
			if j.State != store.Dead && !e.handled(j.Kind) {
				due[j.Kind] = due[j.Kind] || j.State != store.Scheduled || j.Cause == record.Waiting || !j.Due.After(e.stats.Now)
			}
		})
	}
	e.add(checkKinds.ok("").sampled(!whole))
	for _, kind := range slices.Sorted(maps.Keys(due)) {
		seen := fmt.Sprintf("no worker has a handler for %q, which has jobs to come", kind)
		if due[kind] {
			seen = fmt.Sprintf("no worker has a handler for %q, whose jobs are put off and after a day are dead", kind)
		}
		e.add(checkKinds.is(problemIf(due[kind]), seen, fmt.Sprintf(
			"start a worker that has one, or drop the jobs with `dueq queue purge --kind %s %s`", shellword.Quote(kind), e.argument())).sampled(!whole))
	}
	return err
}

// sample visits jobs from all over the queue and, unless that was all of them,
// those that are next to run.
func (e *queueCheck) sample(ctx context.Context, visit func(*store.Stored)) (whole bool, err error) {
	for _, state := range []store.State{"", store.Scheduled, store.Ready} {
		at := &store.Cursor{}
		for pages := 0; at != nil && pages < store.SamplePages; pages++ {
			var page []store.Listed
			if state == "" {
				page, at, err = e.queue.Scan(ctx, *at)
			} else {
				page, at, err = e.queue.List(ctx, state, "", *at)
			}
			if err != nil {
				return false, err
			}
			for i := range page {
				visit(&page[i].Stored)
			}
		}
		if state == "" && at == nil {
			return true, nil
		}
	}
	return false, nil
}

var faults = []struct {
	fault      store.Fault
	status     severity
	noun, what string
}{
	{store.StrandedRecord, severityProblem, "job", "that no ticket reaches, and that will never run"},
	{store.UnreadableRecord, severityProblem, "record", "that cannot be read"},
	{store.StrayTicket, severityProblem, "ticket", "whose job is lost"},
	{store.StrayPayload, severityWarning, "payload", "without a job"},
}

func (e *queueCheck) checkData(ctx context.Context) error {
	audit, err := e.queue.Audit(ctx)
	e.add(checkData.ok("").sampled(audit.Sampled))
	for _, f := range faults {
		if n := audit.Counts[f.fault]; n > 0 {
			seen := plural(n, f.noun) + " " + f.what
			if id, ok := audit.Examples[f.fault]; ok {
				seen += fmt.Sprintf(", such as %q %q", id.Kind, id.Key)
			}
			e.add(checkData.is(f.status, seen, repairRemedy).sampled(audit.Sampled))
		}
	}
	return err
}
