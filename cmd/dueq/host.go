package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/metrics"
	"github.com/dueq-go/dueq/jobs/web"
)

// A service runs until it is stopped: a worker, a mover or a relay. It has a command of its own, and
// can be a section of a file.
type service interface {
	// add adds the flags that the service's command and its section of a file share.
	add(cmd *cobra.Command)
	// run runs the service until ctx ends. If ctx has ended already, run only checks the settings.
	run(ctx context.Context, h *host) error
}

// A host is what the services of one process share.
type host struct {
	*app
	client  *jobs.Client
	monitor *metrics.Monitor // nil if nothing serves metrics, which then cost nothing
	// dir is where commands run, or "" for the working directory.
	dir string
	// stopping is closed when the process begins to stop. It is nil unless the process runs a file,
	// where a reload can stop one service while the process goes on.
	stopping <-chan struct{}

	// The HTTP servers outlive the services: a worker that failed its liveness check while it drains
	// would be killed, and its handlers may still call the API.
	servers     sync.WaitGroup
	closed      chan struct{}
	commandsAPI func() (commandsAPI, error)
}

func (a *app) newHost(c *jobs.Client) *host {
	h := &host{app: a, client: c, closed: make(chan struct{})}
	h.commandsAPI = sync.OnceValues(h.startCommandsAPI)
	return h
}

// close stops the servers. Call it once the services have stopped.
func (h *host) close() {
	close(h.closed)
	h.servers.Wait()
}

// observer returns the hook for the services' events, or nil.
func (h *host) observer() func(jobs.Event) {
	if h.monitor == nil {
		return nil
	}
	return h.monitor.Observe
}

// serve serves on l in the background, until the host is closed.
func (h *host) serve(l net.Listener, handler http.Handler) {
	h.servers.Go(func() {
		if err := h.serveHTTP(h.closed, l, handler); err != nil {
			h.log.WithError(err).Error("an HTTP server has stopped; the work goes on")
		}
	})
}

// A commandsAPI is the HTTP API as a worker's commands reach it.
type commandsAPI struct{ url, token string }

// startCommandsAPI serves the API on a free port of loopback, with a token of its own. A worker's
// command can thus always schedule jobs, whether or not `dueq serve` runs anywhere.
func (h *host) startCommandsAPI() (commandsAPI, error) {
	token := rand.Text()
	handler, err := web.New(h.client, web.Config{Tokens: map[string]web.Token{"of a handler": {Roles: []string{"produce"}, Secrets: []string{token}}}})
	if err != nil {
		return commandsAPI{}, err
	}
	l, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return commandsAPI{}, fmt.Errorf("serve the API for the worker's commands: %w", err)
	}
	h.serve(l, handler)
	return commandsAPI{url: "http://" + l.Addr().String(), token: token}, nil
}

func monitorVar(flags *pflag.FlagSet, addr *string) {
	flags.StringVar(addr, "listen", "", "`address` on which to serve /metrics, /healthz and /readyz, such as :9100")
}

// runAlone returns the action that runs one service. It adds the flag --listen to cmd, with which the
// action also serves metrics and health checks.
func (a *app) runAlone(cmd *cobra.Command, s service) action {
	var addr string
	monitorVar(cmd.Flags(), &addr)
	return func(ctx context.Context, c *jobs.Client, _ []string) error {
		h := a.newHost(c)
		defer h.close()
		if addr != "" {
			l, err := listen(ctx, addr)
			if err != nil {
				return err
			}
			a.announce(l)
			h.monitor = metrics.New(c)
			h.serve(l, h.monitor.Handler())
		}
		return s.run(ctx, h)
	}
}
