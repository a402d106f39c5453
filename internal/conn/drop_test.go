package conn

import (
	"context"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/embedded"
)

func openEmbedded(t *testing.T) *Client {
	t.Helper()
	server, err := embedded.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	target, err := Parse(server.URL(), nil)
	if err != nil {
		t.Fatal(err)
	}
	c := New(target, 30*time.Second)
	t.Cleanup(c.Close)
	return c
}

func ping(c *Conn) error {
	_, err := c.Do("PING")
	return err
}

func TestACancelledDialIsNoFailure(t *testing.T) {
	t.Parallel()
	c := openEmbedded(t)
	if err := c.Do(t.Context(), "k", ping); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := c.Dedicated("k").Try(ctx, ping); err == nil || c.Failures() != 0 {
		t.Fatalf("got %v and %d failures, want an error that counts as none", err, c.Failures())
	}
}

func TestCallsOutliveTheDropOfTheirPool(t *testing.T) {
	t.Parallel()
	c := openEmbedded(t)
	addr, err := c.topology.locate(t.Context(), "k")
	if err != nil {
		t.Fatal(err)
	}
	var g errgroup.Group
	for range 4 * MaxPerServer {
		g.Go(func() error {
			return c.Try(t.Context(), "k", func(cn *Conn) error {
				defer c.drop(c.server(addr))
				return ping(cn)
			})
		})
	}
	if err := g.Wait(); err != nil {
		t.Fatal(err)
	}
}
