package handlers

import (
	"context"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/jobs"
)

// PushList returns a handler that pushes the payload, unchanged, onto the list
// at key with LPUSH, for consumers that already pop one. The list is on c's
// Redis, which need not be the queue's, and key gets no namespace.
//
// A job is done once it is pushed, and after a crash or a lost reply may be
// pushed twice. What becomes of it then is up to the list's consumers.
func PushList(c *jobs.Client, key string) jobs.Handler {
	s := *hidden.Open(c)
	return func(ctx context.Context, j *jobs.Job[[]byte]) error {
		return s.PushForeign(ctx, key, j.Args)
	}
}
