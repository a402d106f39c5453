// Package check judges the history of a chaos run. It shares no code with the
// queue and never talks to Redis: it reads a directory that holds a journal for
// each life of each process, the fault log, the pool log, and a scan of Redis's keys.
package check

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// The files beside the journals, whose names end in ".journal".
const (
	// FaultLog has a line "KIND PROCESS FROM TO" for each fault.
	FaultLog = "faults.log"
	// PoolLog has a line "ASKED ANSWERED PID" whenever Redis, between those times, had a pool of that process.
	PoolLog = "pools.log"
	// Scan has a line "dead KEY CAUSE TIME" for each dead job, and "key NAME" for each
	// key without an expiry that Redis had once those were removed.
	Scan = "scan.txt"
)

// A Rule is a way in which a history can be wrong.
type Rule string

// The rules.
const (
	Lost      Rule = "lost"               // accepted, and neither done, cancelled nor dead with a reason
	Early     Rule = "early"              // started before its time, or before its retry's
	Cancelled Rule = "ran after cancel"   // started after a cancel that said it would not
	Repeated  Rule = "unexplained repeat" // ran again, and no fault accounts for it
	Phantom   Rule = "phantom"            // ran, though never offered or always refused
	Corrupt   Rule = "corrupt payload"    // arrived with other bytes than were sent
	Leftover  Rule = "left in Redis"      // a key that holds job data outlived the jobs

	Late        Rule = "started after deadline" // claimed after its deadline
	Expired     Rule = "expired in time"        // dead as expired, with no deadline that had passed
	Paused      Rule = "started in a pause"     // claimed during a confirmed pause
	TooFast     Rule = "over the rate"          // one more in a window than the rate and the burst allow
	TooMany     Rule = "over the concurrency"   // one more at once than the limit
	Overtaken   Rule = "urgent and overtaken"   // was ready while a plain job was claimed
	Misdated    Rule = "wrong claim time"       // the time given for its claim does not fit its handler's start
	DoubledTick Rule = "doubled tick"           // a tick's job ran again, and no fault accounts for it
	MissingTick Rule = "missing tick"           // a tick made no job, and no downtime accounts for it
	PausedTick  Rule = "tick in a pause"        // a tick made a job while its recurring job was paused

	LateRecovery Rule = "late recovery"         // a worker that was gone still held its jobs after the bound
	Miscounted   Rule = "wrong bulk count"      // a bulk cancel returned another number than it had to remove
	Survived     Rule = "ran after bulk cancel" // claimed after a bulk cancel that selected it had returned

	OutOfOrder   Rule = "out of order" // an ordered job began before the one ahead of it had ended
	Stuck        Rule = "stuck group"  // its turn had come, and it did not start
	GroupPaused  Rule = "started in a group's pause"
	GroupTooFast Rule = "over a group's rate"
	GroupTooMany Rule = "over a group's concurrency"
	Stale        Rule = "stale payload"         // a debounced key's last payload did not run, or did not run last
	Overlap      Rule = "overlapping follow-up" // two runs of a debounced key

	Replayed    Rule = "changed step"     // two runs of a job got different values from one step or wait
	LostSignal  Rule = "lost signal"      // the sender was told one thing, and the handler another
	WrongResult Rule = "wrong result"     // a wait for a job ended without that job's result
	TooSoon     Rule = "summary too soon" // it began before a member of its tag had finished

	MissedChain  Rule = "cancel missed a chain" // it found no job of a renamed kind, or the chain went on
	DoubledRound Rule = "doubled renewal"       // its key had two jobs, or its idempotency key changed
	WrongItems   Rule = "wrong gathered items"  // lost, doubled, out of order, or changed between attempts
)

var rules = []Rule{Lost, Early, Cancelled, Repeated, Phantom, Corrupt, Leftover,
	Late, Expired, Paused, TooFast, TooMany, Overtaken, Misdated, DoubledTick, MissingTick, PausedTick, LateRecovery, Miscounted, Survived,
	OutOfOrder, Stuck, GroupPaused, GroupTooFast, GroupTooMany, Stale, Overlap, Replayed, LostSignal, WrongResult, TooSoon,
	MissedChain, DoubledRound, WrongItems}

