package faults

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/integration_test/internal/proxy"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

const (
	patience = 2 * time.Minute
	// promptly is far more than anything takes, and less than the default drain
	// time-out and the actor's lease, which must not be waited out.
	promptly  = 20 * time.Second
	namespace = "faults"
	kind      = "work"
	// releaseSignal makes the actor's handlers stop holding.
	releaseSignal = syscall.SIGHUP
)

// durable makes a server keep every confirmed write when it is killed.
var durable = []string{"--appendonly", "yes", "--appendfsync", "always"}

// A site is one test's Redis, with its processes and a client that no fault touches.
type site struct {
	t       *testing.T
	ctx     context.Context
	redis   *testredis.Server
	client  *jobs.Client
	url     string // for the processes that it starts
	workers *[]*harness.Process
}

func newSite(t *testing.T, redisArgs ...string) site {
	t.Helper()
	if runtime.GOOS == "windows" {
		testredis.Missing(t, "Unix signals")
	}
	harness.VisitSources("../..")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := site{t: t, ctx: ctx, redis: testredis.Start(t, redisArgs...), workers: new([]*harness.Process)}
	s.url = s.redis.URL()
	s.client = s.open()
	return s
}

func (s site) open() *jobs.Client {
	s.t.Helper()
	return testkit.Open(s.t, s.url, jobs.Config{Namespace: namespace})
}

// proxied returns the site as it is reached through a new proxy.
func (s site) proxied() (site, *proxy.Proxy) {
	s.t.Helper()
	p, err := proxy.Start(s.redis.Addr())
	s.must(err)
	s.t.Cleanup(p.Close)
	s.url = p.URL()
	return s, p
}

// restricted returns the site as it is reached by a user with these ACL rules.
func (s site) restricted(rules ...string) site {
	s.t.Helper()
	s.redis.Do(s.t, "ACL", redis.Args{"SETUSER", "restricted", "on", ">secret"}.AddFlat(rules)...)
	s.url = "redis://restricted:secret@" + s.redis.Addr()
	return s
}

func (s site) must(err error) {
	s.t.Helper()
	testkit.Must(s.t, err)
}

func (s site) launcher(binary harness.Binary, env ...string) harness.Launcher {
	return harness.Launcher{Binary: binary, URL: s.url, Namespace: namespace, Env: env}
}

// start runs a process until the test ends, and shows its log if the test fails.
func (s site) start(l harness.Launcher, args ...string) *harness.Process {
	s.t.Helper()
	return l.StartFor(s.t, args...)
}

func (s site) mover(args ...string) *harness.Process {
	s.t.Helper()
	return s.start(s.launcher(dueq), append([]string{"mover"}, args...)...)
}

func (s site) worker(args ...string) *harness.Process {
	s.t.Helper()
	return s.workerFrom(s.launcher(actor), args...)
}

func (s site) workerFrom(l harness.Launcher, args ...string) *harness.Process {
	s.t.Helper()
	p := s.start(l, args...)
	*s.workers = append(*s.workers, p)
	return p
}

// run runs a dueq command that must succeed, and returns its stdout.
func (s site) run(args ...string) string {
	s.t.Helper()
	p, err := s.launcher(dueq).Run(s.ctx, args...)
	s.must(err)
	return p.Stdout.String()
}

func (s site) release(worker *harness.Process) {
	s.t.Helper()
	s.must(worker.Signal(releaseSignal))
}

// wantExit requires that a process which has had SIGTERM ends well and on time.
func (s site) wantExit(p *harness.Process) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, promptly)
	defer cancel()
	if code, err := p.Wait(ctx); code != 0 || err != nil {
		s.t.Fatalf("%v: exit code %d, %v", p, code, err)
	}
}

func (s site) stop(p *harness.Process) {
	s.t.Helper()
	s.await(p, "level=") // before its first line, a signal may find no handler yet
	s.must(p.Terminate())
	s.wantExit(p)
}

func (s site) await(p *harness.Process, texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		s.must(p.Await(s.ctx, text))
	}
}

func (s site) until(what string, cond func() bool) {
	s.t.Helper()
	for tick := time.Tick(20 * time.Millisecond); !cond(); {
		select {
		case <-tick:
		case <-s.ctx.Done():
			s.t.Fatalf("waited in vain until %s", what)
		}
	}
}

func (s site) awaitLeader(mover *harness.Process) {
	s.t.Helper()
	s.until("the mover leads", func() bool { return s.leads(mover) })
}

func (s site) leads(mover *harness.Process) bool {
	s.t.Helper()
	id, err := admin.New(s.client).Leader(s.ctx)
	s.must(err)
	return mover.Is(id)
}

