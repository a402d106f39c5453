package main

import (
	"context"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/metrics"
	"github.com/dueq-go/dueq/jobs/web"
)

// shortToken is the length below which a token may be guessed by trying.
const shortToken = 16

func newServeCommand(a *app) *cobra.Command {
	var settings serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and the dashboard",
		Long: `Serve the dashboard, the JSON API under /v1, /metrics, /healthz and /readyz.

The server needs a token, unless it serves only this machine: on loopback, with no --host
or --prefix, for a Redis without a password. Everything but the health checks asks for it.
Give the token as DUEQ_TOKEN, since other users can read a command line. That token
may do everything. --tokens names a file of tokens with roles, which SIGHUP reads again:

  shop:    {roles: [produce], secret: "${SHOP_TOKEN}"}
  support: {roles: [read, produce], secret: "${SUPPORT_TOKEN}"}

This command moves and runs no jobs, and speaks plain HTTP: put a proxy in front for TLS.`,
		Example: `  dueq serve
  DUEQ_TOKEN=$(cat token) dueq serve --listen :8080 --read-only
  curl localhost:8080/v1/queues/orders/jobs -d '{"kind":"order.close","key":"1042","in":"10m"}'`,
		Args: exactArgs(),
		RunE: a.withClient(func(ctx context.Context, c *jobs.Client, _ []string) error {
			h := a.newHost(c)
			defer h.close()
			h.monitor = metrics.New(c)
			var current site
			load := func() error {
				handler, err := settings.handler(h)
				if err == nil {
					current.handler.Store(&handler)
				}
				return err
			}
			if err := load(); err != nil {
				return err
			}
			defer a.reloads.add(func() {
				if err := load(); err != nil {
					a.log.WithError(err).Error("the tokens stay as they were")
				} else {
					a.log.Info("reloaded")
				}
			})()
			l, err := listenGuarded(ctx, settings.addr, settings.isGuarded())
			if err != nil {
				return err
			}
			a.announce(l)
			var advising sync.WaitGroup
			defer advising.Wait()
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			advising.Go(func() { admin.New(c).Advise(ctx) })
			return a.serveHTTP(ctx.Done(), l, &current)
		}),
	}
	settings.add(cmd)
	return cmd
}

// serveFlags are the settings of the API and the dashboard.
type serveFlags struct {
	addr, prefix, tokensFile string
	cfg                      web.Config
}

func (s *serveFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.addr, "listen", "127.0.0.1:8080", "`address` to serve on; any but loopback needs a token")
	flags.StringVar(&s.cfg.Token, "token", "", "`secret` that the API, the dashboard and /metrics ask for")
	flags.StringVar(&s.tokensFile, "tokens", "", "YAML `file` of further tokens, each with a name and roles")
	flags.BoolVar(&s.cfg.BehindLogin, "behind-login", false, "ask for no token, because your own login stands in front")
	flags.StringVar(&s.prefix, "prefix", "", "`path` to serve under, such as /jobs, behind a proxy that passes it on")
	flags.BoolVar(&s.cfg.ReadOnly, "read-only", false, "refuse every change")
	flags.StringSliceVar(&s.cfg.Hosts, "host", nil, "host `name` to answer to, beside localhost and IP addresses; repeatable (default with a token: any)")
}

func (s *serveFlags) hasToken() bool {
	return s.cfg.Token != "" || s.tokensFile != "" || len(s.cfg.Tokens) > 0
}

func (s *serveFlags) isGuarded() bool { return s.hasToken() || s.cfg.BehindLogin }

// handler checks the settings, and returns what they serve.
func (s *serveFlags) handler(h *host) (http.Handler, error) {
	switch {
	case s.isGuarded():
	case len(s.cfg.Hosts) > 0 || s.prefix != "":
		return nil, needsToken("--host and --prefix are for a proxy, which lets others in")
	case admin.New(h.client).HasLogin():
		return nil, needsToken("Redis asks for a login, and this server would let any user of this machine past it")
	}
	cfg := s.cfg
	// Without a token, either a login stands in front, or only this machine can connect, and its
	// users can reach Redis anyway.
	cfg.BehindLogin = !s.hasToken()
	if s.tokensFile != "" {
		var err error
		if cfg.Tokens, err = h.readTokensFile(s.tokensFile); err != nil {
			return nil, usageError{err}
		}
	}
	handler, err := h.siteHandler(cfg)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(secretsOf(cfg, true), func(secret string) bool { return len(secret) < shortToken }) {
		h.log.Warn("a token is short enough to guess: make one with `openssl rand -hex 16`")
	}
	return underPrefix(s.prefix, handler)
}

// A site serves the API and the dashboard, with a handler that a reload can replace.
type site struct{ handler atomic.Pointer[http.Handler] }

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) { (*s.handler.Load()).ServeHTTP(w, r) }

// siteHandler serves the API, the dashboard and the metrics. The health checks show no job data, and
// are open so that a probe needs no token.
func (h *host) siteHandler(cfg web.Config) (http.Handler, error) {
	monitor := h.monitor.Handler()
	cfg.Metrics = monitor
	site, err := web.New(h.client, cfg)
	if err != nil {
		return nil, usageError{err}
	}
	// Not a ServeMux, which would redirect a path that has the key "." or "..".
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isHealthCheck(r) {
			monitor.ServeHTTP(w, r)
			return
		}
		site.ServeHTTP(w, r)
	}), nil
}

func isHealthCheck(r *http.Request) bool { return r.URL.Path == "/healthz" || r.URL.Path == "/readyz" }

var prefixSyntax = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

// underPrefix serves h below a path. The health checks are at the root too, where probes look for them.
func underPrefix(prefix string, h http.Handler) (http.Handler, error) {
	prefix = strings.TrimSuffix("/"+strings.Trim(prefix, "/"), "/")
	if !prefixSyntax.MatchString(prefix) {
		return nil, usagef("--prefix %q is not a plain path: give one like /jobs or /ops/jobs", prefix)
	}
	stripped := http.StripPrefix(prefix, h)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case isHealthCheck(r):
			h.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path+"/", prefix+"/"):
			stripped.ServeHTTP(w, r)
		default:
			http.Error(w, "this server answers under "+prefix+"/: if a proxy strips that, leave out --prefix", http.StatusNotFound)
		}
	}), nil
}

func needsToken(why string) error {
	return usagef("%s, so it needs a token: set DUEQ_TOKEN or --token, or give --behind-login if your own login stands in front", why)
}

var errExposed = needsToken("--listen is open to other machines")

// checkAddress refuses an address that another machine can reach, unless there is a token or login.
func checkAddress(addr string, isGuarded bool) error {
	if _, _, err := splitListen(addr); err != nil || isGuarded || onLoopback(addr) {
		return err
	}
	return errExposed
}

// listenGuarded is listen, after checkAddress.
func listenGuarded(ctx context.Context, addr string, isGuarded bool) (net.Listener, error) {
	if err := checkAddress(addr, isGuarded); err != nil {
		return nil, err
	}
	l, err := listen(ctx, addr)
	if err != nil {
		return nil, err
	}
	// Check the bound address too, since the resolver decides what localhost means.
	if bound, ok := l.Addr().(*net.TCPAddr); !isGuarded && (!ok || !bound.IP.IsLoopback()) {
		l.Close()
		return nil, errExposed
	}
	return l, nil
}
