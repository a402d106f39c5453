package outbox

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/containers"
	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/outbox"
)

var dueq harness.Binary

func TestMain(m *testing.M) {
	dueq = harness.MustBuild(harness.Command)
	containers.Main(m)
}

var visitSources = sync.OnceFunc(func() { harness.VisitSources("../..") })

var closeOrder = jobs.Define[int]("order.close", jobs.Queue("orders"))

// A site is a database with an outbox, and a Redis that keeps all it confirms.
type site struct {
	*testsql.Database
	t        *testing.T
	redis    *testredis.Server
	client   *jobs.Client
	box      *outbox.Box
	launcher harness.Launcher
}

func newSite(t *testing.T, server *testsql.Server) *site {
	t.Helper()
	if runtime.GOOS == "windows" {
		testredis.Missing(t, "a Unix system")
	}
	visitSources()
	s := &site{Database: server.NewDatabase(t), t: t, redis: testredis.Start(t, "--appendonly", "yes", "--appendfsync", "always")}
	s.launcher = harness.Launcher{Binary: dueq, URL: s.redis.URL(), Namespace: "dueq"}
	s.client = testkit.Open(t, s.redis.URL(), jobs.Config{Namespace: s.launcher.Namespace, Timeout: time.Minute})

	dialect := server.Pick("mysql", "postgres")
	ddl, err := s.launcher.Run(t.Context(), "relay", "outbox", "--print-ddl", dialect)
	s.must(err)
	s.Exec(ddl.Stdout.String())
	s.box, err = outbox.New(s.client, outbox.Config{Dialect: outbox.Dialect(dialect)})
	s.must(err)
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	testkit.Must(s.t, err)
}

func (s *site) awaitEmpty() {
	s.t.Helper()
	testredis.Eventually(s.t, "the outbox is empty", func() bool { return s.Text("SELECT count(*) FROM dueq_outbox") == "0" })
}
