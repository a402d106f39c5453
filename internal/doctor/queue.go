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
	putOffKind string // one that a finding already names
	incomplete bool   // the checks could not all be made
}

func (e *queueCheck) add(found ...Finding) {
	for _, d := range found {
		d.Queue = e.queue.Name
		e.found = append(e.found, d)
	}
}

func (e *queueCheck) run(ctx context.Context) {
	ofParts, err := store.ReadParts(e.queue, func(q *store.Queue) ([]store.WrongKey, error) { return q.WrongKeys(ctx) })
	wrong := slices.Concat(ofParts...)
	e.add(wrongTypes(wrong)...)
	if len(wrong) > 0 {
		e.incomplete = true
		return
	}
	if err == nil {
		err = e.read(ctx)
	}
	if err == nil {
		e.crons, err = e.queue.Crons(ctx)
	}
	if err == nil {
		err = e.checkWaiting(ctx)
	}
	if err == nil {
		e.checkDead()
		e.checkCrons()
		err = e.checkKinds(ctx)
	}
	if err == nil {
		err = e.checkRenames(ctx)
	}
	if err == nil {
		err = e.checkData(ctx)
	}
	e.incomplete = err != nil
	if e.incomplete {
		e.add(checkReach.failed(err))
	}
}

func (e *queueCheck) checkDead() {
	if e.stats.Dead > 0 {
		e.add(checkDead.warning(textfmt.Count(e.stats.Dead, "dead job"), fmt.Sprintf(
			"see why with `dueq job errors %s`; then `dueq job retry --all %[1]s`, or `dueq queue purge --state dead %s`", e.flag(), e.argument())))
	}
}

func (e *queueCheck) checkCrons() {
	for _, c := range e.crons {
		if c.Err != nil {
			e.add(checkCrons.problem(fmt.Sprintf("the recurring job %q cannot be read, and does not fire", c.Name),
				fmt.Sprintf("set it again, or run `dueq cron remove %s %s`", e.flag(), lastArgument(c.Name))))
		} else if c.Paused {
			e.add(checkCrons.warning(fmt.Sprintf("the recurring job %q is paused", c.Name), fmt.Sprintf("run `dueq cron resume %s %s`", e.flag(), lastArgument(c.Name))))
		}
	}
}

// checkKinds looks for jobs that none of the queue's workers can run. The set of
// kinds only says whether to look, since a kind stays in it after its last job.
func (e *queueCheck) checkKinds(ctx context.Context) error {
	if !slices.ContainsFunc(e.pools, func(p store.Pool) bool { return !p.Expired }) {
		return nil
	}
	kinds, err := store.ReadParts(e.queue, func(q *store.Queue) ([]string, error) { return q.Kinds(ctx) })
	if err != nil {
		return err
	}
	due, whole := map[string]bool{}, true // for each kind without a handler, whether a job of it is due
	for _, c := range e.crons {
		if c.Err == nil && !e.handles(c.Kind) {
			due[c.Kind] = false
		}
	}
	if slices.ContainsFunc(slices.Concat(kinds...), func(kind string) bool { return !e.handles(kind) }) {
		whole, err = e.sample(ctx, func(j *store.Stored) {
			if j.State != store.Dead && !e.handles(j.Kind) {
				due[j.Kind] = due[j.Kind] || j.State != store.Scheduled || j.Cause == record.Waiting || !j.Due.After(e.stats.Now)
			}
		})
	}
	e.add(checkKinds.ok("").sampled(!whole))
	for _, kind := range slices.Sorted(maps.Keys(due)) {
		if kind != e.putOffKind {
			e.add(e.unhandled(kind, due[kind]).sampled(!whole))
		}
	}
	return err
}

// sample visits jobs from all over the queue and, unless that covered every job, also the jobs that
// are next to run.
func (e *queueCheck) sample(ctx context.Context, visit func(*store.Stored)) (whole bool, err error) {
	if whole, err = e.sampleFront(ctx, "", visit); whole || err != nil {
		return whole, err
	}
	if _, err = e.sampleFront(ctx, store.Scheduled, visit); err == nil {
		_, err = e.sampleFront(ctx, store.Ready, visit)
	}
	return false, err
}

// sampleFront visits the first jobs in a state or, if state is "", the first records of an
// unordered scan. It reports whether it visited all of them.
func (e *queueCheck) sampleFront(ctx context.Context, state store.State, visit func(*store.Stored)) (whole bool, err error) {
	at := &store.Cursor{}
	for pages := 0; at != nil && pages < store.SamplePages+len(e.stats.Parts); pages++ {
		var page []store.Listed
		if state == "" {
			page, at, err = e.queue.Scan(ctx, *at)
		} else {
			page, at, err = e.queue.List(ctx, store.Selection{State: state}, *at)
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

func (e *queueCheck) checkData(ctx context.Context) error {
	audits, err := store.ReadParts(e.queue, func(q *store.Queue) (store.Audit, error) { return q.Audit(ctx) })
	sampled := slices.ContainsFunc(audits, func(a store.Audit) bool { return a.Sampled })
	e.add(checkData.ok("").sampled(sampled))
	for _, f := range faults {
		n, example := 0, ""
		for _, audit := range audits {
			n += audit.Counts[f.fault]
			if id, ok := audit.Examples[f.fault]; ok {
				example = fmt.Sprintf(", such as %q %q", id.Kind, id.Key)
			}
		}
		if n > 0 {
			e.add(checkData.is(f.status, textfmt.Count(n, f.noun)+" "+f.what+example, repairRemedy).sampled(sampled))
		}
	}
	return err
}
