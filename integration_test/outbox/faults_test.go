package outbox

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/integration_test/internal/proxy"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
)

// A forwarder is a process that reaches the database through a proxy of its own.
type forwarder struct {
	*harness.Process
	dsn  string
	link *proxy.Proxy
}

// An ambush stops the first forwarder whose traffic with the database has some text.
type ambush struct {
	text    string
	caught  chan *forwarder
	release chan bool // whether the traffic then goes on
}

type fleet struct {
	*site
	ambush  atomic.Pointer[ambush]
	deletes atomic.Int64
}

func (f *fleet) add() {
	link, err := proxy.Start(f.Addr())
	f.must(err)
	f.t.Cleanup(link.Close)
	fw := &forwarder{link: link, dsn: strings.Replace(f.URL, f.Addr(), link.Addr(), 1) + f.Pick("", "?sslmode=disable")}
	link.Filter(func(piece []byte) bool {
		if a := f.ambush.Load(); a != nil && proxy.Has(a.text)(piece) && f.ambush.CompareAndSwap(a, nil) {
			a.caught <- fw
			return <-a.release
		}
		if proxy.Has("DELETE")(piece) {
			f.deletes.Add(1)
		}
		return true
	})
	f.start(fw)
}

func (f *fleet) start(fw *forwarder) {
	fw.Process = f.launcher.StartFor(f.t, "relay", "outbox", "--dsn", fw.dsn, "--lease", "500ms")
}

// catch returns the leading forwarder, held at the given text.
func (f *fleet) catch(text string) (*forwarder, chan<- bool) {
	a := &ambush{text: text, caught: make(chan *forwarder, 1), release: make(chan bool, 1)}
	f.ambush.Store(a)
	select {
	case fw := <-a.caught:
		return fw, a.release
	case <-time.After(time.Minute):
		f.t.Fatalf("no forwarder came to %s", text)
		return nil, nil
	}
}

// awaitProgress returns once some forwarder has finished a whole step.
func (f *fleet) awaitProgress() {
	before := f.deletes.Load()
	testredis.Eventually(f.t, "a forwarder goes on", func() bool { return f.deletes.Load() >= before+2 })
}

func (f *fleet) killAt(text string) {
	fw, release := f.catch(text)
	fw.Kill()
	release <- false
	f.start(fw)
	f.awaitProgress()
}

// freezeAt keeps the leader frozen until the other has forwarded the same rows, and later ones.
func (f *fleet) freezeAt(text string) {
	fw, release := f.catch(text)
	f.must(fw.Freeze())
	f.awaitProgress()
	release <- true
	f.must(fw.Thaw())
	f.awaitProgress()
}

func (f *fleet) restartRedisAt(text string) {
	_, release := f.catch(text)
	f.redis.Kill()
	release <- true
	f.redis.Restart()
	f.awaitProgress()
}

func TestEveryCommittedChangeTakesEffectOnceAndInOrderThroughFaults(t *testing.T) {
	t.Parallel()
	testsql.Each(t, func(t *testing.T, server *testsql.Server) {
		f := &fleet{site: newSite(t, server)}
		book, stop := newLedger(f.site), make(chan struct{})
		var writing sync.WaitGroup
		stopWriting := sync.OnceFunc(func() {
			close(stop)
			writing.Wait()
		})
		defer stopWriting()
		for range writers {
			writing.Go(func() { book.write(stop) })
		}
		f.add()
		f.add()

		const (
			readNotApplied    = `"kind":"order.close"`
			appliedNotDeleted = "DELETE"
		)
		for range 2 {
			for _, moment := range []string{readNotApplied, appliedNotDeleted} {
				f.killAt(moment)
				f.freezeAt(moment)
				f.restartRedisAt(moment)
			}
		}
		stopWriting()
		f.awaitEmpty()
		book.check()
	})
}
