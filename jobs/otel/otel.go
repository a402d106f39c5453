// Package otel carries OpenTelemetry trace context from the code that schedules
// a job to its handler, in the job's headers.
//
// Give [Producer] to [jobs.Config], and [Consumer] to [jobs.Registry.Use].
package otel

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.37.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/jobs"
)

// Config holds the settings of [Producer] and [Consumer]. The zero Config is right for production.
type Config struct {
	// TracerProvider makes the spans. Default: the global one.
	TracerProvider trace.TracerProvider
	// Propagator writes and reads the headers. Default: W3C trace context alone,
	// so that baggage is stored in Redis only by choice.
	Propagator propagation.TextMapPropagator
	// ParentWithin makes a run that starts within this time of being scheduled a child of the
	// producer's span. Any other run begins a trace of its own, with a link to the producer's span,
	// because tracing backends do not wait long for a trace's last span. With the default of 0,
	// every run begins its own trace.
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

func (cfg Config) tracerAndPropagator() (trace.Tracer, propagation.TextMapPropagator) {
	if cfg.TracerProvider == nil {
		cfg.TracerProvider = global.GetTracerProvider()
	}
	if cfg.Propagator == nil {
		cfg.Propagator = propagation.TraceContext{}
	}
	return cfg.TracerProvider.Tracer("github.com/dueq-go/dueq/jobs/otel", trace.WithSchemaURL(semconv.SchemaURL)), cfg.Propagator
}

// Producer returns middleware that starts one span for each scheduling call, and writes the span's
// context into the headers of the jobs.
//
// A job that has a trace context keeps it. A job whose headers have no room for the trace context
// is scheduled without it: tracing never makes a job invalid.
func Producer(cfg Config) jobs.ScheduleMiddleware {
	tracer, propagator := cfg.tracerAndPropagator()
	return func(next jobs.ScheduleFunc) jobs.ScheduleFunc {
		return func(ctx context.Context, requests []jobs.Request) ([]jobs.Receipt, error) {
			if len(requests) == 0 {
				return next(ctx, requests)
			}
			name, attributes := describeSend(requests)
			ctx, span := tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(attributes...))
			defer span.End()
			receipts, err := next(ctx, inject(ctx, propagator, requests))
			if err != nil {
				recordError(span, err)
			} else if len(receipts) == 1 {
				r := receipts[0]
				span.SetAttributes(semconv.MessagingMessageID(r.Key), statusKey.String(string(r.Status)), dueKey.String(r.Due.UTC().Format(time.RFC3339Nano)))
			}
			return receipts, err
		}
	}
}

// describeSend names the queue and the kind only if all the requests share them.
func describeSend(requests []jobs.Request) (name string, attributes []attribute.KeyValue) {
	name, attributes = "send", []attribute.KeyValue{system, semconv.MessagingOperationTypeSend, semconv.MessagingOperationName("send")}
	queue, kind := cmp.Or(requests[0].Queue, jobs.DefaultQueue), requests[0].Kind
	if !slices.ContainsFunc(requests, func(r jobs.Request) bool { return cmp.Or(r.Queue, jobs.DefaultQueue) != queue }) {
		name, attributes = "send "+validUTF8(queue), append(attributes, semconv.MessagingDestinationName(validUTF8(queue)))
	}
	if !slices.ContainsFunc(requests, func(r jobs.Request) bool { return r.Kind != kind }) {
		attributes = append(attributes, kindKey.String(validUTF8(kind)))
	}
	if len(requests) > 1 {
		attributes = append(attributes, semconv.MessagingBatchMessageCount(len(requests)))
	}
	return name, attributes
}

