package integration

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

const (
	patience = 3 * time.Minute
	kind     = "order.close"

	// Commands for --exec. They leave their traces in files, so that what ran
	// is known without asking dueq.
	finish = `echo "$DUEQ_JOB_KEY" >> "$TRACES/finished"`
	// hold keeps its job until release is called, the test ends or its worker is gone.
	hold = `echo "$DUEQ_JOB_KEY" >> "$TRACES/held"
		until [ -e "$TRACES/release" ]; do [ -d "$TRACES" ] && kill -0 $PPID || exit 1; sleep 0.05; done; ` + finish
)

// A deployment is one test's namespace, with its processes and a client.
type deployment struct {
	harness.Launcher
	t      *testing.T
	ctx    context.Context
	client *jobs.Client
	traces string
}

func newDeployment(t *testing.T) *deployment {
	t.Helper()
	return deployOn(t, testredis.URL(t))
}

func deployOn(t *testing.T, url string) *deployment {
	t.Helper()
	if _, err := exec.LookPath("sh"); err != nil || runtime.GOOS == "windows" {
		testredis.Missing(t, "a Unix shell and signals")
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	d := &deployment{t: t, ctx: ctx, traces: t.TempDir()}
	d.Launcher = harness.Launcher{Binary: binary(), URL: url, Namespace: testredis.Namespace(t), Env: []string{"TRACES=" + d.traces}}
	client := testkit.Open(t, url, jobs.Config{Namespace: d.Namespace})
	d.client = client
	return d
}

func (d *deployment) must(err error) {
	d.t.Helper()
	testkit.Must(d.t, err)
}

// start runs a process until the test ends, and shows its log if the test fails.
func (d *deployment) start(args ...string) *harness.Process {
	d.t.Helper()
	return d.StartFor(d.t, args...)
}

// run runs a command that must succeed, and returns its stdout.
func (d *deployment) run(args ...string) string {
	d.t.Helper()
	p, err := d.Run(d.ctx, args...)
	d.must(err)
	return p.Stdout.String()
}

// until polls cond. It is more patient than testredis.Eventually, for it waits for thousands of processes.
func (d *deployment) until(what string, cond func() bool) {
	d.t.Helper()
	for tick := time.Tick(20 * time.Millisecond); !cond(); {
		select {
		case <-tick:
		case <-d.ctx.Done():
			d.t.Fatalf("waited in vain until %s", what)
		}
	}
}

// schedule stores a job for each key, due after in.
func (d *deployment) schedule(in time.Duration, keys ...string) {
	d.t.Helper()
	requests := make([]jobs.Request, len(keys))
	for i, key := range keys {
		requests[i] = jobs.Request{Ref: ref(key), In: in}
	}
	_, err := d.client.Schedule(d.ctx, requests...)
	d.must(err)
}

func ref(key string) jobs.Ref { return jobs.Ref{Kind: kind, Key: key} }

func (d *deployment) queue() admin.Queue {
	d.t.Helper()
	q, err := admin.New(d.client).Queue(d.ctx, jobs.DefaultQueue)
	d.must(err)
	return q
}

func (d *deployment) drained() bool {
	q := d.queue()
	return q.Scheduled+q.Ready+q.Processing == 0
}

// leader waits until one of the movers leads, and returns it.
func (d *deployment) leader(movers ...*harness.Process) *harness.Process {
	d.t.Helper()
	found := -1
	d.until("a mover leads", func() bool {
		id, err := admin.New(d.client).Leader(d.ctx)
		d.must(err)
		found = slices.IndexFunc(movers, func(p *harness.Process) bool { return p.Is(id) })
		return found >= 0
	})
	return movers[found]
}

// trace returns the keys that commands have written to "held" or "finished", sorted.
func (d *deployment) trace(name string) []string {
	d.t.Helper()
	text, err := os.ReadFile(filepath.Join(d.traces, name))
	if !errors.Is(err, fs.ErrNotExist) {
		d.must(err)
	}
	lines := strings.Split(string(text), "\n")
	return slices.Sorted(slices.Values(lines[:len(lines)-1])) // the last is empty, or still being written
}

func (d *deployment) awaitHeld(n int) {
	d.t.Helper()
	d.until("the jobs are held", func() bool { return len(d.trace("held")) >= n })
}

func (d *deployment) release() {
	d.t.Helper()
	d.must(os.WriteFile(filepath.Join(d.traces, "release"), nil, 0o600))
}

// wantFinished requires that these keys have run to their end once each, and no others.
func (d *deployment) wantFinished(keys ...string) {
	d.t.Helper()
	surplus := map[string]int{}
	for _, key := range d.trace("finished") {
		surplus[key]++
	}
	for _, key := range keys {
		surplus[key]--
		if surplus[key] == 0 {
			delete(surplus, key)
		}
	}
	if len(surplus) > 0 {
		d.t.Fatalf("%d jobs ran too often (+) or too seldom (-): %v", len(surplus), surplus)
	}
}

func (d *deployment) wantTotal(of jobs.EventType, want int) {
	d.t.Helper()
	if got := d.queue().Totals[of]; got != int64(want) {
		d.t.Errorf("the queue counts %d %s, want %d", got, of, want)
	}
}
