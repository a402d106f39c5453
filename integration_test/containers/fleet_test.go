package containers

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ory/dockertest/v3"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

// jobScript is the workers' --exec. What it prints is how the test knows what
// ran, without asking dueq. A job of the kind "hold" runs until its file exists.
const jobScript = `echo "start $DUEQ_JOB_KEY"
case $DUEQ_JOB_KIND in
load) sleep 0.1 ;;
hold) until [ -e "/tmp/$DUEQ_JOB_KEY" ]; do sleep 0.1; done ;;
esac
echo "end $DUEQ_JOB_KEY"`

// A fleet is the owner's deployment: Redis, movers and workers, a container each.
type fleet struct {
	*lab
	image   string
	env     []string
	tmp     string // a volume that all workers share
	client  *jobs.Client
	server  *container
	movers  []*container
	workers []*container // those that run
	printed []*container // every worker there has been

	mu  sync.Mutex
	due map[string]time.Time // by key, of every confirmed job
}

func newFleet(t *testing.T, movers, workers int) *fleet {
	t.Helper()
	f := &fleet{lab: newLab(t), due: map[string]time.Time{}}
	f.image, f.tmp = f.build(needImage(t, f.pool, baseImage)), f.volume()
	f.server, f.client, f.env = f.redis()
	for i := range movers {
		f.movers = append(f.movers, f.start(fmt.Sprint("mover", i), f.image, dockertest.RunOptions{Cmd: []string{"mover"}, Env: f.env}))
	}
	for range workers {
		f.addWorker()
	}
	return f
}

func (f *fleet) addWorker() *container {
	f.t.Helper()
	w := f.start(fmt.Sprint("worker", len(f.printed)), f.image, dockertest.RunOptions{
		Cmd: []string{"worker", "--log-level", "info", "--exec", jobScript}, Env: f.env, Mounts: []string{f.tmp + ":/tmp"},
	})
	f.workers, f.printed = append(f.workers, w), append(f.printed, w)
	return w
}

func (f *fleet) forget(w *container) {
	f.workers = slices.DeleteFunc(f.workers, func(c *container) bool { return c == w })
}

func (f *fleet) schedule(requests ...jobs.Request) error {
	receipts, err := f.client.Schedule(f.t.Context(), requests...)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range receipts {
		f.due[r.Key] = r.Due
	}
	return nil
}

// underLoad calls do while 50 jobs a second are scheduled, with keys that begin with prefix.
func (f *fleet) underLoad(t *testing.T, prefix string, do func()) {
	t.Helper()
	const most = 10_000
	stop := make(chan struct{})
	var producer sync.WaitGroup
	defer producer.Wait()
	defer close(stop)
	producer.Go(func() {
		tick := time.Tick(20 * time.Millisecond)
		for i := range most {
			if err := f.schedule(jobs.Request{Ref: jobs.Ref{Kind: "load", Key: fmt.Sprint(prefix, i)}, In: 500 * time.Millisecond}); err != nil {
				t.Errorf("schedule: %v", err)
				return
			}
			select {
			case <-tick:
			case <-stop:
				return
			}
		}
	})
	f.awaitProgress(t)
	do()
	f.awaitProgress(t)
}

// awaitProgress waits until every worker has run a job that was not yet due at the call.
func (f *fleet) awaitProgress(t *testing.T) {
	t.Helper()
	now := queue(t, f.client).Now
	for _, w := range f.workers {
		until(t, w.name+" runs a new job", func() bool {
			lines := linesOf(t, w)
			f.mu.Lock()
			defer f.mu.Unlock()
			return slices.ContainsFunc(lines, func(l line) bool { return l.word == "end" && f.due[l.key].After(now) })
		})
	}
}

// hold schedules a job that runs until it is released, and returns the worker that has it.
func (f *fleet) hold(t *testing.T, key string) *container {
	t.Helper()
	must(t, f.schedule(jobs.Request{Ref: jobs.Ref{Kind: "hold", Key: key}}))
	return f.awaitStart(t, key, nil)
}

// awaitStart waits until a worker other than except has started a job, and returns that worker.
func (f *fleet) awaitStart(t *testing.T, key string, except *container) *container {
	t.Helper()
	found := -1
	until(t, key+" starts", func() bool {
		found = slices.IndexFunc(f.workers, func(w *container) bool {
			return w != except && strings.Contains(w.stdout(t), "start "+key+"\n")
		})
		return found >= 0
	})
	return f.workers[found]
}

func (f *fleet) release(t *testing.T, key string) {
	t.Helper()
	f.workers[0].exec(t, "touch", "/tmp/"+key)
}

// leader waits until a mover other than except leads, and returns it.
func (f *fleet) leader(t *testing.T, except *container) *container {
	t.Helper()
	found := -1
	until(t, "a mover leads", func() bool {
		id, err := admin.New(f.client).Leader(t.Context())
		must(t, err)
		found = slices.IndexFunc(f.movers, func(m *container) bool { return m != except && m.owns(id) })
		return found >= 0
	})
	return f.movers[found]
}

// A line is one that jobScript printed.
type line struct {
	at        time.Time
	word, key string
}

func linesOf(t *testing.T, w *container) (lines []line) {
	t.Helper()
	for text := range strings.Lines(w.stdout(t)) {
		fields := strings.Fields(text)
		if len(fields) != 3 {
			t.Fatalf("%s printed %q", w.name, text)
		}
		at, err := time.Parse(time.RFC3339Nano, fields[0])
		must(t, err)
		lines = append(lines, line{at: at, word: fields[1], key: fields[2]})
	}
	return lines
}

// settle waits until the queue is empty, and requires that every confirmed job
// has run to its end, and that none began early. Of the keys that begin with
// prefix, it returns the workers that started each that was started more than once.
func (f *fleet) settle(t *testing.T, prefix string) (repeated map[string][]*container) {
	t.Helper()
	until(t, "the queue is empty", func() bool {
		q := queue(t, f.client)
		return q.Scheduled+q.Ready+q.Processing+q.Dead == 0
	})
	var starts map[string][]*container
	until(t, "the workers' output has the end of every confirmed job", func() bool {
		starts = map[string][]*container{}
		ended := map[string]bool{}
		for _, w := range f.printed {
			for _, l := range linesOf(t, w) {
				switch due, confirmed := f.due[l.key]; {
				case !confirmed:
					t.Fatalf("%s ran, and was never scheduled", l.key)
				case l.at.Before(due):
					t.Fatalf("%s ran %v early", l.key, due.Sub(l.at))
				case l.word == "start":
					starts[l.key] = append(starts[l.key], w)
				default:
					ended[l.key] = true
				}
			}
		}
		return len(ended) == len(f.due)
	})
	repeated = map[string][]*container{}
	ran := 0
	for key, workers := range starts {
		if strings.HasPrefix(key, prefix) {
			ran++
			if len(workers) > 1 {
				repeated[key] = workers
			}
		}
	}
	t.Logf("%d jobs ran, %d of them more than once", ran, len(repeated))
	return repeated
}
