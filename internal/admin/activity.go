package admin

import (
	"context"
	"fmt"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// WithActor returns a context whose changes are recorded under a name: in a job's history, or in the
// namespace's activity.
func WithActor(ctx context.Context, actor string) context.Context { return store.WithActor(ctx, actor) }

// An Activity is a change to many jobs, a pause, a limit or a recurring job, and who made it.
type Activity = store.Activity

// KeepActivity is how many entries of activity a namespace keeps.
const KeepActivity = store.KeepActivity

// Activity returns the latest changes by tokens and commands, the newest first.
func (a Admin) Activity(ctx context.Context, limit int) ([]Activity, error) {
	if limit < 1 || limit > KeepActivity {
		return nil, record.Invalid("the limit is %d: give 1 to %d", limit, KeepActivity)
	}
	entries, err := a.store.Activity(ctx, limit)
	if err != nil {
		return nil, fmt.Errorf("read the activity: %w", err)
	}
	return entries, nil
}
