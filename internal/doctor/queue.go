package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// A queueCheck runs the checks of one queue, and holds their findings.
type queueCheck struct {
	snapshot
	crons      []store.StoredCron
	found      []Finding
	putOffKind string // a kind without a handler that a finding already names
	incomplete bool   // the checks could not all be made
	// sampledKinds and sampledData say that those checks looked at only some of the jobs.
	sampledKinds, sampledData bool
}

func (c *queueCheck) add(found ...Finding) {
	for _, f := range found {
		f.Queue = c.queue.Name
		c.found = append(c.found, f)
	}
}

// run makes all the checks, up to the first that fails.
func (c *queueCheck) run(ctx context.Context) {
	ofParts, err := store.ReadParts(c.queue, func(q *store.Queue) ([]store.WrongKey, error) { return q.WrongKeys(ctx) })
	if wrong := slices.Concat(ofParts...); len(wrong) > 0 {
		c.add(wrongTypes(wrong)...)
		c.incomplete = true
		return
	}
	if err == nil {
		c.stats, err = c.queue.Stats(ctx)
	}
	if err == nil {
		c.crons, err = c.queue.Crons(ctx)
	}
	if err == nil {
		err = c.checkWaiting(ctx)
	}
	if err == nil {
		c.checkDead()
		c.checkCrons()
		err = c.checkKinds(ctx)
	}
	if err == nil {
		err = c.checkRenames(ctx)
	}
	if err == nil {
		err = c.checkData(ctx)
	}
	if err != nil {
		c.fail(err)
	}
}

// fail notes that a call to Redis has ended the checks.
func (c *queueCheck) fail(err error) {
	c.add(checkReach.failed(err))
	c.incomplete = true
}

func (c *queueCheck) checkDead() {
	if c.stats.Dead > 0 {
		c.add(checkDead.warning(textfmt.Count(c.stats.Dead, "dead job"), fmt.Sprintf(
			"see why with `dueq job errors %s`; then `dueq job retry --all %[1]s`, or `dueq queue purge --state dead %s`", c.flag(), c.argument())))
	}
}

func (c *queueCheck) checkCrons() {
	for _, cron := range c.crons {
		if cron.Err != nil {
			c.add(checkCrons.problem(fmt.Sprintf("the recurring job %q cannot be read, and does not fire", cron.Name),
				fmt.Sprintf("set it again, or run `dueq cron remove %s %s`", c.flag(), lastArgument(cron.Name))))
		} else if cron.Paused {
			c.add(checkCrons.warning(fmt.Sprintf("the recurring job %q is paused", cron.Name), fmt.Sprintf("run `dueq cron resume %s %s`", c.flag(), lastArgument(cron.Name))))
		}
	}
}

// checkKinds looks for jobs that none of the queue's workers can run. The queue's set of kinds only
// says whether to look at the jobs, since a kind stays in that set after its last job has gone.
func (c *queueCheck) checkKinds(ctx context.Context) error {
	if !slices.ContainsFunc(c.pools, func(p store.Pool) bool { return !p.Expired }) {
		return nil
	}
	kinds, err := store.ReadParts(c.queue, func(q *store.Queue) ([]string, error) { return q.Kinds(ctx) })
	if err != nil {
		return err
	}
	due, whole := map[string]bool{}, true // for each kind without a handler, whether a job of it is due
	for _, cron := range c.crons {
		if cron.Err == nil && !c.handles(cron.Kind) {
			due[cron.Kind] = false
		}
	}
	if slices.ContainsFunc(slices.Concat(kinds...), func(kind string) bool { return !c.handles(kind) }) {
		whole, err = c.sample(ctx, func(j *store.Stored) {
			if j.State != store.Dead && !c.handles(j.Kind) {
				due[j.Kind] = due[j.Kind] || j.State != store.Scheduled || j.Cause == record.Waiting || !j.Due.After(c.stats.Now)
			}
		})
	}
	c.sampledKinds = !whole
	for _, kind := range slices.Sorted(maps.Keys(due)) {
		if kind != c.putOffKind {
			c.add(c.unhandled(kind, due[kind]).sampled(!whole))
		}
	}
	return err
}

