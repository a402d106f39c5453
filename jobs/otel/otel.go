// Package otel carries OpenTelemetry trace context from the code that schedules
// a job to its handler, in the job's headers.
//
// Give [Producer] to [jobs.Config], and [Consumer] to [jobs.Registry.Use].
package otel

import (
	"fmt"
	"strings"
	"time"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.37.0"
	"go.opentelemetry.io/otel/trace"
)

// Config is the settings of both sides. The zero Config is right for production.
type Config struct {
	// TracerProvider makes the spans. Default: the global one.
	TracerProvider trace.TracerProvider
	// Propagator writes and reads the headers. Default: W3C trace context alone,
	// so that baggage is stored in Redis only by choice.
	Propagator propagation.TextMapPropagator
	// ParentWithin makes a run that starts within this time of being scheduled a
	// child of the producer's span. Any other run begins a trace of its own, with
	// a link to that span: backends do not wait a day for a trace's last span.
	// Default 0: every run is linked.
	ParentWithin time.Duration
}

// timeHeader is the header that records when the trace context was written, in Unix milliseconds. A
// job's own times cannot tell that, and its successors inherit its headers.
const timeHeader = "trace-time"

const (
	kindKey     = attribute.Key("dueq.job.kind")
	statusKey   = attribute.Key("dueq.job.status")
	dueKey      = attribute.Key("dueq.job.due")
	attemptKey  = attribute.Key("dueq.job.attempt")
	latenessKey = attribute.Key("dueq.job.lateness_seconds")
	resultKey   = attribute.Key("dueq.job.result")
)

var system = semconv.MessagingSystemKey.String("dueq")

func (cfg Config) tools() (trace.Tracer, propagation.TextMapPropagator) {
	if cfg.TracerProvider == nil {
		cfg.TracerProvider = global.GetTracerProvider()
	}
	if cfg.Propagator == nil {
		cfg.Propagator = propagation.TraceContext{}
	}
	return cfg.TracerProvider.Tracer("github.com/dueq-go/dueq/jobs/otel", trace.WithSchemaURL(semconv.SchemaURL)), cfg.Propagator
}

func fail(span trace.Span, err error) {
	message := text(fmt.Sprint(err)) // which survives an Error method that panics
	errorType := fmt.Sprintf("%T", err)
	span.AddEvent(semconv.ExceptionEventName, trace.WithAttributes(semconv.ExceptionType(errorType), semconv.ExceptionMessage(message)))
	span.SetAttributes(semconv.ErrorTypeKey.String(errorType))
	span.SetStatus(codes.Error, message)
}

// text makes s UTF-8. An exporter can lose a whole batch of spans over one string that is not.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
