// Package admin has the calls that operators make through the command, the HTTP API and the dashboard.
package admin

import (
	"context"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
)

// ChangeGroupLimits sets those of a group's limits that are not nil, in one step. The group "" is the default of all.
func ChangeGroupLimits(ctx context.Context, c *jobs.Client, queue, group string, rate *jobs.Rate, concurrency *int) error {
	s := hidden.Open(c).Store
	err := s.Limits.CheckQueue(queue)
	if err == nil {
		err = s.Queue(queue).ChangeGroupLimits(ctx, group, store.LimitsChange{Rate: (*store.Rate)(rate), Concurrency: concurrency})
	}
	if err != nil {
		return store.ChangeError(err)
	}
	return nil
}
