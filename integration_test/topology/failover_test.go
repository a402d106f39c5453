package topology

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/dueq-go/dueq/integration_test/internal/proxy"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/redisproc"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
)

var failovers = flag.Int("failovers", 2, "how many failovers each set of servers goes through")

var discard = slog.New(slog.DiscardHandler)

var later = jobs.Define[int]("later")

const records = "dueq:{default}:jobs"

// A ledger is producers with default settings, and what they were told.
type ledger struct {
	t    *testing.T
	stop func()

	mu      sync.Mutex
	exists  map[string]bool // by key: the job's schedule was confirmed, or else its cancel
	longest time.Duration   // between two confirmed changes of the producer that lasts
	last    time.Time
}

// startLedger starts a producer that keeps its client, and one that opens a client for every call,
// as the command does.
func startLedger(t *testing.T, url string) *ledger {
	l := &ledger{t: t, exists: map[string]bool{}, last: time.Now()}
	lasting := open(t, url, jobs.Config{})
	ctx, cancel := context.WithCancel(context.Background())
	var producers sync.WaitGroup
	for _, name := range []string{"lasting", "brief"} {
		producers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				c := lasting
				if name == "brief" {
					c, _ = jobs.Open(context.Background(), url, jobs.Config{Slog: discard})
				}
				l.change(c, name, n)
				if c != lasting {
					_ = c.Close()
					time.Sleep(40 * time.Millisecond)
				}
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	l.stop = func() { cancel(); producers.Wait() }
	t.Cleanup(l.stop)
	l.awaitProgress()
	return l
}

// change schedules a job or, every third time, cancels an earlier one.
func (l *ledger) change(c *jobs.Client, producer string, n int) {
	var err error
	key, schedules := fmt.Sprint(producer, n), n%3 != 2
	if schedules {
		_, err = later.ScheduleIn(context.Background(), c, time.Hour, n, jobs.Key(key))
	} else {
		key = fmt.Sprint(producer, n-2)
		_, err = later.Cancel(context.Background(), c, key)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.exists, key)
	if err == nil {
		l.exists[key] = schedules
	}
	if err == nil && producer == "lasting" {
		l.longest, l.last = max(l.longest, time.Since(l.last)), time.Now()
	}
}

// awaitProgress waits until both producers have new changes confirmed.
func (l *ledger) awaitProgress() {
	l.t.Helper()
	count := func(producer string) (n int) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for key := range l.exists {
			if strings.HasPrefix(key, producer) {
				n++
			}
		}
		return n
	}
	for _, producer := range []string{"lasting", "brief"} {
		before := count(producer)
		testredis.Eventually(l.t, "the "+producer+" producer's changes are confirmed", func() bool { return count(producer) >= before+5 })
	}
}

func (l *ledger) check(primary *redisproc.Node) {
	l.t.Helper()
	l.awaitProgress()
	l.stop()
	fields, err := redis.Strings(primary.Do("HKEYS", records))
	testkit.Must(l.t, err)
	slices.Sort(fields)
	var undone []string
	for key, want := range l.exists {
		if _, found := slices.BinarySearch(fields, "later\t"+key); found != want {
			undone = append(undone, key)
		}
	}
	l.t.Logf("%d of %d confirmed changes were undone; the longest pause was %s", len(undone), len(l.exists), l.longest.Round(time.Millisecond))
	if len(undone) > 0 {
		l.t.Errorf("confirmed and undone: %.300q", fmt.Sprint(undone))
	}
}

func replicasOf(g *redisproc.Group, primary *redisproc.Node) []*redisproc.Node {
	return slices.DeleteFunc(slices.Clone(g.Nodes), func(n *redisproc.Node) bool {
		return !n.Says(fmt.Sprintf("master_port:%d\r", primary.Port), "INFO", "replication")
	})
}