// inject returns the requests with ctx's trace context. It changes neither them nor their maps.
func inject(ctx context.Context, propagator propagation.TextMapPropagator, requests []jobs.Request) []jobs.Request {
	added := propagation.MapCarrier{}
	propagator.Inject(ctx, added)
	if len(added) == 0 {
		return requests
	}
	added[timeHeader] = strconv.FormatInt(time.Now().UnixMilli(), 10)
	requests = slices.Clone(requests)
	for i := range requests {
		own, headers := requests[i].Headers, added
		if len(own) > 0 {
			if trace.SpanContextFromContext(propagator.Extract(context.Background(), propagation.MapCarrier(own))).IsValid() {
				continue
			}
			headers = maps.Clone(own)
			maps.Copy(headers, added)
		}
		if (record.Limits{}).CheckRecord(&record.Record{Settings: record.Settings{Headers: headers}}) == nil {
			requests[i].Headers = headers
		}
	}
	return requests
}

// Consumer returns middleware that starts a span for each run, links it to the producer's span, and
// puts it in the handler's context. See [Config.ParentWithin]. An error or a panic makes the span
// an error; a snooze or a successor does not.
//
// Beside the usual messaging attributes, a span has dueq.job.kind, dueq.job.attempt,
// dueq.job.lateness_seconds and dueq.job.result, which is what [jobs.OutcomeOf] returns. A batch
// handler's context has the span of only one of its jobs.
func Consumer(cfg Config) jobs.Middleware {
	tracer, propagator := cfg.tracerAndPropagator()
	return func(next jobs.Handler) jobs.Handler {
		return func(ctx context.Context, j *jobs.Job[[]byte]) error {
			// A span in the pool's own context is not the producer's.
			ctx = propagator.Extract(trace.ContextWithSpanContext(ctx, trace.SpanContext{}), propagation.MapCarrier(j.Headers))
			queue := validUTF8(j.Queue)
			options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
				system, semconv.MessagingOperationTypeProcess, semconv.MessagingOperationName("process"),
				semconv.MessagingDestinationName(queue), semconv.MessagingMessageID(validUTF8(j.Key)), kindKey.String(validUTF8(j.Kind)),
				attemptKey.Int(j.Attempt), latenessKey.Float64(max(j.Start.Sub(j.Due), 0).Seconds()),
			)}
			if producer := trace.SpanContextFromContext(ctx); producer.IsValid() {
				options = append(options, trace.WithLinks(trace.Link{SpanContext: producer}))
			}
			if !scheduledWithin(j, cfg.ParentWithin) {
				options = append(options, trace.WithNewRoot())
			}
			ctx, span := tracer.Start(ctx, "process "+queue, options...)
			defer span.End()

			returned := false
			defer func() {
				if !returned { // the panic goes on to the pool, which logs its stack
					span.SetAttributes(resultKey.String(string(jobs.EventFailed)), semconv.ErrorTypeKey.String("panic"))
					span.SetStatus(codes.Error, "the handler panicked")
				}
			}()
			err := next(ctx, j)
			returned = true
			result := jobs.OutcomeOf(err)
			span.SetAttributes(resultKey.String(string(result)))
			if result == jobs.EventFailed || result == jobs.EventPutOff {
				recordError(span, err)
			}
			return err
		}
	}
}

func scheduledWithin(j *jobs.Job[[]byte], d time.Duration) bool {
	ms, err := strconv.ParseInt(j.Headers[timeHeader], 10, 64)
	return d > 0 && err == nil && j.Start.Sub(time.UnixMilli(ms)) <= d
}

func recordError(span trace.Span, err error) {
	message := validUTF8(fmt.Sprint(err)) // Sprint survives an Error method that panics
	errorType := fmt.Sprintf("%T", err)
	span.AddEvent(semconv.ExceptionEventName, trace.WithAttributes(semconv.ExceptionType(errorType), semconv.ExceptionMessage(message)))
	span.SetAttributes(semconv.ErrorTypeKey.String(errorType))
	span.SetStatus(codes.Error, message)
}

// validUTF8 replaces the bytes of s that are not UTF-8. An exporter can lose a whole batch of spans
// because of one invalid string.
func validUTF8(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
