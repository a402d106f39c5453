package outbox_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/otel"
	"github.com/dueq-go/dueq/jobs/outbox"
)

// The tests with databases are those of the forwarder, in mover/relay.
func TestMain(m *testing.M) { testredis.Main(m) }

var closeOrder = jobs.Define[int]("order.close", jobs.Queue("orders"))

// A notebook is a transaction that notes its rows.
type notebook struct {
	statements int
	rows       []string
	err        error
}

func (n *notebook) ExecContext(_ context.Context, _ string, args ...any) (sql.Result, error) {
	n.statements++
	for pair := range slices.Chunk(args, 2) {
		n.rows = append(n.rows, fmt.Sprint(pair[0], " ", pair[1]))
	}
	return driver.ResultNoRows, n.err
}

// inTx returns the client of a transaction, and fails the test if that leaves anything in Redis.
func inTx(t *testing.T, cfg jobs.Config) (jobs.Scheduler, *notebook) {
	t.Helper()
	t.Parallel()
	cfg.Namespace = testredis.Namespace(t)
	c, err := jobs.Open(t.Context(), testredis.URL(t), cfg)
	if err != nil {
		t.Fatal(err)
	}
	box, err := outbox.New(c, outbox.Config{Dialect: outbox.Postgres})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err, keys := c.Ping(context.Background()), testredis.Keys(t, cfg.Namespace); err != nil || len(keys) > 0 {
			t.Errorf("the client answers %v, and Redis has %q", err, keys)
		}
		_ = c.Close()
	})
	tx := &notebook{}
	return box.In(tx), tx
}

func TestChangesBecomeRowsAndSayThatTheyAreDeferred(t *testing.T) {
	c, tx := inTx(t, jobs.Config{})
	receipt, err1 := closeOrder.ScheduleIn(t.Context(), c, 15*time.Minute, 7, jobs.Key("7"))
	moved, err2 := closeOrder.RescheduleIn(t.Context(), c, "7", 0, jobs.Force())
	cancelled, err3 := closeOrder.Cancel(t.Context(), c, "7", jobs.Interrupt())
	if err := errors.Join(err1, err2, err3); err != nil {
		t.Fatal(err)
	}
	if receipt != (jobs.Receipt{Ref: closeOrder.Ref("7"), Status: jobs.Deferred}) || moved != (jobs.RescheduleResult{Deferred: true}) || cancelled != (jobs.CancelResult{Deferred: true}) {
		t.Errorf("got %+v, %+v and %+v", receipt, moved, cancelled)
	}
	const ref = `{"queue":"orders","kind":"order.close","key":"7",`
	want := []string{"schedule " + ref + `"in":"15m0s","payload":"7"}`, "reschedule " + ref + `"in":"0s","force":true}`, "cancel " + ref + `"interrupt":true}`}
	if !slices.Equal(tx.rows, want) {
		t.Errorf("got %q, want %q", tx.rows, want)
	}
}

func TestManyJobsTakeFewStatementsAndOneBadJobNone(t *testing.T) {
	c, tx := inTx(t, jobs.Config{})
	entries := make([]jobs.Entry[int], 1200)
	_, err := closeOrder.ScheduleMany(t.Context(), c, append(slices.Clone(entries), jobs.Entry[int]{Options: []jobs.Option{jobs.Ordered()}}))
	if !errors.Is(err, jobs.ErrInvalid) || tx.statements > 0 {
		t.Errorf("got %v after %d statements", err, tx.statements)
	}
	receipts, err := closeOrder.ScheduleMany(t.Context(), c, entries)
	if err != nil || tx.statements != 3 || len(tx.rows) != 1200 || !strings.Contains(tx.rows[1199], `"key":"`+receipts[1199].Key) {
		t.Errorf("got %v after %d statements and %d rows", err, tx.statements, len(tx.rows))
	}
	tx.err = sql.ErrTxDone
	if receipt, err := closeOrder.Schedule(t.Context(), c, 1); !errors.Is(err, sql.ErrTxDone) || !errors.Is(err, jobs.ErrNotStored) || receipt.Status != "" {
		t.Errorf("got %+v and %v", receipt, err)
	}
}

func TestTheMiddlewareAddsItsTraceContext(t *testing.T) {
	tracing := otel.Config{TracerProvider: sdktrace.NewTracerProvider(), Propagator: propagation.TraceContext{}}
	c, tx := inTx(t, jobs.Config{Middleware: []jobs.ScheduleMiddleware{otel.Producer(tracing)}})
	if _, err := closeOrder.Schedule(t.Context(), c, 1); err != nil || !strings.Contains(tx.rows[0], `"traceparent":"00-`) {
		t.Errorf("got %q and %v", tx.rows, err)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, cfg := range []outbox.Config{{}, {Dialect: "sqlite"}, {Dialect: outbox.MySQL, Table: "a.b.c"}} {
		if _, err := outbox.New(nil, cfg); !errors.Is(err, jobs.ErrInvalid) {
			t.Errorf("%+v: got %v", cfg, err)
		}
	}
}
