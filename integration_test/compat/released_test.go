package compat

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/pool"
)

// releasedCommit knows only format 1.
const releasedCommit = "74ff487"

func buildReleased(t *testing.T) harness.Binary {
	t.Helper()
	dir := t.TempDir()
	if runtime.GOOS == "windows" {
		t.Skip("the released worker's command is for a POSIX shell")
	}
	if err := exec.CommandContext(t.Context(), "git", "-C", "../..", "archive", "-o", filepath.Join(dir, "source.tar"), releasedCommit).Run(); err != nil {
		t.Skipf("this needs git and the commit %s: %v", releasedCommit, err)
	}
	build := exec.CommandContext(t.Context(), "sh", "-ec", "tar -xf source.tar; go build -buildvcs=false -o released ./cmd/dueq")
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the released commit: %v\n%s", err, out)
	}
	return harness.Binary(filepath.Join(dir, "released"))
}

// A mixedFleet is the released binary's processes beside this build's pools.
type mixedFleet struct {
	*testing.T
	client    *jobs.Client
	namespace string
	old       harness.Launcher

	mu      sync.Mutex
	done    map[string][]string // keys by group, in the order in which this build ran them
	running map[string]bool     // by group
}

var hook = jobs.Define[int]("hook")

func (f *mixedFleet) runOld(args ...string) string {
	p, err := f.old.Run(f.Context(), args...)
	if err != nil && args[0] != "doctor" { // which exits with 1 if it has found a problem
		f.Fatal(err)
	}
	return p.Stdout.String()
}

func (f *mixedFleet) schedule(key string, in time.Duration, opts ...jobs.Option) {
	_, err := hook.ScheduleIn(f.Context(), f.client, in, 0, append(opts, jobs.Key(key))...)
	must(f.T, err)
}

// handle fails the first attempt of every seventh job.
func (f *mixedFleet) handle(_ context.Context, j *jobs.Job[int]) error {
	f.mu.Lock()
	if f.running[j.Group] && j.Group != "" {
		f.Errorf("%s runs beside another of its group", j.Key)
	}
	f.running[j.Group] = true
	f.mu.Unlock()
	time.Sleep(time.Millisecond)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.running[j.Group] = false
	if j.Attempt == 1 && strings.HasSuffix(j.Key, "7") {
		return jobs.RetryAfter(20*time.Millisecond, errors.New("not yet"))
	}
	f.done[j.Group] = append(f.done[j.Group], j.Key)
	return nil
}

func (f *mixedFleet) startNew() {
	var (
		r       jobs.Registry
		running sync.WaitGroup
	)
	hook.Handle(&r, f.handle)
	running.Go(func() {
		if err := pool.Run(f.Context(), f.client, &r, pool.Config{WithMover: true, Mover: mover.Config{Lease: time.Second}}); err != nil {
			f.Error(err)
		}
	})
	f.Cleanup(running.Wait)
}

func (f *mixedFleet) queue() jobs.QueueInfo {
	q, err := f.client.Queue(f.Context(), "")
	must(f.T, err)
	return q
}

func TestTheReleasedBinaryBesideThisOneLosesAndReordersNothing(t *testing.T) {
	t.Parallel()
	testredis.NeedReal(t)
	f := &mixedFleet{T: t, done: map[string][]string{}, running: map[string]bool{}}
	f.client, f.namespace = open(t)
	f.old = harness.Launcher{Binary: buildReleased(t), URL: testredis.URL(t), Namespace: f.namespace}
	oldMover := f.old.StartFor(t, "mover")
	oldWorker := f.old.StartFor(t, "worker", "--exec", `echo "ran $DUEQ_JOB_KEY"`)

	want, groups := map[string][]string{}, []string{"due", "delayed", "cancelled"}
	feed := func(from, to int) {
		for i := from; i < to; i++ {
			for _, group := range groups {
				key, delay := fmt.Sprint(group, i), time.Duration(0)
				if group == "delayed" {
					delay = 30 * time.Millisecond
				}
				f.schedule(key, delay, jobs.Group(group), jobs.Ordered())
				want[group] = append(want[group], key)
			}
		}
	}

	// At first only the released processes run, and they get every chance to do harm.
	feed(0, 20)
	f.schedule("debounced", 0, jobs.Debounce(0, 0))
	f.schedule("unique", 0, jobs.UniqueFor(time.Second))
	f.schedule("tagged", 0, jobs.Tag("t"))
	f.schedule("signalled", time.Hour)
	_, err := jobs.DefineSignal[int]("go").Send(t.Context(), f.client, hook.Ref("signalled"), 0)
	must(t, err)
	f.runOld("job", "reschedule", "hook", "signalled", "--in", "0s")
	f.schedule("plain", 10*time.Millisecond)
	testredis.Eventually(t, "the released worker runs the plain job and puts others off", func() bool {
		return strings.Contains(oldWorker.Stdout.String(), "ran plain") && f.queue().Totals[jobs.EventPutOff] > 30
	})
	f.runOld("doctor", "--repair")
	for _, key := range []string{"cancelled0", "cancelled5"} {
		f.runOld("job", "cancel", "hook", key)
		want["cancelled"] = slices.DeleteFunc(want["cancelled"], func(other string) bool { return other == key })
	}

	// Then both do, under the released mover.
	f.startNew()
	for from := 20; from < 60; from += 10 {
		feed(from, from+10)
		f.runOld("doctor", "--repair")
	}
	testredis.Eventually(t, "all jobs are done", func() bool { q := f.queue(); return q.Scheduled+q.Ready+q.Processing == 0 })

	// What a released cancel leaves goes once this build's mover leads.
	f.schedule("tomorrow", 24*time.Hour, jobs.Group("due"), jobs.Tag("t"))
	f.schedule("after", 0, jobs.After("t", 0))
	_, err = jobs.DefineSignal[int]("go").Send(t.Context(), f.client, hook.Ref("tomorrow"), 0)
	must(t, err)
	f.runOld("job", "cancel", "hook", "tomorrow")
	must(t, errors.Join(oldMover.Stop(t.Context()), oldWorker.Stop(t.Context())))
	testredis.Eventually(t, "nothing of a job is left", func() bool {
		return !slices.ContainsFunc(testredis.Keys(t, f.namespace), regexp.MustCompile(":(group:|taken|steps|tag:jobs|jobs)").MatchString)
	})

	f.mu.Lock()
	defer f.mu.Unlock()
	slices.Sort(f.done[""])
	want[""] = []string{"after", "debounced", "signalled", "tagged", "unique"}
	if diff := cmp.Diff(want, f.done); diff != "" || oldWorker.Stdout.String() != "ran plain\n" {
		t.Errorf("the released worker printed %q, and this build ran (-want +got):\n%s", oldWorker.Stdout.String(), diff)
	}
}
