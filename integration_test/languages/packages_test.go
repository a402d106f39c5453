package languages

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testsql"
	"github.com/dueq-go/dueq/jobs"
)

// loseReplies returns the URL of a proxy for the API. It hangs up in place of a call's first reply, or of all.
func (s *shop) loseReplies(all bool) string {
	target, err := url.Parse(s.url)
	s.must(err)
	var seen sync.Map
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, again := seen.LoadOrStore(r.Header.Get("Idempotency-Key"), true); all || !again {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	s.t.Cleanup(server.Close)
	return server.URL
}

func TestErrorsAreTyped(t *testing.T) {
	eachPackage(t, func(s *shop, l language) {
		s.run("")
		schedule := func(env, queue string, size int) string {
			return s.sh(fmt.Sprint(env, " ", l.script("schedule"), " ", queue, " ", size))
		}
		s.must(s.client.SetCapacity(s.ctx, "small", 1))
		s.same("the largest payload", schedule("", "small", 1<<20-2), "created")
		s.same("a full queue", schedule("", "small", 1), "QueueFull")
		s.same("a larger payload", schedule("", "a", 1<<20-1), "Invalid")
		s.same("a huge payload", schedule("", "a", 20<<20), "Invalid")
		s.same("a wrong token", schedule("DUEQ_TOKEN=wrong", "a", 1), "Invalid")

		closed := httptest.NewServer(nil)
		closed.Close()
		s.same("no server", schedule("DUEQ_URL="+closed.URL, "a", 1), "NotStored")
		s.same("no reply", schedule("DUEQ_URL="+s.loseReplies(true), "unknown", 1), "OutcomeUnknown")
		if got := s.dueq("job", "list", "--queue", "unknown", "--json"); strings.Count(got, `"kind"`) != 1 {
			s.t.Errorf("the repeated call has stored %s", got)
		}
	})
}

func TestAResultIsAwaited(t *testing.T) {
	eachPackage(t, func(s *shop, l language) {
		s.run("queues: {orders: {resident: true, exec: " + l.script("worker") + "}}")
		s.same("the ends", s.sh(l.script("result")), "done snooze\ndead the job is dead: no such order\npending -")
	})
}

// A repeat finds its own job, and cannot tell that this has replaced another.
func TestACallWhoseReplyIsLostActsOnce(t *testing.T) {
	eachPackage(t, func(s *shop, l language) {
		s.run("")
		s.same("the calls", s.sh("DUEQ_URL="+s.loseReplies(false)+" "+l.script("calls")), strings.Replace(callsGive, "replaced", "created", 1))
	})
}

// The first call stores its job, which ends before the caller hears of it. The second call is the
// repeat that the manual asks for, and must make no job. The third is a new call.
func TestAScheduleThatIsRepeatedAfterAnUnknownOutcomeMakesOneJob(t *testing.T) {
	eachPackage(t, func(s *shop, l language) {
		s.run("")
		target, err := url.Parse(s.url)
		s.must(err)
		proxy := httputil.NewSingleHostReverseProxy(target)
		var healed atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/heal":
				worker := s.start("worker", "--queue", "repeats", "--exec", "true")
				s.awaitJob(jobs.Ref{Queue: "repeats", Kind: "k", Key: "1042"}, "")
				healed.Store(worker.Stop(s.ctx) == nil)
			case healed.Load():
				proxy.ServeHTTP(w, r)
			default:
				proxy.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
		}))
		defer server.Close()
		s.same("the calls", s.sh("DUEQ_URL="+server.URL+" "+l.script("repeat")), "unknown absent created absent created waits")
	})
}

func TestTheOutboxFollowsTheTransaction(t *testing.T) {
	testsql.Each(t, func(t *testing.T, server *testsql.Server) {
		for _, l := range packages {
			t.Run(l.name, func(t *testing.T) {
				s := newShop(t, l.name)
				l.install(s)
				if l.name == "php" {
					s.need("PDO's drivers (apt install php-mysql php-pgsql)", "php --ri pdo_mysql && php --ri pdo_pgsql")
				}
				s.useDatabase(server)
				s.run("outbox: {dsn: '${DB_URL}'}\nqueues: {orders: {resident: true, exec: " + l.script("worker") + "}}")
				s.same("the outbox", s.sh(l.script("outbox")), "deferred Invalid")
				s.awaitNoted("1042", "顺丰😀")
				for _, key := range []string{"rolled-back", "cancelled"} {
					s.awaitJob(jobs.Ref{Queue: "orders", Kind: "parcel", Key: key}, "")
				}
			})
		}
	})
}