func (s site) awaitBlockingPop() {
	s.t.Helper()
	s.until("a worker waits in BRPOPLPUSH", func() bool { return strings.Contains(s.info("clients"), "blocked_clients:1\r") })
}

func (s site) info(section string) string {
	s.t.Helper()
	text, err := redis.String(s.redis.Do(s.t, "INFO", section), nil)
	s.must(err)
	return text
}

// number runs a command whose reply is an integer.
func (s site) number(cmd string, args ...any) int {
	s.t.Helper()
	n, err := redis.Int(s.redis.Do(s.t, cmd, args...), nil)
	s.must(err)
	return n
}

// key returns one of the default queue's Redis keys.
func key(name string) string { return keyOf(jobs.DefaultQueue, name) }

func keyOf(queue, name string) string { return namespace + ":{" + queue + "}:" + name }

func ref(key string) jobs.Ref { return jobs.Ref{Kind: kind, Key: key} }

func numbered(prefix string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("%s-%05d", prefix, i)
	}
	return keys
}

// schedule stores a job for each key, due after in, for which the actor acts part.
func (s site) schedule(part string, in time.Duration, keys ...string) {
	s.t.Helper()
	requests := make([]jobs.Request, len(keys))
	for i, key := range keys {
		requests[i] = jobs.Request{Ref: ref(key), In: in, Payload: []byte(part)}
	}
	s.submit(requests...)
}

func (s site) submit(requests ...jobs.Request) {
	s.t.Helper()
	_, err := s.client.Schedule(s.ctx, requests...)
	s.must(err)
}

func (s site) job(key string) jobs.Info {
	s.t.Helper()
	info, found, err := s.client.Get(s.ctx, ref(key))
	if !found || err != nil {
		s.t.Fatalf("the job %s: found %t, %v", key, found, err)
	}
	return info
}

func (s site) queue() admin.Queue {
	s.t.Helper()
	q, err := admin.New(s.client).Queue(s.ctx, jobs.DefaultQueue)
	s.must(err)
	return q
}

func (s site) drained() bool {
	s.t.Helper()
	q := s.queue()
	return q.Scheduled+q.Ready+q.Processing == 0
}

// said counts, by key, the lines that workers have begun with word.
func (s site) said(word string) map[string]int {
	counts := map[string]int{}
	for _, p := range *s.workers {
		for line := range strings.Lines(p.Stdout.String()) {
			if key, ok := strings.CutPrefix(line, word+" "); ok && strings.HasSuffix(key, "\n") {
				counts[strings.TrimSuffix(key, "\n")]++
			}
		}
	}
	return counts
}

// awaitSaid waits until workers have said word of each key, n times or more.
func (s site) awaitSaid(word string, n int, keys ...string) {
	s.t.Helper()
	s.until(fmt.Sprintf("workers have said %q %d times of %d jobs", word, n, len(keys)), func() bool {
		counts := s.said(word)
		return !slices.ContainsFunc(keys, func(key string) bool { return counts[key] < n })
	})
}

// wantRuns waits until the queue has drained. It requires that these jobs have
// finished after n starts each, and that no others have started.
func (s site) wantRuns(n int, keys ...string) {
	s.t.Helper()
	s.until("the queue has drained", s.drained)
	s.awaitSaid("finish", 1, keys...)
	starts := s.said("start")
	for _, key := range keys {
		if starts[key] != n {
			s.t.Fatalf("the job %s started %d times, want %d", key, starts[key], n)
		}
	}
	if len(starts) != len(keys) {
		s.t.Fatalf("%d jobs started, want %d", len(starts), len(keys))
	}
}

func (s site) wantTotal(of jobs.EventType, want int) {
	s.t.Helper()
	if got := s.queue().Totals[of]; got != int64(want) {
		s.t.Errorf("the queue counts %d %s, want %d", got, of, want)
	}
}

// wantNoJobData requires that the default queue has no keys but its counters,
// its history, its charts and its list of workers.
func (s site) wantNoJobData() {
	s.t.Helper()
	keys, err := redis.Strings(s.redis.Do(s.t, "KEYS", key("*")), nil)
	s.must(err)
	lasting := []string{key("meta"), key("history"), key("history:long"), key("samples"), key("pools"), key("leases")}
	if left := slices.DeleteFunc(keys, func(k string) bool { return slices.Contains(lasting, k) || strings.HasPrefix(k, key("call:")) }); len(left) > 0 {
		s.t.Errorf("keys are left: %q", left)
	}
}
