package pool_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestMain(m *testing.M) { testredis.Main(m) }

type order struct {
	ID   string
	Step int `json:",omitempty"`
}

var closeOrder = jobs.Define[order]("order.close")

// A shop is one test's namespace, client and registry, and what its hook has heard.
type shop struct {
	*testing.T
	namespace string
	client    *jobs.Client
	registry  jobs.Registry
	logs      *logtest.Hook

	mu     sync.Mutex
	events []jobs.Event
}

func newShop(t *testing.T) *shop {
	t.Helper()
	t.Parallel()
	return joinShop(t, testredis.Namespace(t))
}

func joinShop(t *testing.T, namespace string) *shop {
	t.Helper()
	return shopAt(t, testredis.URL(t), namespace)
}

func shopAt(t *testing.T, url, namespace string) *shop {
	t.Helper()
	log, logs := logtest.NewNullLogger()
	c := testkit.Open(t, url, jobs.Config{Namespace: namespace, Logger: log, Timeout: time.Minute})
	s := &shop{T: t, namespace: namespace, client: c, logs: logs}
	s.registry.OnEvent(func(e jobs.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = append(s.events, e)
	})
	return s
}

// start runs a pool. The function it returns stops it and waits.
func (s *shop) start(cfg pool.Config) (stop func()) {
	return testkit.Background(s, func(ctx context.Context) error { return pool.Run(ctx, s.client, &s.registry, cfg) })
}

func (s *shop) schedule(key string, in time.Duration, opts ...jobs.Option) {
	s.Helper()
	if _, err := closeOrder.ScheduleIn(s.Context(), s.client, in, order{ID: key}, append(opts, jobs.Key(key))...); err != nil {
		s.Fatal(err)
	}
}

func (s *shop) heard(what jobs.EventType) []jobs.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.events), func(e jobs.Event) bool { return e.Type != what })
}

// await waits for n events of a type, and returns those heard.
func (s *shop) await(what jobs.EventType, n int) []jobs.Event {
	s.Helper()
	testredis.Eventually(s, "events of the type "+string(what), func() bool { return len(s.heard(what)) >= n })
	return s.heard(what)
}

func (s *shop) get(key string) jobs.Info {
	s.Helper()
	info, _, err := s.client.Get(s.Context(), closeOrder.Ref(key))
	if err != nil {
		s.Fatal(err)
	}
	return info
}

func (s *shop) queue() admin.Queue {
	s.Helper()
	info, err := admin.New(s.client).Queue(s.Context(), "")
	if err != nil {
		s.Fatal(err)
	}
	return info
}

func (s *shop) logged(text string) bool {
	return slices.ContainsFunc(s.logs.AllEntries(), func(e *logrus.Entry) bool { return strings.Contains(e.Message, text) })
}

// diagnoses waits until the doctor finds something of that severity, whose words have text.
func (s *shop) diagnoses(severity jobs.Severity, text string) {
	s.Helper()
	testredis.Eventually(s, "the doctor finds "+text, func() bool {
		found, err := s.client.Diagnose(s.Context())
		testkit.Must(s, err)
		return slices.ContainsFunc(found, func(d jobs.Diagnosis) bool { return d.Status == severity && strings.Contains(d.Seen, text) })
	})
}
