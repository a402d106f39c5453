package main

import (
	"context"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/metrics"
	"github.com/dueq-go/dueq/jobs/web"
)

// shortToken is the length below which a token may be guessed by trying.
const shortToken = 16

func newServeCommand(a *app) *cobra.Command {
	var (
		addr, prefix string
		cfg          web.Config
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and the dashboard",
		Long: `Serve the dashboard, the JSON API under /v1, /metrics, /healthz and /readyz.

It needs a token, which all but the health checks then ask for, unless it serves only
this machine: on loopback, with no --host or --prefix, for a Redis without a password.
Give it as DUEQ_TOKEN, since other users can read a command line. This command moves
and runs no jobs, and speaks plain HTTP: put a proxy in front for TLS.`,
		Example: `  dueq serve
  DUEQ_TOKEN=$(cat token) dueq serve --listen :8080 --read-only
  curl localhost:8080/v1/queues/orders/jobs -d '{"kind":"order.close","key":"1042","in":"10m"}'`,
		Args: exactArgs(),
		RunE: a.service(func(ctx context.Context, c *jobs.Client, _ []string) error {
			isGuarded := cfg.Token != "" || cfg.BehindLogin
			switch {
			case isGuarded:
			case len(cfg.Hosts) > 0 || prefix != "":
				return needsToken("--host and --prefix are for a proxy, which lets others in")
			case admin.New(c).HasLogin():
				return needsToken("Redis asks for a login, and this server would let any user of this machine past it")
			}
			cfg.BehindLogin = cfg.Token == "" // or else only this machine gets in, as it does to Redis
			h, err := siteHandler(c, metrics.New(c), cfg)
			if err != nil {
				return err
			}
			if h, err = under(prefix, h); err != nil {
				return err
			}
			l, err := listenGuarded(ctx, addr, isGuarded)
			if err != nil {
				return err
			}
			if cfg.Token != "" && len(cfg.Token) < shortToken {
				a.log.Warn("the token is short enough to guess: make one with `openssl rand -hex 16`")
			}
			var advising sync.WaitGroup
			defer advising.Wait()
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			advising.Go(func() { admin.New(c).Advise(ctx) })
			return a.serveHTTP(ctx, l, h)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&addr, "listen", "127.0.0.1:8080", "`address` to serve on; any but loopback needs a token")
	flags.StringVar(&cfg.Token, "token", "", "`secret` that the API, the dashboard and /metrics ask for")
	flags.BoolVar(&cfg.BehindLogin, "behind-login", false, "ask for no token, because your own login stands in front")
	flags.StringVar(&prefix, "prefix", "", "`path` to serve under, such as /jobs, behind a proxy that passes it on")
	flags.BoolVar(&cfg.ReadOnly, "read-only", false, "refuse every change")
	flags.StringSliceVar(&cfg.Hosts, "host", nil, "host `name` to answer to, beside localhost and IP addresses; repeatable (default with a token: any)")
	return cmd
}

// siteHandler serves the API, the dashboard and m. The health checks hold no job
// data, and are open so that a probe needs no token.
func siteHandler(c *jobs.Client, m *metrics.Monitor, cfg web.Config) (http.Handler, error) {
	monitor := m.Handler()
	cfg.Metrics = monitor
	site, err := web.New(c, cfg)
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

// under serves h below a path. The health checks are at the root too, where probes look for them.
func under(prefix string, h http.Handler) (http.Handler, error) {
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

// listenGuarded is listen, but without a token or login opens nothing that another machine can reach.
func listenGuarded(ctx context.Context, addr string, isGuarded bool) (net.Listener, error) {
	exposed := needsToken("--listen is open to other machines")
	if _, _, err := net.SplitHostPort(addr); err == nil && !isGuarded && !onLoopback(addr) {
		return nil, exposed
	}
	l, err := listen(ctx, addr)
	if err != nil {
		return nil, err
	}
	// Check the bound address too, since the resolver decides what localhost means.
	if bound, ok := l.Addr().(*net.TCPAddr); !isGuarded && (!ok || !bound.IP.IsLoopback()) {
		l.Close()
		return nil, exposed
	}
	return l, nil
}
