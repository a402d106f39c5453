package pages

import (
	"context"
	"net/http"

	"github.com/dueq-go/dueq/jobs"
)

type cronPage struct {
	*frame
	Crons []jobs.CronInfo
}

func (s *site) cron(ctx context.Context, _ *http.Request, f *frame) (any, error) {
	f.Title, f.Here = "Cron", "cron"
	crons, err := s.c.Crons(ctx)
	f.partial(err)
	return cronPage{f, crons}, nil
}
