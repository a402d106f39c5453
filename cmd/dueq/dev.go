package main

import (
	"context"
	"fmt"
	"net"
	"slices"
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
	// addrFixed and portFixed say that the user chose addr or port. Only a default that is taken is
	// replaced by a free port.
	addrFixed, portFixed bool
}

func newDevCommand(a *app) *cobra.Command {
	var f devFlags
	cmd := &cobra.Command{
		Use:   "dev [FILE]",
		Short: "Run all of dueq in one process, with no Redis, to develop against",
		Long: `Run an embedded server, a mover, the dashboard, and a worker that prints every job
of every queue, until Ctrl-C. If a default port is taken, a free one is used.

With a FILE it does what ` + "`dueq run`" + ` does, but on the embedded server.
It runs none of the file's relays, which would move stored jobs here.

It listens on loopback only, keeps nothing when it stops, and slows down beyond
some ten thousand jobs.`,
		Example: `  dueq dev
  dueq dev dueq.yaml
  dueq dev --no-worker --redis-port 7000 --listen 127.0.0.1:7001`,
		Args: func(cmd *cobra.Command, args []string) error { return exactArgs()(cmd, args[min(len(args), 1):]) },
		RunE: func(cmd *cobra.Command, args []string) error {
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
			server, err := startEmbedded(f)
			if err != nil {
				return err
			}
			defer server.Close()
			if len(args) > 0 {
				return a.devFile(cmd, args[0], server.URL(), f)
			}
			if !cmd.Flags().Changed("log-level") {
				a.log.SetLevel(logrus.WarnLevel) // the log would bury the printed jobs
			}
			return a.dev(cmd.Context(), server.URL(), f)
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

func startEmbedded(f devFlags) (*embedded.Server, error) {
	server, err := embedded.StartAt(f.port)
	if err != nil && !f.portFixed {
		server, err = embedded.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: give another --redis-port", err)
	}
	return server, nil
}

func (a *app) dev(ctx context.Context, url string, f devFlags) error {
	a.redisURL = url
	c, err := a.open(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	h := a.newHost(c)
	defer h.close()
	h.monitor = metrics.New(c)
	addr, err := h.serveDevDashboard(ctx, f)
	if err != nil {
		return err
	}
	last := "Jobs are printed here as they run."
	if f.noWorker {
		last = "Jobs wait for a worker of yours."
	}
	a.greetDeveloper(url, addr, jobs.DefaultQueue, last)

	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return mover.Run(ctx, c, mover.Config{OnEvent: h.observer()}) })
	if !f.noWorker {
		a.printJobs(ctx, c, h.observer())
	}
	return g.Wait()
}

// devFile runs a file, with the embedded server in place of the file's Redis.
func (a *app) devFile(cmd *cobra.Command, path, url string, f devFlags) error {
	if f.noWorker {
		return usagef("--no-worker is for dev without a file: take the queues out of the file instead")
	}
	given := valuesOf(cmd.Flags())
	given.typed["redis"] = url
	// The --listen of dev is the dashboard's address, and the file's listen is that of the metrics.
	delete(given.typed, "listen")
	delete(given.fromEnv, "listen")
	r := a.newRunner(path, given)
	r.withoutRelays = true
	return a.withPlan(cmd.Context(), path, given, func(ctx context.Context, p *plan) error {
		r.onListen = func(addr net.Addr) { a.greetDeveloper(url, addr, p.firstQueue(), "The file's queues run their jobs.") }
		if slices.ContainsFunc(p.services, fileService.isRelay) {
			a.log.Warn("the file's relays do not run, since they would move stored jobs to a server that keeps nothing; for a database that is only yours, start `dueq relay` with --redis " + url)
		}
		if p.serve == nil {
			addr, err := p.host.serveDevDashboard(ctx, f)
			if err != nil {
				return err
			}
			r.onListen(addr)
		}
		return r.run(ctx, p)
	})
}

func (p *plan) firstQueue() string {
	for _, s := range p.services {
		if w, ok := s.service.(*workerFlags); ok {
			return w.cfg.Queues[0]
		}
	}
	return jobs.DefaultQueue
}

func (h *host) serveDevDashboard(ctx context.Context, f devFlags) (net.Addr, error) {
	dashboard, err := h.siteHandler(web.Config{BehindLogin: true}) // only on loopback, like the embedded server
	if err != nil {
		return nil, err
	}
	l, err := listen(ctx, f.addr)
	if err != nil && !f.addrFixed {
		l, err = listen(ctx, "127.0.0.1:0")
	}
	if err != nil {
		return nil, err
	}
	h.serve(l, dashboard)
	return l.Addr(), nil
}

func (a *app) greetDeveloper(url string, addr net.Addr, queue, last string) {
	where := "--redis " + url
	if a.config.Namespace != "dueq" {
		where += " --namespace " + textfmt.ShellQuote(a.config.Namespace)
	}
	if queue != jobs.DefaultQueue {
		where += " --queue " + textfmt.ShellQuote(queue)
	}
	fmt.Fprintf(a.stdout, `Redis      %s
Dashboard  http://%s/

In another terminal:

  dueq schedule order.close --key 1042 --in 3s --payload '{"id":1042}' %s

%s Ctrl-C stops, and nothing is kept.
`, url, addr, where, last)
}
