package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func orderKeys(from, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("order-%05d", from+i)
	}
	return keys
}

// scheduleOver spreads the keys' due times evenly, and notes them in due.
func (d *deployment) scheduleOver(spread time.Duration, keys []string, due map[string]time.Time) {
	d.t.Helper()
	requests := make([]jobs.Request, len(keys))
	for i, key := range keys {
		requests[i] = jobs.Request{Ref: ref(key), In: spread * time.Duration(i+1) / time.Duration(len(keys))}
	}
	receipts, err := d.client.Schedule(d.ctx, requests...)
	d.must(err)
	for _, r := range receipts {
		due[r.Key] = r.Due
	}
}

func TestUncancelledJobsRunOnceAndNeverEarly(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	total := 10_000
	if testredis.Embedded(t) {
		total = 600
	}
	processes := []*harness.Process{d.start("mover"), d.start("mover")}
	d.leader(processes...)
	due := map[string]time.Time{}
	keys := orderKeys(0, total)
	d.scheduleOver(4*time.Second, keys, due)

	// No worker runs yet, so every cancel is in time, whether its job is scheduled or ready.
	var rest []string
	var cancels errgroup.Group
	cancels.SetLimit(8)
	for i, key := range keys {
		if i%3 != 2 {
			rest = append(rest, key)
			continue
		}
		cancels.Go(func() error {
			result, err := d.client.Cancel(d.ctx, ref(key))
			if err == nil && (!result.Found || result.Running) {
				return fmt.Errorf("cancel %s: %+v", key, result)
			}
			return err
		})
	}
	d.must(cancels.Wait())

	// The long lease keeps a busy machine from being taken for a dead worker.
	for range 3 {
		processes = append(processes, d.start("worker", "--exec", finish, "--concurrency", "4", "--lease", "1m", "--log-level", "warn"))
	}
	d.until("three workers have drained the queue", func() bool { return d.drained() && d.queue().Workers == 3 })
	d.wantFinished(rest...)

	// Behind a backlog nothing could be early. These jobs meet idle workers.
	more := orderKeys(total, 50)
	d.scheduleOver(time.Second, more, due)
	d.until("the later jobs are done", func() bool {
		drained, finished := d.drained(), d.trace("finished")
		now := d.queue().Now // read after the trace, so later than all that is in it
		for _, key := range finished {
			if now.Before(due[key]) {
				t.Fatalf("%s had run by %v, and is due at %v", key, now, due[key])
			}
		}
		return drained
	})
	for _, p := range processes {
		d.must(p.Stop(d.ctx))
	}
	rest = append(rest, more...)
	d.wantFinished(rest...)
	d.wantTotal(jobs.EventDone, len(rest))
	d.wantTotal(jobs.EventCancelled, total/3)

	done := 0
	for e, err := range d.client.History(d.ctx, jobs.Ref{}) {
		d.must(err)
		if e.Type == jobs.EventDone {
			done++
			if e.Start.Before(due[e.Key]) {
				t.Fatalf("%s started at %v, and was due at %v", e.Key, e.Start, due[e.Key])
			}
		}
	}
	if done != len(rest) {
		t.Errorf("the history has %d jobs done, want %d", done, len(rest))
	}
}

func TestTheCommandLineAloneRunsAJob(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	const payload = `{"note":"$(exit 1) 'é'"}`
	d.run("schedule", kind, "--key", "paid", "--in", "1d")
	d.run("schedule", kind, "--key", "unpaid", "--in", "100ms", "--payload", payload)
	d.run("job", "cancel", kind, "paid")
	worker := d.start("worker", "--with-mover", "--exec", "cat; "+finish)
	d.until("the job is done", d.drained)
	d.must(worker.Stop(d.ctx))

	d.wantFinished("unpaid")
	if got := worker.Stdout.String(); got != payload {
		t.Errorf("the command read %q, want %q", got, payload)
	}
	if out := d.run("job", "find", "unpaid"); !strings.Contains(out, "done") {
		t.Errorf("job find does not say that the job is done:\n%s", out)
	}
}
