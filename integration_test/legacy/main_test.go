package legacy

import (
	"context"
	"flag"
	"log"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/containers"
	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

const patience = 2 * time.Minute

var dueq harness.Binary

func TestMain(m *testing.M) {
	// These tests mostly wait. The command line is parsed later, and overrides this.
	if err := flag.Set("test.parallel", "4"); err != nil {
		log.Fatal(err)
	}
	dueq = harness.MustBuild(harness.Command)
	containers.Main(m)
}

var visitSources = sync.OnceFunc(func() { harness.VisitSources("../..") })

// A site is one test's namespace, with its processes and a client.
type site struct {
	t      *testing.T
	ctx    context.Context
	client *jobs.Client
	// launcher starts the processes. Its Env may be added to.
	launcher harness.Launcher
}

func newSiteAt(t *testing.T, url string) *site {
	t.Helper()
	if runtime.GOOS == "windows" {
		testredis.Missing(t, "a Unix shell")
	}
	visitSources()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &site{t: t, ctx: ctx, launcher: harness.Launcher{Binary: dueq, URL: url, Namespace: testredis.Namespace(t)}}
	client := testkit.Open(t, url, jobs.Config{Namespace: s.launcher.Namespace})
	s.client = client
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	testkit.Must(s.t, err)
}

// start runs dueq until the test ends.
func (s *site) start(args ...string) *harness.Process {
	s.t.Helper()
	return s.launcher.StartFor(s.t, args...)
}

// run runs a dueq command that must succeed, and returns its stdout.
func (s *site) run(args ...string) string {
	s.t.Helper()
	p, err := s.launcher.Run(s.ctx, args...)
	s.must(err)
	return p.Stdout.String()
}