// failOver has a replica take the primary's place, in one of four ways, and returns that replica.
func failOver(t *testing.T, g *redisproc.Group, primary *redisproc.Node, way int) (promoted *redisproc.Node) {
	replicas := replicasOf(g, primary)
	var undo func() error
	switch isCluster := len(g.Sentinels) == 0; {
	case way%4 == 1: // it comes back while a replica takes over
		primary.Kill()
		undo = primary.Restart
	case way%4 == 3:
		testkit.Must(t, primary.Freeze())
		undo = primary.Thaw
	case isCluster: // without a word to the primary, or with
		testredis.Eventually(t, "a failover begins", func() bool { return replicas[0].Says("OK", "CLUSTER", []any{"FAILOVER", "TAKEOVER"}[:2-way%4/2]...) })
	default:
		testredis.Eventually(t, "a failover begins", func() bool { return g.Sentinels[0].Says("OK", "SENTINEL", "FAILOVER", redisproc.Master) })
	}
	testredis.Eventually(t, "a replica is promoted", func() bool {
		i := slices.IndexFunc(replicas, (*redisproc.Node).IsPrimary)
		if i >= 0 {
			promoted = replicas[i]
		}
		return i >= 0
	})
	if undo != nil {
		testkit.Must(t, undo())
	}
	testredis.Eventually(t, "all others follow it", func() bool {
		now := replicasOf(g, promoted)
		return len(now) == len(replicas) && !slices.ContainsFunc(now, func(n *redisproc.Node) bool { return !n.InSync() })
	})
	testredis.Eventually(t, "there could be another failover", func() bool { return g.IsSettled(promoted) })
	return promoted
}

func holderOfTheQueue(t *testing.T, g *redisproc.Group) *redisproc.Node {
	i := slices.IndexFunc(g.Nodes, func(n *redisproc.Node) bool { return n.IsPrimary() && n.Says("hash", "TYPE", records) })
	if i < 0 {
		t.Fatal("no primary has the queue")
	}
	return g.Nodes[i]
}

func TestFailoversLoseNoConfirmedChange(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *redisproc.Group{
		"1 sentinel, 1 replica":   testredis.SentinelsOf(1, 1),
		"1 sentinel, 2 replicas":  testredis.SentinelsOf(1, 2),
		"3 sentinels, 1 replica":  testredis.SentinelsOf(3, 1),
		"3 sentinels, 2 replicas": testredis.SentinelsOf(3, 2),
		"cluster":                 testredis.StartCluster,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := start(t)
			l := startLedger(t, g.URL())
			primary := holderOfTheQueue(t, g)
			for way := range *failovers {
				primary = failOver(t, g, primary, way)
				l.awaitProgress()
			}
			l.check(primary)
		})
	}
}

// startPair returns a primary and its replicas, with no sentinel.
func startPair(t *testing.T, replicas int) *redisproc.Group {
	return testredis.SentinelsOf(0, replicas)(t)
}

func TestAFailoverBehindOneAddressLosesNoConfirmedChange(t *testing.T) {
	t.Parallel()
	for replicas := 1; replicas <= 2; replicas++ {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			t.Parallel()
			g := startPair(t, replicas)
			old, promoted := g.Nodes[0], g.Nodes[1]
			address, err := proxy.Start(old.Addr())
			testkit.Must(t, err)
			t.Cleanup(address.Close)
			c := open(t, address.URL(), jobs.Config{})
			testkit.Background(t, func(ctx context.Context) error { return mover.Run(ctx, c, mover.Config{}) })
			testredis.Eventually(t, "the mover notes the replicas", func() bool { return old.Says(" ", "GET", "dueq:replicas") })
			l := startLedger(t, address.URL())

			onEach(t, g.Nodes[1:2], "REPLICAOF", "NO", "ONE")
			time.Sleep(2 * time.Second) // the old primary lives on, and the address follows late
			address.Redirect(promoted.Addr())
			l.check(promoted)
		})
	}
}

func TestAnIdleClientLearnsOfAReplicaThatCameAndWasPromoted(t *testing.T) {
	t.Parallel()
	g := startPair(t, 1)
	old, replica := g.Nodes[0], g.Nodes[1]
	onEach(t, g.Nodes[1:], "REPLICAOF", "NO", "ONE")
	testredis.Eventually(t, "the primary is alone", func() bool { return old.Says("connected_slaves:0", "INFO", "replication") })
	idle, request := open(t, old.URL(), jobs.Config{Timeout: 2 * time.Second}), jobs.Request{Ref: jobs.Ref{Kind: "order.close"}}
	_, err := idle.Schedule(t.Context(), request)
	testkit.Must(t, err)

	host, port, _ := strings.Cut(old.Addr(), ":")
	onEach(t, g.Nodes[1:], "REPLICAOF", host, port)
	testredis.Eventually(t, "the replica is back", replica.InSync)
	time.Sleep(2 * time.Second) // the client is idle, and the replica reports its offset
	c := open(t, old.URL(), jobs.Config{})
	testkit.Background(t, func(ctx context.Context) error { return mover.Run(ctx, c, mover.Config{}) })
	testredis.Eventually(t, "the mover notes the replica", func() bool { return old.Says(" 1 ", "GET", "dueq:replicas") })

	onEach(t, g.Nodes[1:], "REPLICAOF", "NO", "ONE")
	testredis.Eventually(t, "the replica has left", func() bool { return old.Says("connected_slaves:0", "INFO", "replication") })
	if _, err := idle.Schedule(t.Context(), request); !errors.Is(err, jobs.ErrNotReplicated) {
		t.Errorf("the old primary's answer: got %v, want ErrNotReplicated", err)
	}
}

