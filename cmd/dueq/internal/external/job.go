// Package external has the handlers by which "dueq worker" passes jobs to a command or a webhook.
package external

import (
	"context"
	"strings"

	"github.com/dueq-go/dueq/jobs"
)

// WithOriginal is middleware that gives a handler [jobs.Job.Original] in place of the payload,
// where a job has one.
func WithOriginal(next jobs.Handler) jobs.Handler {
	return func(ctx context.Context, j *jobs.Job[[]byte]) error {
		whole := *j
		if j.Original != nil {
			whole.Args = j.Original
		}
		return next(ctx, &whole)
	}
}

func headersOr(j *jobs.Job[[]byte], none map[string]string) map[string]string {
	if len(j.Headers) == 0 {
		return none
	}
	return j.Headers
}

// traceContext returns the job's headers of W3C Trace Context, if they are printable ASCII as that
// standard has them.
func traceContext(j *jobs.Job[[]byte]) map[string]string {
	trace := map[string]string{}
	for _, name := range []string{"traceparent", "tracestate"} {
		if value := j.Headers[name]; value != "" && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
			trace[name] = value
		}
	}
	return trace
}
