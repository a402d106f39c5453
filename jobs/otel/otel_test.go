package otel_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/otel"
	"github.com/dueq-go/dueq/pool"
)

func TestMain(m *testing.M) { testredis.Main(m) }

const foreign = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"

var mail = jobs.Define[int]("mail")

// A shop traces both sides, and records the spans.
type shop struct {
	*testing.T
	tracer   trace.Tracer
	spans    *tracetest.SpanRecorder
	client   *jobs.Client
	registry jobs.Registry
}

func newShop(t *testing.T, cfg otel.Config) *shop {
	t.Helper()
	t.Parallel()
	s := &shop{T: t, spans: tracetest.NewSpanRecorder()}
	cfg.TracerProvider = sdk.NewTracerProvider(sdk.WithSpanProcessor(s.spans))
	s.tracer = cfg.TracerProvider.Tracer("shop")
	s.client = open(t, cfg)
	s.registry.Use(otel.Consumer(cfg))
	return s
}

func open(t *testing.T, cfg otel.Config) *jobs.Client {
	t.Helper()
	return testkit.Open(t, testredis.URL(t), jobs.Config{
		Middleware: []jobs.ScheduleMiddleware{otel.Producer(cfg)},
	})
}

// work runs a pool, under a span that no run may take for its producer's.
func (s *shop) work(handle func(context.Context, *jobs.Job[int]) error) {
	mail.Handle(&s.registry, handle)
	ctx, _ := s.tracer.Start(s.Context(), "main")
	var running sync.WaitGroup
	running.Go(func() {
		if err := pool.Run(ctx, s.client, &s.registry, pool.Config{}); err != nil {
			s.Error(err)
		}
	})
	s.Cleanup(running.Wait)
}

func (s *shop) schedule(ctx context.Context, requests ...jobs.Request) {
	s.Helper()
	if _, err := s.client.Schedule(ctx, requests...); err != nil {
		s.Fatal(err)
	}
}

func (s *shop) span(name string) (found sdk.ReadOnlySpan) {
	s.Helper()
	testredis.Eventually(s, "the span "+name+" has ended", func() bool {
		for _, found = range s.spans.Ended() {
			if found.Name() == name {
				return true
			}
		}
		return false
	})
	return found
}

func (s *shop) wantAttributes(span sdk.ReadOnlySpan, want map[attribute.Key]string) {
	s.Helper()
	set := attribute.NewSet(span.Attributes()...)
	for key, text := range want {
		if got, _ := set.Value(key); got.String() != text {
			s.Errorf("%s: want %s=%q, got %q", span.Name(), key, text, got.String())
		}
	}
}

func TestARunIsLinkedToItsProducer(t *testing.T) {
	s := newShop(t, otel.Config{})
	ctx, checkout := s.tracer.Start(t.Context(), "checkout")
	if _, err := mail.ScheduleIn(ctx, s.client, 0, 1, jobs.Key("1042")); err != nil {
		t.Fatal(err)
	}
	s.work(func(ctx context.Context, _ *jobs.Job[int]) error {
		_, span := s.tracer.Start(ctx, "query")
		span.End()
		return nil
	})
	send, process := s.span("send default"), s.span("process default")
	if send.SpanKind() != trace.SpanKindProducer || process.SpanKind() != trace.SpanKindConsumer {
		t.Errorf("the spans are a %v and a %v", send.SpanKind(), process.SpanKind())
	}
	if !send.Parent().Equal(checkout.SpanContext()) || !s.span("query").Parent().Equal(process.SpanContext()) {
		t.Error("the application's spans are not joined to the job's")
	}
	if links := process.Links(); process.Parent().IsValid() || len(links) != 1 || links[0].SpanContext.SpanID() != send.SpanContext().SpanID() {
		t.Errorf("want a root with a link to the producer, got the parent %v and %v", process.Parent(), links)
	}
	s.wantAttributes(send, map[attribute.Key]string{"messaging.message.id": "1042", "dueq.job.kind": "mail", "dueq.job.status": "created"})
	s.wantAttributes(process, map[attribute.Key]string{"messaging.message.id": "1042", "dueq.job.kind": "mail", "dueq.job.attempt": "1"})
}

func TestParentWithin(t *testing.T) {
	t.Parallel()
	yesterday := strconv.FormatInt(time.Now().Add(-24*time.Hour).UnixMilli(), 10)
	for name, c := range map[string]struct {
		headers map[string]string
		child   bool
	}{
		"just scheduled":      {nil, true},
		"scheduled yesterday": {map[string]string{"traceparent": foreign, "trace-time": yesterday}, false},
		"nobody knows when":   {map[string]string{"traceparent": foreign}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, otel.Config{ParentWithin: time.Hour})
			s.schedule(t.Context(), jobs.Request{Ref: mail.Ref("1"), Settings: jobs.Settings{Headers: c.headers}})
			s.work(func(context.Context, *jobs.Job[int]) error { return nil })
			process := s.span("process default")
			if child := process.Parent().SpanID() == s.span("send default").SpanContext().SpanID(); child != c.child || process.Parent().IsValid() != c.child {
				t.Errorf("got the parent %v", process.Parent())
			}
		})
	}
}