// The sentinels leave an old primary as it is for over ten seconds after a planned failover.
func TestAnOldPrimaryConfirmsNothingToClientsThatKnowOnlyItsAddress(t *testing.T) {
	t.Parallel()
	for replicas := 1; replicas <= 2; replicas++ {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			t.Parallel()
			g := testredis.SentinelsOf(1, replicas)(t)
			old := g.Nodes[0]
			address, err := proxy.Start(old.Addr())
			testkit.Must(t, err)
			t.Cleanup(address.Close)
			c := open(t, []string{address.URL(), g.URL()}[replicas-1], jobs.Config{})
			testkit.Background(t, func(ctx context.Context) error { return mover.Run(ctx, c, mover.Config{}) })
			testredis.Eventually(t, "the mover notes the replicas", func() bool { return old.Says(" ", "GET", "dueq:replicas") })
			l := startLedger(t, address.URL())

			promoted := failOver(t, g, old, 0)
			address.Redirect(promoted.Addr())
			l.check(promoted)
		})
	}
}

func TestWritesGoOnWithoutAReplicaThatIsGone(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *redisproc.Group{
		"one address": testredis.SentinelsOf(0, 2), "sentinels": testredis.SentinelsOf(3, 1), "cluster": testredis.StartCluster,
	} {
		for _, how := range []string{"killed", "frozen"} {
			t.Run(name+", "+how, func(t *testing.T) {
				t.Parallel()
				g := start(t)
				l := startLedger(t, g.URL())
				primary := holderOfTheQueue(t, g)
				replica := replicasOf(g, primary)[0]
				c := open(t, g.URL(), jobs.Config{})
				expectAll(t, jobs.SeverityOK, findings(t, c, "replicas"))
				if how == "killed" {
					replica.Kill()
				} else {
					testkit.Must(t, replica.Freeze())
				}
				l.check(primary)
				if name != "one address" {
					testredis.Eventually(t, "doctor says that it is unprotected", func() bool {
						return slices.ContainsFunc(findings(t, c, "replicas"), func(d jobs.Diagnosis) bool { return strings.HasPrefix(d.Seen, "unprotected") })
					})
				}
			})
		}
	}
}

func do(t *testing.T, n *redisproc.Node, command string, args ...any) {
	t.Helper()
	_, err := n.Do(command, args...)
	testkit.Must(t, err)
}

func TestTheFirstChangeAfterAReplicaHasCaughtUpWaitsForIt(t *testing.T) {
	t.Parallel()
	g := testredis.SentinelsOf(0, 1)(t)
	primary, replica := g.Nodes[0], g.Nodes[1]
	c := open(t, g.URL(), jobs.Config{})
	schedule := func(within time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), within)
		defer cancel()
		_, err := later.ScheduleIn(ctx, c, time.Hour, 0)
		return err
	}
	testkit.Must(t, schedule(time.Minute))
	do(t, replica, "CLIENT", "PAUSE", time.Hour.Milliseconds(), "WRITE")
	testkit.Must(t, schedule(time.Minute)) // in the end, without the replica
	testkit.Must(t, schedule(time.Minute))

	do(t, replica, "CLIENT", "UNPAUSE")
	writer, err := redis.Dial("tcp", primary.Addr())
	testkit.Must(t, err)
	defer writer.Close()
	testkit.Must(t, writer.Send("SET", "last", 1))
	_, err = writer.Do("WAIT", 1, time.Minute.Milliseconds())
	testkit.Must(t, err)

	do(t, replica, "CLIENT", "PAUSE", time.Hour.Milliseconds(), "WRITE")
	if err := schedule(2 * time.Second); !errors.Is(err, jobs.ErrOutcomeUnknown) {
		t.Errorf("got %v, want a change that is not confirmed", err)
	}
}

