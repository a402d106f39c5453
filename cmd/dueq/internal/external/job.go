// Package external has the handlers by which "dueq worker" passes jobs to a command or a webhook.
package external

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/dueq-go/dueq/internal/view"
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

// headersOf never returns nil, which JSON would write as null.
func headersOf(j *jobs.Job[[]byte]) map[string]string {
	if len(j.Headers) == 0 {
		return map[string]string{}
	}
	return j.Headers
}

// traceContext returns the job's headers of W3C Trace Context, if they are printable ASCII as that
// standard requires.
func traceContext(j *jobs.Job[[]byte]) map[string]string {
	trace := map[string]string{}
	for _, name := range []string{"traceparent", "tracestate"} {
		if value := j.Headers[name]; value != "" && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
			trace[name] = value
		}
	}
	return trace
}

// jobEnv returns the variables that describe a job to its command.
func jobEnv(j *jobs.Job[[]byte]) []string {
	headers, _ := json.Marshal(headersOf(j)) // a map of strings cannot fail
	env := []string{
		"DUEQ_JOB_HEADERS=" + string(headers),
		"DUEQ_JOB_QUEUE=" + j.Queue,
		"DUEQ_JOB_KIND=" + j.Kind,
		"DUEQ_JOB_KEY=" + j.Key,
		"DUEQ_JOB_GROUP=" + j.Group,
		"DUEQ_JOB_ATTEMPT=" + strconv.Itoa(j.Attempt),
		"DUEQ_JOB_DUE=" + dueText(j),
	}
	for name, value := range traceContext(j) {
		env = append(env, strings.ToUpper(name)+"="+value)
	}
	return env
}

func dueText(j *jobs.Job[[]byte]) string { return j.Due.UTC().Format("2006-01-02T15:04:05.000Z07:00") }

// A jobLine is a job as a resident process or a batch's command gets it. It names its fields as
// [view.Job] does.
type jobLine struct {
	view.Ref
	Group          string   `json:"group,omitempty"`
	Tags           []string `json:"tags,omitempty"`
	Attempt        int      `json:"attempt"`
	MaxAttempts    int      `json:"max_attempts"`
	IdempotencyKey string   `json:"idempotency_key"`
	Due            string   `json:"due"`
	view.Bytes
	Headers map[string]string `json:"headers"`
}

func lineOf(j *jobs.Job[[]byte]) jobLine {
	return jobLine{
		Ref: view.Ref(j.Ref), Group: j.Group, Attempt: j.Attempt, Due: dueText(j), Bytes: view.BytesOf(j.Args), Headers: headersOf(j),
		MaxAttempts: j.MaxAttempts, IdempotencyKey: j.IdempotencyKey(), Tags: j.Tags,
	}
}

// encodeLine returns v as one line of JSON.
func encodeLine[T any](v T) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // strings and numbers cannot fail
	return line.Bytes()
}