func TestWhatGoesWrongInAProcess(t *testing.T) {
	eachPackage(t, func(s *shop, l language) {
		once := jobs.JobMaxAttempts(1)
		broken := s.startResident(l.script("missing"))
		s.startResident(l.script("worker"), "--concurrency", "1")
		var receipts []jobs.Receipt
		for i := range 100 {
			receipts = append(receipts, s.schedule("damage", fmt.Sprint(i), "{}", once))
		}
		for _, r := range receipts { // none is lost to the replica that cannot boot
			s.endsWith(r, `"sound"`)
		}
		s.must(broken.Stop(s.ctx))

		s.endsWith(s.schedule("damage", "throws", `{"then":"throw"}`, once), "the connection is closed")
		s.endsWith(s.schedule("damage", "next", "{}", once), `"sound"`)
		s.endsWith(s.schedule("damage", "exits", `{"then":"exit"}`, once), "ended without an answer")
		s.endsWith(s.schedule("damage", "hangs", `{"then":"hang"}`, once, jobs.JobTimeout(time.Second)), "timed out after 1s")
		s.endsWith(s.schedule("damage", "own", `{"then":"own key"}`, once), "its own job's key")
		s.endsWith(s.schedule("damage", "large", `{"text":"`+strings.Repeat("\\u0001", (1<<20-11)/6)+`"}`, once), `"sound"`)

		unknown := s.schedule("unknown", "unknown", "{}", once)
		for info := (jobs.Info{}); !strings.Contains(info.Error, "no handler"); {
			info = s.awaitJob(unknown.Ref, jobs.Scheduled)
		}
	})
}

func TestAnUncaughtErrorOfPHPKeepsItsMessage(t *testing.T) {
	s := newShop(t, "")
	s.need("PHP (apt install php-cli)", "php -v")
	const script = `function deep($n) { $n ? deep($n - 1) : throw new RuntimeException("no table for orders"); } deep(40);`
	for queue, settings := range map[string]string{"logged": "-d log_errors=1 -d display_errors=0", "shown": "-d log_errors=0 -d display_errors=1"} {
		s.start("worker", "--queue", queue, "--max-attempts", "1", "--exec", "php "+settings+" -r '"+script+"'")
		r, err := jobs.Define[[]byte]("k", jobs.Queue(queue)).Schedule(s.ctx, s.client, nil, jobs.Key(queue))
		s.must(err)
		s.endsWith(r, "RuntimeException: no table for orders")
	}
}

func TestTheManualsReceiverTakesAnyPayload(t *testing.T) {
	s := newShop(t, "")
	s.need("PHP (apt install php-cli)", "php -v")
	script, err := filepath.Abs("../../docs/webhook.php")
	s.must(err)
	const secret, other = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz", "whsec_YWJjZGVmZ2hpamtsbW5vcHFyc3R1dnd4"
	php := s.launcher
	php.Binary, php.Env = "php", []string{"DUEQ_WEBHOOK_SECRET=" + secret}
	server := php.StartFor(t, "-S", "127.0.0.1:0", script)
	s.must(server.Await(s.ctx, "started"))
	hook := []string{"worker", "--max-attempts", "1", "--webhook", address.FindString(server.Stderr.String()), "--webhook-secret"}
	s.start(append(hook, other+","+secret, "--queue", "orders")...)
	for i, payload := range []string{`{"id":1042}`, "订单 1042", "\xff\x00", ""} {
		s.endsWith(s.schedule("k", fmt.Sprint(i), payload), "")
		s.must(server.Await(s.ctx, fmt.Sprintf("has %d bytes", len(payload))))
	}
	s.start(append(hook, other)...)
	r, err := jobs.Define[[]byte]("k").Schedule(s.ctx, s.client, nil)
	s.must(err)
	s.endsWith(r, "401 Unauthorized")
}

func TestNodeMayReadAheadAndThenExit(t *testing.T) {
	s := newShop(t, "")
	s.need("Node.js (apt install nodejs)", "node -v")
	s.startResident(`node -e 'require("readline").createInterface(process.stdin).once("line", () => {
		require("fs").writeSync(3, JSON.stringify({outcome: "done"}) + "\n");
		setTimeout(process.exit, 100);
	})'`, "--concurrency", "1", "--max-attempts", "1")
	for _, r := range []jobs.Receipt{s.schedule("k", "1", ""), s.schedule("k", "2", ""), s.schedule("k", "3", "")} {
		s.endsWith(r, "")
	}
}