func TestResults(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		payload string
		handle  func(*jobs.Job[int]) error
		result  string
		code    codes.Code
	}{
		"nil":         {"1", func(*jobs.Job[int]) error { return nil }, "done", codes.Unset},
		"snooze":      {"1", func(*jobs.Job[int]) error { return fmt.Errorf("busy: %w", jobs.Snooze(time.Hour)) }, "snoozed", codes.Unset},
		"successor":   {"1", func(j *jobs.Job[int]) error { return j.Again(time.Hour, 2) }, "again", codes.Unset},
		"error":       {"1", func(*jobs.Job[int]) error { return errors.New("bad byte \xff") }, "failed", codes.Error},
		"retry after": {"1", func(*jobs.Job[int]) error { return jobs.RetryAfter(time.Hour, nil) }, "failed", codes.Error},
		"permanent":   {"1", func(*jobs.Job[int]) error { return jobs.Permanent(nil) }, "failed", codes.Error},
		"panic":       {"1", func(*jobs.Job[int]) error { panic("boom") }, "failed", codes.Error},
		"undecodable": {"{", nil, "put_off", codes.Error},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, otel.Config{})
			s.schedule(t.Context(), jobs.Request{Ref: mail.Ref("1"), Payload: []byte(c.payload)})
			heard := make(chan jobs.Event, 100)
			s.registry.OnEvent(func(e jobs.Event) { heard <- e })
			s.work(func(_ context.Context, j *jobs.Job[int]) error { return c.handle(j) })
			span := s.span("process default")
			s.wantAttributes(span, map[attribute.Key]string{"dueq.job.result": c.result})
			if status := span.Status(); status.Code != c.code || !utf8.ValidString(status.Description) {
				t.Errorf("got the status %+v", status)
			}
			if e := <-heard; string(e.Type) != c.result && (name != "permanent" || e.Type != jobs.EventDead) {
				t.Errorf("the pool made the job %s", e.Type)
			}
		})
	}
}

func TestHeaders(t *testing.T) {
	s := newShop(t, otel.Config{})
	own := []map[string]string{nil, {"tenant": "7"}, {"traceparent": "junk"}, {"traceparent": foreign}, {"full": strings.Repeat("x", 8180)}}
	var requests []jobs.Request
	for i, headers := range own {
		requests = append(requests, jobs.Request{Ref: mail.Ref(strconv.Itoa(i)), Settings: jobs.Settings{Headers: maps.Clone(headers)}})
	}
	s.schedule(t.Context(), requests...)
	send := s.span("send default")
	s.wantAttributes(send, map[attribute.Key]string{"messaging.batch.message_count": "5"})
	ours := fmt.Sprintf("00-%s-%s-%s", send.SpanContext().TraceID(), send.SpanContext().SpanID(), send.SpanContext().TraceFlags())
	for i, want := range []string{ours, ours, ours, foreign, ""} {
		if !maps.Equal(requests[i].Headers, own[i]) {
			t.Errorf("job %d: the caller's headers became %v", i, requests[i].Headers)
		}
		job, found, err := s.client.Get(t.Context(), requests[i].Ref)
		if !found || job.Headers["traceparent"] != want || job.Headers["tenant"] != own[i]["tenant"] {
			t.Errorf("job %d: want the trace context %q, got %.80v, %v", i, want, job.Headers, err)
		}
	}
}

func TestAJobWithoutATraceContextBeginsATrace(t *testing.T) {
	s := newShop(t, otel.Config{ParentWithin: time.Hour})
	s.client = open(t, otel.Config{}) // the global provider, which records nothing
	s.schedule(t.Context(), jobs.Request{Ref: mail.Ref("1")})
	s.work(func(_ context.Context, j *jobs.Job[int]) error {
		if len(j.Headers) > 0 {
			t.Errorf("with tracing off the job has the headers %v", j.Headers)
		}
		return nil
	})
	if span := s.span("process default"); span.Parent().IsValid() || len(span.Links()) > 0 {
		t.Errorf("got the parent %v and the links %v", span.Parent(), span.Links())
	}
}

func TestBaggageTravelsOnlyByChoice(t *testing.T) {
	t.Parallel()
	for want, propagator := range map[string]propagation.TextMapPropagator{
		"": nil, "tenant=7": propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{}),
	} {
		t.Run(want, func(t *testing.T) {
			s := newShop(t, otel.Config{Propagator: propagator})
			s.schedule(propagation.Baggage{}.Extract(t.Context(), propagation.MapCarrier{"baggage": "tenant=7"}), jobs.Request{Ref: mail.Ref("1")})
			s.work(func(ctx context.Context, _ *jobs.Job[int]) error {
				if got := baggage.FromContext(ctx).String(); got != want {
					t.Errorf("got the baggage %q", got)
				}
				return nil
			})
			s.span("process default")
		})
	}
}

func TestARefusedCallIsAnError(t *testing.T) {
	s := newShop(t, otel.Config{})
	_, err := s.client.Schedule(t.Context(), jobs.Request{Ref: mail.Ref("1")}, jobs.Request{Ref: jobs.Ref{Queue: "other"}})
	if status := s.span("send").Status(); !errors.Is(err, jobs.ErrInvalid) || status.Code != codes.Error || status.Description != err.Error() {
		t.Errorf("got %v, and the status %+v", err, status)
	}
}