// causes are the reasons for a death, by their number in a record.
var causes = map[string]string{"1": "attempts", "2": "permanent", "3": "crashes", "4": "unhandled", "5": "unreadable", "6": "expired"}

// bookkeeping is the last part of the names of keys that hold no job.
var bookkeeping = []string{"queues", "leader", "retention", "relayed", "replicas", "meta", "history", "long", "pools", "leases", "limits", "pauses", "rates", "taken", "counts", "kept", "forwarded", "renames"}

// A Report is the verdict on a history.
type Report struct {
	// An accepted job is counted in the first of Done, Dead and Cancelled that fits, or is [Lost].
	Accepted, Done, Cancelled int
	// Dead counts jobs by reason.
	Dead map[string]int
	// Unconfirmed jobs were offered and never accepted, so they need not run.
	Unconfirmed int
	// Runs counts all starts of handlers, and Retries those that a handler asked for.
	Runs, Retries int
	// Limited counts the runs of the limited queue, and MostAtOnce the most of them at one time.
	Limited, MostAtOnce, Pauses int
	// Ticks made a job, and MissedTicks passed in downtime or a pause.
	Ticks, MissedTicks, CronPauses int
	// BulkCancels counts calls, and BulkCancelled sums what they returned. Those jobs are not in Accepted.
	BulkCancels, BulkCancelled int
	// Grouped counts the jobs of groups, and Debounced the keys that had debounced calls. Neither is in Accepted.
	Grouped, Debounced int
	// Revived counts the ordered jobs that died, held their line and were retried.
	Revived int
	// Members and Summaries count the jobs of campaigns, which are not in Accepted either.
	Members, Summaries int
	// Chains counts those of the renamed kind, Renewals their runs, and Items the confirmed calls that were gathered.
	Chains, Renewals, Items int
	// Rows counts the jobs that went through the outbox, also not in Accepted.
	Rows int
	// FromPHP counts the jobs that PHP offered. They are in Accepted or Unconfirmed too.
	FromPHP int
	// Failovers counts those that can have lost writes.
	Failovers int
	// Recoveries counts the workers that were gone for longer than a lease. SlowestRecovery is
	// the longest that one held its jobs after the last fault that could hold it up.
	Recoveries      int
	SlowestRecovery Time
	// Faults counts by role and kind, and Repeats by the fault that explains them.
	Faults, Repeats map[string]int
	// Violations describes each breach of each rule.
	Violations map[Rule][]string
}

// Dir judges the history in dir. An error means that it could not be read.
func Dir(dir fs.FS) (*Report, error) {
	h, err := read(dir)
	if err != nil {
		return nil, err
	}
	r := &Report{Dead: map[string]int{}, Faults: map[string]int{}, Repeats: map[string]int{}, Violations: map[Rule][]string{}}
	slices.SortFunc(h.faults, func(a, b fault) int { return cmp.Compare(a.from, b.from) })
	for _, f := range h.faults {
		r.Faults[f.String()]++
	}
	h.faults = slices.DeleteFunc(h.faults, fault.onlySlows)
	for _, f := range h.failovers {
		if f.process == "redis" {
			r.Failovers++
		}
	}
	for _, id := range slices.Sorted(maps.Keys(h.jobs)) {
		j := h.jobs[id]
		slices.SortFunc(j.runs, func(a, b *run) int { return cmp.Compare(a.start, b.start) })
		r.Runs += len(j.runs)
		r.checkFate(h, j)
		r.checkStarts(j)
		r.checkCancel(h, j)
		r.checkRepeats(h, j)
		r.checkClaimTimes(h, j)
		r.checkDeadline(h, j)
	}
	r.checkLimitedQueue(h)
	r.checkGroups(h)
	r.checkDebounced(h)
	r.checkCampaigns(h)
	r.checkChains(h)
	r.checkDigests(h)
	r.checkTicks(h)
	r.checkRecoveries(h)
	r.checkBulkCancels(h)
	for _, key := range h.keys {
		if !slices.Contains(bookkeeping, key[strings.LastIndex(key, ":")+1:]) {
			r.Violations[Leftover] = append(r.Violations[Leftover], key)
		}
	}
	return r, nil
}

