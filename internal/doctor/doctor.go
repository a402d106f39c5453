// Package doctor checks Redis, the movers, the workers and the queues' data, and names the remedy
// for what it finds. The dashboard's overview and the search for a job use the same checks.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
)

// Diagnose makes every check, and returns the findings in the order of the checks. Permissions are
// tried on defaultQueue if there is no queue yet. It returns an error only if ctx ends.
func Diagnose(ctx context.Context, s *store.Store, defaultQueue string) ([]Finding, error) {
	found, usable := diagnoseServers(ctx, s, defaultQueue)
	if usable {
		found = append(found, diagnoseNamespace(ctx, s)...)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(rank(a.Check), rank(b.Check)) })
	return found, nil
}

// Repair mends what the checks "listing" and "data" find, and returns how many
// things it changed, also after an error.
func Repair(ctx context.Context, s *store.Store) (int, error) {
	unlisted, _, err := s.Unlisted(ctx)
	if err == nil {
		err = s.Register(ctx, unlisted)
	}
	if err != nil && !conn.Forbidden(err) {
		return 0, fmt.Errorf("list the missing queues: %w", err)
	}
	mended := len(unlisted)
	names, err := s.QueueNames(ctx)
	if err != nil {
		return mended, err
	}
	counts, errs := store.ReadQueues(ctx, s, names, nil, func(q *store.Queue) (int, error) {
		mended, err := q.Repair(ctx, store.FullSpeed)
		return mended.Total(), err
	})
	for _, n := range counts {
		mended += n
	}
	return mended, store.FirstError(names, errs)
}
