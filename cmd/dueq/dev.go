package main

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/embedded"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/metrics"
	"github.com/dueq-go/dueq/jobs/web"
	"github.com/dueq-go/dueq/mover"
)

// realRedisPort is where programs expect a server that keeps their data.
const realRedisPort = 6379

// devFlags are the settings of `dueq dev`.
type devFlags struct {
	addr     string
	port     int
	noWorker bool
	// These are true if the user chose the address or the port, which is then not replaced by a
	// free one.
	addrFixed, portFixed bool
}

func newDevCommand(a *app) *cobra.Command {
	var f devFlags
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run all of dueq in one process, with no Redis, to develop against",
		Long: `Run an embedded server, a mover, the dashboard, and a worker that prints every job
of every queue, until Ctrl-C. A default port that is taken gives way to a free one.

It listens on loopback only, keeps nothing when it stops, and slows down beyond
some ten thousand jobs.`,
		Example: `  dueq dev
  dueq dev --no-worker --redis-port 7000 --listen 127.0.0.1:7001`,
		Args: exactArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.addrFixed, f.portFixed = cmd.Flags().Changed("listen"), cmd.Flags().Changed("redis-port")
			switch {
			case typed(cmd.Flags(), "redis"):
				return usagef("dev runs a server of its own: leave --redis out, or use `dueq serve` and `dueq worker --with-mover`")
			case f.port < 0 || f.port > 65535:
				return usagef("--redis-port is %d: give 1 to 65535, or 0 for a free one", f.port)
			case f.port == realRedisPort:
				return usagef("on port %d programs would take this server, which keeps nothing, for Redis: give another --redis-port", f.port)
			case !onLoopback(f.addr):
				return usagef("the dashboard of dev asks for no token: give --listen a loopback address, such as 127.0.0.1:8479")
			}
			if !cmd.Flags().Changed("log-level") {
				a.log.SetLevel(logrus.WarnLevel) // the jobs are what there is to see
			}
			return a.dev(cmd.Context(), f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.addr, "listen", "127.0.0.1:8479", "loopback `address` of the dashboard and the HTTP API")
	flags.IntVar(&f.port, "redis-port", 6479, "loopback `port` of the embedded server; 0 for a free one")
	flags.BoolVar(&f.noWorker, "no-worker", false, "leave the jobs to workers of your own")
	return cmd
}

func onLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func (a *app) dev(ctx context.Context, f devFlags) error {
	server, err := embedded.StartAt(f.port)
	if err != nil && !f.portFixed {
		server, err = embedded.Start()
	}
	if err != nil {
		return fmt.Errorf("%w: give another --redis-port", err)
	}
	defer server.Close()

	c, err := jobs.Open(ctx, server.URL(), a.config)
	if err != nil {
		return usageError{err}
	}
	defer c.Close()
	monitor := metrics.New(c)
	dashboard, err := siteHandler(c, monitor, web.Config{BehindLogin: true}) // it is on loopback, as its server is
	if err != nil {
		return err
	}
	l, err := listen(ctx, f.addr)
	if err != nil && !f.addrFixed {
		l, err = listen(ctx, "127.0.0.1:0")
	}
	if err != nil {
		return err
	}
	a.greetDeveloper(server.URL(), l.Addr().String(), f.noWorker)

	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return a.serveHTTP(ctx, l, dashboard) })
	g.Go(func() error { return mover.Run(ctx, c, mover.Config{OnEvent: monitor.Observe}) })
	if !f.noWorker {
		a.printJobs(ctx, c, monitor.Observe)
	}
	return g.Wait()
}

func (a *app) greetDeveloper(url, addr string, noWorker bool) {
	where := "--redis " + url
	if a.config.Namespace != "dueq" {
		where += " --namespace " + textfmt.ShellQuote(a.config.Namespace)
	}
	last := "Jobs are printed here as they run."
	if noWorker {
		last = "Jobs wait for a worker of yours."
	}
	fmt.Fprintf(a.stdout, `Redis      %s
Dashboard  http://%s/

In another terminal:

  dueq schedule order.close --key 1042 --in 3s --payload '{"id":1042}' %s

%s Ctrl-C stops, and nothing is kept.
`, url, addr, where, last)
}