func (r *Report) object(rule Rule, j *job, format string, args ...any) {
	text := fmt.Sprintf("job %d: ", j.id) + fmt.Sprintf(format, args...)
	for _, c := range j.calls {
		text += fmt.Sprintf("; offered by %s from %d to %d: %s", c.process, c.from, c.to, c.answer)
	}
	for _, run := range j.runs {
		text += fmt.Sprintf("; attempt %d on %s from %d to %d: %s", run.attempt, run.process, run.start, run.end, cmp.Or(run.outcome, "no end"))
	}
	r.Violations[rule] = append(r.Violations[rule], text)
}

func (r *Report) checkFate(h *history, j *job) {
	if j.isTick() {
		r.Ticks++
		if firstDone(j.runs) == nil && !slices.ContainsFunc(j.runs, h.mayUndoRun) {
			r.object(Lost, j, "a tick's job was never done")
		}
		return
	}
	if j.lot > 0 { // it never ends by itself, and its lot's count accounts for it
		return
	}
	if j.group > 0 {
		r.Grouped++
		if slices.ContainsFunc(j.runs, func(r *run) bool { return r.outcome == "died" }) {
			r.Revived++
		}
		if firstDone(j.runs) == nil {
			r.object(Lost, j, "a job of the group %d was never done", j.group)
		}
		return
	}
	if j.summary {
		r.Summaries++
		if firstDone(j.runs) == nil {
			r.object(Lost, j, "a campaign's summary was never done")
		}
		return
	}
	if j.viaOutbox {
		r.Rows++
		if j.key != "" && j.cancel == nil && firstDone(j.runs) == nil {
			r.object(Lost, j, "the job of a committed row was never done")
		}
		return
	}
	if j.inPHP {
		r.FromPHP++
	}
	if j.key == "" {
		r.Unconfirmed++
		return
	}
	r.Accepted++
	switch reason := causes[h.dead[j.key].cause]; {
	case firstDone(j.runs) != nil:
		r.Done++
	case reason != "":
		r.Dead[reason]++
	// A cancel that its caller repeats, after an unknown outcome, finds the job absent.
	case j.cancel != nil && j.cancel.answer != "" && (j.cancel.answer != "absent" || len(h.during(*j.cancel)) > 0):
		r.Cancelled++
	default:
		r.object(Lost, j, "neither done, dead nor cancelled")
	}
}

// firstDone returns the first of runs that was done, or nil.
func firstDone(runs []*run) *run {
	if i := slices.IndexFunc(runs, func(r *run) bool { return r.outcome == "done" }); i >= 0 {
		return runs[i]
	}
	return nil
}

func (r *Report) checkStarts(j *job) {
	if len(j.runs) > 0 && !j.isTick() && !slices.ContainsFunc(j.calls, func(c call) bool { return c.answer != "refused" }) {
		r.object(Phantom, j, "offered %d times and never stored", len(j.calls))
	}
	for _, run := range j.runs {
		if by := max(j.notBefore, run.due) - run.start; by > 0 {
			r.object(Early, j, "by %d µs", by)
		}
		if run.corrupt {
			r.object(Corrupt, j, "on %s", run.process)
		}
	}
}

func (r *Report) checkCancel(h *history, j *job) {
	c := j.cancel
	if c == nil || c.answer == "" {
		return
	}
	allowed := 0
	// The run that was claimed may start late. "absent" may hide the answer "processing".
	if c.answer == "processing" || c.answer == "absent" && len(h.during(*c)) > 0 {
		allowed = 1
	}
	for _, run := range j.runs {
		if run.start <= c.to || h.claimedBefore(run, c.to) {
			continue
		}
		if allowed--; allowed < 0 {
			r.object(Cancelled, j, "%s when cancelled at %d", c.answer, c.to)
			return
		}
	}
}

