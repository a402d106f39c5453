package browser

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web"
	"github.com/dueq-go/dueq/pool"
)

// Somebody on call keeps the overview open through a bad deploy and one that cannot boot.
func TestOnCall(t *testing.T) {
	t.Parallel()
	s := openShop(t, testredis.URL(t), web.Config{BehindLogin: true})
	var (
		r                jobs.Registry
		failure, bootErr atomic.Pointer[error]
	)
	failure.Store(new(error))
	bootErr.Store(new(error))
	r.HandleMatch("*", func(context.Context, *jobs.Job[[]byte]) error { return *failure.Load() }, jobs.Queue("orders"))
	s.background(func(ctx context.Context) {
		s.must(pool.Run(ctx, s.c, &r, pool.Config{WithMover: true, MaxAttempts: 1, Ready: func() error { return *bootErr.Load() }}))
	})
	s.schedule(jobs.Request{Ref: jobs.Ref{Queue: "orders", Kind: "order.close", Key: "订单-10042"}})
	s.awaitQueue("orders", func(q admin.Queue) bool { return q.Totals[jobs.EventDone] == 1 })
	b := openTab(t, s.base)
	follow := func(link, text, name string) {
		t.Helper()
		b.click(link)
		b.await(shows(text))
		b.checkLooks(name)
	}
	b.visit("")
	b.await(shows("All jobs are on time"))

	failure.Store(new(errors.New("PHP Fatal error: Uncaught Error: Class \"App\\Stock\" not found in /app/CloseOrder.php:31\nStack trace:\n#0 {main}")))
	s.spread("orders", "order.close", 20000, 2000, time.Second)
	b.await(shows("2000 jobs died in the last 15 minutes"))
	b.checkLooks("bad-deploy")
	follow("See the errors", "by kind and cause", "bad-deploy-errors")

	b.visit("")
	bootErr.Store(new(errors.New("exit status 255: PHP Parse error: syntax error, unexpected token \"}\" in /app/worker.php on line 14\nErrors parsing /app/worker.php")))
	b.await(shows("Queue orders: the handler fails to start"))
	b.checkLooks("no-boot")
	follow("See its output", "Errors parsing /app/worker.php", "no-boot-workers")

	b.visit("search?q=10042")
	follow("订单-10042", "The job was done", "order-done")
}
