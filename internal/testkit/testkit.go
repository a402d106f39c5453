// Package testkit has what the tests of many packages share.
package testkit

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/google/go-cmp/cmp"
)

// Open returns a client that is closed when the test ends. Unless cfg says otherwise, it has a namespace of its own and logs nothing.
func Open(t testing.TB, url string, cfg jobs.Config) *jobs.Client {
	t.Helper()
	if cfg.Namespace == "" {
		cfg.Namespace = testredis.Namespace(t)
	}
	if cfg.Logger == nil && cfg.Slog == nil {
		cfg.Slog = slog.New(slog.DiscardHandler)
	}
	c, err := jobs.Open(t.Context(), url, cfg)
	Must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Background runs a loop, such as a pool or a mover, until stop is called or the test ends. Its error fails the test.
func Background(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Golden fails the test unless the file has the given lines, sorted. With DUEQ_TEST_UPDATE=1 it writes them instead.
func Golden(t testing.TB, file string, lines []string) {
	t.Helper()
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	if os.Getenv("DUEQ_TEST_UPDATE") == "1" {
		if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if diff := cmp.Diff(want, lines); diff != "" {
		t.Errorf("%s differs (-want +got). If that is meant, note it in CHANGELOG.md and run with DUEQ_TEST_UPDATE=1:\n%s", file, diff)
	}
}