// checkRepeats lets a job have one run that counted. Every other must have asked
// for a retry, or have been undone by a fault.
func (r *Report) checkRepeats(h *history, j *job) {
	if len(j.runs) < 2 {
		return
	}
	var blamed []fault
	counted, early := 0, false
	for i, run := range j.runs {
		next := retryOf(run, j.runs[i+1:])
		if next != nil && next.start >= run.retry {
			r.Retries++
		} else if f, ok := h.undoing(run, j.runs); ok {
			blamed = append(blamed, f)
		} else {
			counted++
			early = early || next != nil
		}
	}
	if counted == 0 {
		blamed = blamed[:len(blamed)-1] // the last run has no retry, and was not repeated
	}
	for _, f := range blamed {
		r.Repeats[f.String()]++
	}
	for range counted - 1 {
		switch {
		case j.isTick():
			r.object(DoubledTick, j, "%d runs", len(j.runs))
		case early:
			r.object(Early, j, "retried too soon")
		default:
			r.object(Repeated, j, "%d runs", len(j.runs))
		}
	}
}

// retryOf finds the run that r asked for. A failure uses an attempt, a snooze does not, and a dead
// job starts afresh.
func retryOf(r *run, later []*run) *run {
	for _, next := range later {
		if next.start >= r.end && next.due > r.due &&
			(r.outcome == "failed" && next.attempt == r.attempt+1 || r.outcome == "snoozed" && next.attempt == r.attempt ||
				r.outcome == "died" && next.attempt == 1) {
			return next
		}
	}
	return nil
}

// String gives the figures, and the first few violations of each rule.
func (r *Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "accepted: %d\ndone: %d\ncancelled: %d\n", r.Accepted, r.Done, r.Cancelled)
	tally(&b, "dead", r.Dead)
	fmt.Fprintf(&b, "offered and never confirmed: %d\nruns: %d\nretries and snoozes: %d\n", r.Unconfirmed, r.Runs, r.Retries)
	b.WriteString(r.flowFigures())
	fmt.Fprintf(&b, "jobs in groups: %d, of which %d died and were retried\ndebounced keys: %d\n", r.Grouped, r.Revived, r.Debounced)
	fmt.Fprintf(&b, "jobs with steps: %d, in %d campaigns\n", r.Members, r.Summaries)
	fmt.Fprintf(&b, "chains of a renamed kind: %d, with %d runs\ngathered items: %d\n", r.Chains, r.Renewals, r.Items)
	fmt.Fprintf(&b, "bulk cancels: %d, of %d jobs\n", r.BulkCancels, r.BulkCancelled)
	fmt.Fprintf(&b, "recoveries: %d, the slowest %d ms after the last fault that could hold it up\n", r.Recoveries, r.SlowestRecovery/millisecond)
	fmt.Fprintf(&b, "jobs through the outbox: %d\njobs of PHP: %d\n", r.Rows, r.FromPHP)
	fmt.Fprintf(&b, "failovers: %d\n", r.Failovers)
	tally(&b, "faults", r.Faults)
	tally(&b, "explained repeats", r.Repeats)
	for _, rule := range rules {
		found := r.Violations[rule]
		fmt.Fprintf(&b, "%s: %d\n", rule, len(found))
		for _, text := range found[:min(len(found), 5)] {
			fmt.Fprintf(&b, "  %s\n", text)
		}
	}
	return b.String()
}

func tally(b *strings.Builder, title string, counts map[string]int) {
	total, rows := 0, ""
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		total += counts[name]
		rows += fmt.Sprintf("  %s: %d\n", name, counts[name])
	}
	fmt.Fprintf(b, "%s: %d\n%s", title, total, rows)
}
