package otel

import (
	"context"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.37.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/dueq-go/dueq/jobs"
)

// Consumer returns middleware that makes a span of each run, linked to the
// producer's, and gives it to the handler in its context. See
// [Config.ParentWithin]. An error or a panic makes the span an error; a snooze or
// a successor does not.
func Consumer(cfg Config) jobs.Middleware {
	tracer, propagator := cfg.tools()
	return func(next jobs.Handler) jobs.Handler {
		return func(ctx context.Context, j *jobs.Job[[]byte]) error {
			// A span in the pool's own context is not the producer's.
			ctx = propagator.Extract(trace.ContextWithSpanContext(ctx, trace.SpanContext{}), propagation.MapCarrier(j.Headers))
			queue := text(j.Queue)
			options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
				system, semconv.MessagingOperationTypeProcess, semconv.MessagingOperationName("process"),
				semconv.MessagingDestinationName(queue), semconv.MessagingMessageID(text(j.Key)), kindKey.String(text(j.Kind)),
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
				fail(span, err)
			}
			return err
		}
	}
}

func scheduledWithin(j *jobs.Job[[]byte], d time.Duration) bool {
	ms, err := strconv.ParseInt(j.Headers[timeHeader], 10, 64)
	return d > 0 && err == nil && j.Start.Sub(time.UnixMilli(ms)) <= d
}
