package otel

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.37.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/jobs"
)

// Producer returns middleware that makes one span of each call to schedule, and writes its context
// into the headers of the jobs.
//
// A job that has a trace context keeps it. A job whose headers have no room for one is scheduled
// without it: tracing never makes a job invalid.
func Producer(cfg Config) jobs.ScheduleMiddleware {
	tracer, propagator := cfg.tools()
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
				fail(span, err)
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
		name, attributes = "send "+text(queue), append(attributes, semconv.MessagingDestinationName(text(queue)))
	}
	if !slices.ContainsFunc(requests, func(r jobs.Request) bool { return r.Kind != kind }) {
		attributes = append(attributes, kindKey.String(text(kind)))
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
