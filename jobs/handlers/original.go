package handlers

import (
	"context"

	"github.com/dueq-go/dueq/jobs"
)

// WithOriginal is middleware that gives a handler [jobs.Job.Original] in place of the payload, where a job has one.
func WithOriginal(next jobs.Handler) jobs.Handler {
	return func(ctx context.Context, j *jobs.Job[[]byte]) error {
		whole := *j
		whole.Args = originalOf(j)
		return next(ctx, &whole)
	}
}

func originalOf(j *jobs.Job[[]byte]) []byte {
	if j.Original != nil {
		return j.Original
	}
	return j.Args
}
