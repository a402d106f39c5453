package handlers

import (
	"strings"

	"github.com/dueq-go/dueq/jobs"
)

func headersOr(j *jobs.Job[[]byte], none map[string]string) map[string]string {
	if len(j.Headers) == 0 {
		return none
	}
	return j.Headers
}

// traceContext returns the job's headers of W3C Trace Context, if they are printable ASCII as that standard has them.
func traceContext(j *jobs.Job[[]byte]) map[string]string {
	trace := map[string]string{}
	for _, name := range []string{"traceparent", "tracestate"} {
		if value := j.Headers[name]; value != "" && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
			trace[name] = value
		}
	}
	return trace
}
