package main

import (
	"context"
	"sync"

	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/metrics"
)

func monitorVar(flags *pflag.FlagSet, addr *string) {
	flags.StringVar(addr, "listen", "", "`address` on which to serve /metrics, /healthz and /readyz, such as :9100")
}

// monitored calls run with an event hook, and meanwhile serves metrics and health
// checks on addr. With no addr the hook is nil, which costs nothing.
func (a *app) monitored(ctx context.Context, c *jobs.Client, addr string, run func(observe func(jobs.Event)) error) error {
	if addr == "" {
		return run(nil)
	}
	l, err := listen(ctx, addr)
	if err != nil {
		return err
	}
	m := metrics.New(c)
	// The server outlives ctx: a worker that failed its liveness check while it drains would be killed.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var server sync.WaitGroup
	defer server.Wait()
	defer stop()
	server.Go(func() {
		if err := a.serveHTTP(ctx, l, m.Handler()); err != nil {
			a.log.WithError(err).Error("metrics and health checks have stopped; the work goes on")
		}
	})
	return run(m.Observe)
}
