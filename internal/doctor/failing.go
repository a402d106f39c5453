package doctor

import (
	"fmt"
	"slices"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// manyFailures is how many jobs or attempts it takes to make a problem out of a warning.
const manyFailures = 10

// checkDying looks for jobs that have died lately. Retrying or deleting them ends the finding.
func (e *queueCheck) checkDying() {
	if n := e.stats.RecentlyDead; n > 0 {
		seen := fmt.Sprintf("%s died in the last %.0f minutes", textfmt.Count(n, "job"), store.RecentDeaths.Minutes())
		e.add(checkDying.is(problemIf(n >= manyFailures), seen, e.seeErrors()).briefly("jobs are dying"))
	}
}

// checkFailing compares failures with successes. It counts each retrying job as a failure even if its
// last attempt was long ago, or a long backoff would hide it.
func (e *queueCheck) checkFailing() {
	s := &e.stats
	failed := max(s.Recent.Failed, int64(s.Retrying))
	if share := float64(failed) / float64(failed+s.Recent.Done); s.Retrying > 0 && share >= 0.2 {
		seen := fmt.Sprintf("%s to retry; in the last %.0f minutes, %s failed and %d succeeded",
			textfmt.Count(s.Retrying, "job"), store.RecentRuns.Minutes(), textfmt.Count(int(s.Recent.Failed), "attempt"), s.Recent.Done)
		e.add(checkFailing.is(problemIf(failed >= manyFailures && share >= 0.5), seen, e.seeErrors()).briefly("jobs are failing"))
	}
}

func (s *snapshot) seeErrors() string { return "see why with `dueq job errors " + s.flag() + "`" }

// checkHandlers looks for pools whose handlers cannot run. It names the first.
func (e *queueCheck) checkHandlers() {
	broken := e.notReady()
	if len(broken) == 0 {
		return
	}
	where := "the worker " + broken[0].ID
	if e.stats.Pools > 1 {
		where = fmt.Sprintf("%d of %d workers, such as %s", len(broken), e.stats.Pools, broken[0].ID)
	}
	seen := "the handler fails to start in " + where + ": " + broken[0].NotReady
	e.add(checkHandlers.problem(seen, "mend that, or roll the deploy back; the worker goes on by itself, and no job uses an attempt meanwhile").briefly("the handler fails to start"))
}

// notReady returns the live pools whose handlers cannot run.
func (s *snapshot) notReady() []store.Pool {
	return slices.DeleteFunc(slices.Clone(s.pools), func(p store.Pool) bool { return p.Expired || p.NotReady == "" })
}
