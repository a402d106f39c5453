package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// healthTimeout is longer than /readyz waits for Redis, so that the command gets the reason for a
// failure.
const healthTimeout = 3 * time.Second

func newHealthCommand(a *app) *cobra.Command {
	var (
		addr  string
		ready bool
	)
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Ask a running dueq process whether it is healthy",
		Long: `Ask the process that was started with the same --listen for its /healthz, and exit
with 0 if it is healthy. This is the health check of a container without a shell or curl.`,
		Example: `  dueq health --listen :9100
  dueq health --listen :9100 --ready`,
		Args: exactArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, port, err := splitListen(addr)
			if err != nil {
				return err
			}
			path := "/healthz"
			if ready {
				path = "/readyz"
			}
			if err := askHealth(cmd.Context(), net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), path); err != nil {
				return err
			}
			say(a.stdout, "ok")
			return nil
		},
	}
	cmd.Flags().StringVar(&addr, "listen", "127.0.0.1:8080", "`address` that the process serves on")
	cmd.Flags().BoolVar(&ready, "ready", false, "ask /readyz, which also fails while Redis is unreachable")
	return cmd
}

func askHealth(ctx context.Context, addr, path string) error {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+path, nil)
	if err != nil {
		return err
	}
	// Not the default transport, which would send the request to an HTTP_PROXY.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("nothing answers on %s: %w: give the process and this command the same --listen, or DUEQ_LISTEN", addr, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10)) // the status says enough without it
		return fmt.Errorf("%s answers %s: %s", path, response.Status, strings.TrimSpace(string(reason)))
	}
	return nil
}
