package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// checkRenames says, for each former name in the queue, whether anything is left under it.
func (e *queueCheck) checkRenames(ctx context.Context) error {
	renames, err := e.queue.Renames(ctx)
	checked := map[string]bool{}
	for _, r := range renames {
		if !r.IsFormer || checked[r.Kind] {
			continue
		}
		checked[r.Kind] = true
		former := fmt.Sprintf("%s, a former name of %s", record.Name{Queue: e.queue.Name, Kind: r.Kind}, r.Other)
		list := fmt.Sprintf("`dueq job list %s --kind %s`", e.flag(), textfmt.ShellQuote(r.Kind))
		switch found, whole, err := e.queue.HasJobsOf(ctx, r.Kind); {
		case err != nil:
			return err
		case slices.ContainsFunc(e.crons, func(c store.StoredCron) bool { return c.Kind == r.Kind }):
			e.add(checkRenames.warning("a recurring job still makes jobs under "+former, "set it under the present name, and remove it here"))
		case found:
			e.add(checkRenames.ok("jobs or taken keys are left under " + former + ": keep its Formerly"))
		case whole:
			e.add(checkRenames.ok("nothing is left under " + former + ": its Formerly can go, once no producer uses that name"))
		default:
			e.add(checkRenames.unknown("the queue is too large to tell whether anything is left under "+former, "see whether "+list+" finds a job").sampled(true))
		}
	}
	return err
}
