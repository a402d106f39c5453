package relay_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay"
	"github.com/dueq-go/dueq/pool"
)

// A setShop is an application's sorted set, and a queue to relay it to.
type setShop struct {
	*testing.T
	c         *jobs.Client
	cfg       relay.ZsetConfig
	producer  *conn.Client
	log       *test.Hook
	namespace string
}

func newSetShop(t *testing.T) *setShop {
	t.Parallel()
	return openSetShop(t, testredis.URL(t), jobs.Config{})
}

func openSetShop(t *testing.T, url string, cfg jobs.Config) *setShop {
	s := &setShop{T: t, namespace: testredis.Namespace(t)}
	s.cfg = relay.ZsetConfig{Key: s.namespace + ":delay", Queue: "q", Kind: "k", NoOffset: true}
	cfg.Namespace = s.namespace
	cfg.Logger, s.log = test.NewNullLogger()
	s.c = s.open(url, cfg)
	s.produceAt(url)
	return s
}

func (s *setShop) check(err error) {
	s.Helper()
	testkit.Must(s, err)
}

func (s *setShop) open(url string, cfg jobs.Config) *jobs.Client {
	return testkit.Open(s, url, cfg)
}

func (s *setShop) produceAt(url string) {
	target, err := conn.Parse(url, nil)
	s.check(err)
	s.producer = conn.New(target, 30*time.Second)
	s.Cleanup(s.producer.Close)
}

// do runs a command on the set, and returns its reply if that is a number.
func (s *setShop) do(command string, args ...any) (n int) {
	s.Helper()
	s.check(s.producer.Do(s.Context(), s.cfg.Key, func(c *conn.Conn) error {
		reply, err := c.Do(command, append([]any{s.cfg.Key}, args...)...)
		n, _ = redis.Int(reply, nil)
		return err
	}))
	return n
}

func (s *setShop) background(run func(context.Context) error) (stop func()) {
	return testkit.Background(s, run)
}

func (s *setShop) relay() (stop func()) {
	cfg := s.cfg
	return s.background(func(ctx context.Context) error { return relay.Zset(ctx, s.c, cfg) })
}

// work runs a pool, and returns its jobs as they start.
func (s *setShop) work() <-chan *jobs.Job[[]byte] {
	var r jobs.Registry
	ran := make(chan *jobs.Job[[]byte], 10_000)
	r.HandleMatch("*", func(_ context.Context, j *jobs.Job[[]byte]) error { ran <- j; return nil }, jobs.Queue("q"))
	s.background(func(ctx context.Context) error { return pool.Run(ctx, s.c, &r, pool.Config{WithMover: true}) })
	return ran
}

func (s *setShop) next(ran <-chan *jobs.Job[[]byte]) *jobs.Job[[]byte] {
	s.Helper()
	select {
	case j := <-ran:
		return j
	case <-time.After(30 * time.Second):
		s.Fatal("no job ran")
		return nil
	}
}

func (s *setShop) awaitSize(n int) {
	s.Helper()
	testredis.Eventually(s, "the due members have left the set", func() bool { return s.do("ZCARD") == n })
}

// logged counts the log's entries that have text in their message or error.
func (s *setShop) logged(text string) (n int) {
	for _, e := range s.log.AllEntries() {
		if line, _ := e.String(); strings.Contains(line, text) {
			n++
		}
	}
	return n
}

func (s *setShop) awaitLog(text string) {
	s.Helper()
	testredis.Eventually(s, "the log has "+text, func() bool { return s.logged(text) > 0 })
}

func (s *setShop) jobs(state jobs.State) (all []jobs.Info) {
	s.Helper()
	for j, err := range s.c.All(s.Context(), jobs.Filter{Queue: "q", State: state}) {
		s.check(err)
		j, _, err = s.c.Get(s.Context(), j.Ref)
		s.check(err)
		all = append(all, j)
	}
	return all
}

func (s *setShop) queue() admin.Queue {
	s.Helper()
	q, err := admin.New(s.c).Queue(s.Context(), "q")
	s.check(err)
	return q
}

func (s *setShop) preview() relay.Preview {
	s.Helper()
	p, err := relay.PreviewZset(s.Context(), s.c, s.cfg)
	s.check(err)
	return p
}