// The primary lists both of these replicas as online.
func TestAReplicaThatLacksDataProtectsNothing(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"loading", "behind"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			g := testredis.SentinelsOf(0, 1)(t)
			primary, replica := g.Nodes[0], g.Nodes[1]
			c := open(t, g.URL(), jobs.Config{})
			do(t, primary, "EVAL", "for i = 1, 200 do redis.call('SET', i, i) end", 0)
			expectAll(t, jobs.SeverityOK, findings(t, c, "replicas"))
			if how == "behind" {
				do(t, replica, "CLIENT", "PAUSE", time.Hour.Milliseconds(), "WRITE")
				do(t, primary, "SET", "more", 1)
			} else {
				do(t, replica, "CONFIG", "SET", "key-load-delay", time.Second.Microseconds())
				do(t, replica, "REPLICAOF", "NO", "ONE")
				do(t, replica, "SET", "its own", 1) // so that it needs a whole copy
				do(t, replica, "REPLICAOF", "127.0.0.1", primary.Port)
				testredis.Eventually(t, "it loads its copy", func() bool { return primary.Says("state=online,offset=0,", "INFO", "replication") })
				if servers, err := admin.New(c).Unprotected(t.Context()); err != nil || !servers[primary.Addr()] {
					t.Errorf("the metric has %v, %v", servers, err)
				}
			}
			if found := findings(t, c, "replicas"); !strings.HasPrefix(found[0].Seen, "unprotected") {
				t.Errorf("got %+v", found)
			}
		})
	}
}

// The client is on the primary's side of the cut, with one of the three sentinels.
func TestAPrimaryThatIsCutOffConfirmsNothing(t *testing.T) {
	t.Parallel()
	g := testredis.SentinelsOf(3, 1)(t)
	c := open(t, g.URL(), jobs.Config{Timeout: 12 * time.Second}) // longer than a missing replica is waited for
	_, err := later.ScheduleIn(t.Context(), c, time.Hour, 0)
	testkit.Must(t, err)
	for _, n := range []*redisproc.Node{g.Nodes[1], g.Sentinels[1], g.Sentinels[2]} {
		testkit.Must(t, n.Freeze())
	}
	for name, c := range map[string]*jobs.Client{"an old client": c, "a new one": open(t, g.URL(), jobs.Config{})} {
		if _, err := later.ScheduleIn(t.Context(), c, time.Hour, 0); !errors.Is(err, jobs.ErrNotReplicated) {
			t.Errorf("%s got %v, want ErrNotReplicated", name, err)
		}
	}
}

func TestWhatTheUserMayNotRun(t *testing.T) {
	t.Parallel()
	for denied, want := range map[string]error{"-wait": nil, "-info": jobs.ErrNotReplicated} {
		t.Run(denied, func(t *testing.T) {
			t.Parallel()
			g := startPair(t, 1)
			onEach(t, g.Nodes[:1], "ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all", denied)
			onEach(t, g.Nodes[:1], "SET", "key", "value")
			testredis.Eventually(t, "the replica has the key", func() bool { return g.Nodes[1].Says("value", "GET", "key") })
			log, logged := logtest.NewNullLogger()
			c := open(t, "redis://app:secret@"+g.Nodes[0].Addr(), jobs.Config{Logger: log})
			_, err := later.ScheduleIn(t.Context(), c, time.Hour, 0)
			testkit.Must(t, err)
			testkit.Must(t, g.Nodes[1].Freeze())
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			if _, err = later.ScheduleIn(ctx, c, time.Hour, 0); !errors.Is(err, want) {
				t.Errorf("without the replica: got %v, want %v", err, want)
			}
			if warnings := len(logged.AllEntries()); denied == "-wait" && warnings != 1 {
				t.Errorf("%d warnings, want 1", warnings)
			}
		})
	}
}

func TestNoReplicasOptsOut(t *testing.T) {
	t.Parallel()
	g := startPair(t, 1)
	c := open(t, g.URL(), jobs.Config{Replicas: -1})
	testkit.Must(t, g.Nodes[1].Freeze())
	_, err := later.ScheduleIn(t.Context(), c, time.Hour, 0)
	testkit.Must(t, err)
	if g.Nodes[0].Says("cmdstat_wait", "INFO", "commandstats") {
		t.Error("the client waited")
	}
}
