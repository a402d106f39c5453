package pages

import (
	"context"
	"net/http"

	"github.com/dueq-go/dueq/internal/admin"
)

// activityShown is how many entries of the activity the page shows.
const activityShown = 200

type activityPage struct {
	*frame
	Entries []admin.Activity
	HasMore bool
}

func (s *site) activity(ctx context.Context, _ *http.Request, f *frame) (any, error) {
	f.Title, f.NavEntry = "Activity", "activity"
	entries, err := s.admin.Activity(ctx, activityShown+1)
	return activityPage{frame: f, Entries: entries[:min(len(entries), activityShown)], HasMore: len(entries) > activityShown}, err
}