// sample visits jobs from all over the queue and, unless that covered every job, also the jobs that
// are next to run.
func (c *queueCheck) sample(ctx context.Context, visit func(*store.Stored)) (whole bool, err error) {
	if whole, err = c.sampleFront(ctx, "", visit); whole || err != nil {
		return whole, err
	}
	if _, err = c.sampleFront(ctx, store.Scheduled, visit); err == nil {
		_, err = c.sampleFront(ctx, store.Ready, visit)
	}
	return false, err
}

// sampleFront visits the first jobs in a state or, if state is "", the first records of an
// unordered scan. It reports whether it visited all of them.
func (c *queueCheck) sampleFront(ctx context.Context, state store.State, visit func(*store.Stored)) (whole bool, err error) {
	at := &store.Cursor{}
	for pages := 0; at != nil && pages < store.SamplePages+len(c.stats.Parts); pages++ {
		var page []store.Listed
		if state == "" {
			page, at, err = c.queue.Scan(ctx, *at)
		} else {
			page, at, err = c.queue.List(ctx, store.Selection{State: state}, *at)
		}
		if err != nil {
			return false, err
		}
		for i := range page {
			visit(&page[i].Stored)
		}
	}
	return at == nil, nil
}

var faults = []struct {
	fault      store.Fault
	status     Severity
	noun, what string
}{
	{store.StrandedRecord, SeverityProblem, "job", "that no ticket reaches, and that will never run"},
	{store.UnreadableRecord, SeverityProblem, "record", "that cannot be read"},
	{store.StrayTicket, SeverityProblem, "ticket", "whose job is lost"},
	{store.WrongIndex, SeverityProblem, "fault", "in the index of groups, tags or steps"},
	{store.StrayPayload, SeverityWarning, "payload", "without a job"},
}

func (c *queueCheck) checkData(ctx context.Context) error {
	audits, err := store.ReadParts(c.queue, func(q *store.Queue) (store.Audit, error) { return q.Audit(ctx) })
	c.sampledData = slices.ContainsFunc(audits, func(a store.Audit) bool { return a.Sampled })
	for _, f := range faults {
		n, example := 0, ""
		for _, audit := range audits {
			n += audit.Counts[f.fault]
			if id, ok := audit.Examples[f.fault]; ok {
				example = fmt.Sprintf(", such as %q %q", id.Kind, id.Key)
			}
		}
		if n > 0 {
			c.add(checkData.finding(f.status, textfmt.Count(n, f.noun)+" "+f.what+example, repairRemedy).sampled(c.sampledData))
		}
	}
	return err
}

// checkRenames says, for each former name in the queue, whether anything is left under it.
func (c *queueCheck) checkRenames(ctx context.Context) error {
	renames, err := c.queue.Renames(ctx)
	checked := map[string]bool{}
	for _, r := range renames {
		if !r.IsFormer || checked[r.Kind] {
			continue
		}
		checked[r.Kind] = true
		former := fmt.Sprintf("%s, a former name of %s", record.Name{Queue: c.queue.Name, Kind: r.Kind}, r.Other)
		list := fmt.Sprintf("`dueq job list %s --kind %s`", c.flag(), textfmt.ShellQuote(r.Kind))
		switch found, whole, err := c.queue.HasJobsOf(ctx, r.Kind); {
		case err != nil:
			return err
		case slices.ContainsFunc(c.crons, func(cron store.StoredCron) bool { return cron.Kind == r.Kind }):
			c.add(checkRenames.warning("a recurring job still makes jobs under "+former, "set it under the present name, and remove it here"))
		case found:
			c.add(checkRenames.ok("jobs or taken keys are left under " + former + ": keep its Formerly"))
		case whole:
			c.add(checkRenames.ok("nothing is left under " + former + ": its Formerly can go, once no producer uses that name"))
		default:
			c.add(checkRenames.unknown("the queue is too large to tell whether anything is left under "+former, "see whether "+list+" finds a job").sampled(true))
		}
	}
	return err
}
