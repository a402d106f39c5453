package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

// residentScript notes each job's key, and which version of the script has run it.
const residentScript = `while read -r job; do
	key=${job#*'"key":"'}; key=${key%%'"'*}
	[ "$key" = slow ] && { echo slow >> "$TRACES/held"; until [ -e "$TRACES/release" ]; do [ -d "$TRACES" ] || exit; sleep 0.05; done; }
	sleep 0.01
	echo "$key" >> "$TRACES/finished"; echo VERSION >> "$TRACES/versions"
	echo '{"outcome":"done"}' >&3
done`

// A host has its own copy of the shop's files.
type host struct {
	*harness.Process
	d   *deployment
	dir string
}

func (h *host) deploy(version, queue, crons string) {
	file := fmt.Sprintf("queues:\n  default: {exec: sh worker.sh, resident: true, max-attempts: 1, %s}\ncron:\n", queue)
	for name := range strings.FieldsSeq(crons) {
		file += fmt.Sprintf("  %s: {spec: '@every 1s', queue: ticks}\n", name)
	}
	for name, text := range map[string]string{"dueq.yaml": file, "worker.sh": strings.Replace(residentScript, "VERSION", version, 1)} {
		path := filepath.Join(h.dir, name)
		h.d.must(os.WriteFile(path+".new", []byte(text), 0o600))
		h.d.must(os.Rename(path+".new", path))
	}
}

func (h *host) start() {
	h.Process = h.d.start("run", filepath.Join(h.dir, "dueq.yaml"))
	h.d.must(h.Await(h.d.ctx, "msg=working"))
}

func TestTwoHostsRunOneFileThroughDeploysUnderLoad(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	hosts := []*host{{d: d, dir: t.TempDir()}, {d: d, dir: t.TempDir()}}
	for _, h := range hosts {
		h.deploy("1", "concurrency: 4", "old kept")
		h.start()
	}
	var (
		keys     []string
		producer sync.WaitGroup
	)
	producing, stop := context.WithCancel(d.ctx)
	defer producer.Wait()
	defer stop()
	producer.Go(func() {
		for tick := time.Tick(10 * time.Millisecond); producing.Err() == nil; <-tick {
			keys = append(keys, fmt.Sprint(len(keys)))
			if _, err := d.client.Schedule(d.ctx, jobs.Request{Ref: ref(keys[len(keys)-1]), In: 20 * time.Millisecond}); err != nil {
				t.Error(err)
			}
		}
	})
	awaitVersion := func(version string) {
		d.until("version "+version+" has run jobs", func() bool { return strings.Count(strings.Join(d.trace("versions"), " "), version) >= 50 })
	}
	ticks := func(cron string) int {
		n, _, err := admin.New(d.client).Count(d.ctx, jobs.Filter{Queue: "ticks", Kind: cron})
		d.must(err)
		return n
	}
	wantStopped := func(cron string) {
		before, kept := ticks(cron), ticks("kept")
		d.until("more ticks have passed", func() bool { return ticks("kept") >= kept+2 })
		if after := ticks(cron); before == 0 || after != before {
			t.Errorf("the removed cron %s had made %d jobs, and now %d", cron, before, after)
		}
	}
	awaitVersion("1")
	d.until("the old cron fires", func() bool { return ticks("old") > 0 })

	// A rolling deploy. A reload of the host that still has the old file must not bring its cron back.
	for i, h := range hosts {
		d.must(h.Stop(d.ctx))
		h.deploy("2", "concurrency: 4, drain-timeout: 2s", "new kept")
		h.start()
		if i == 0 {
			d.must(hosts[1].Signal(syscall.SIGHUP))
			d.must(hosts[1].Await(d.ctx, "reloaded"))
			wantStopped("old")
		}
	}
	awaitVersion("2")

	// A reload with new code, and then one with new settings, while a job outlasts the drain timeout.
	d.schedule(0, "slow")
	d.awaitHeld(1)
	for _, next := range [][3]string{{"3", "concurrency: 4, drain-timeout: 2s", "new kept"}, {"4", "concurrency: 6", "kept"}} {
		for _, h := range hosts {
			h.deploy(next[0], next[1], next[2])
			d.must(h.Signal(syscall.SIGHUP))
		}
		awaitVersion(next[0])
	}
	wantStopped("new")
	wantStopped("old")
	d.release()

	stop()
	producer.Wait()
	d.until("all jobs are done", d.drained)
	d.wantFinished(append(keys, "slow")...)
	d.wantTotal(jobs.EventReleased, 0)
	d.until("only the new workers are left", func() bool {
		workers, err := admin.New(d.client).Workers(d.ctx)
		d.must(err)
		return len(workers) == 2 && !slices.ContainsFunc(workers, func(w admin.Worker) bool { return w.Concurrency != 6 })
	})
	for _, h := range hosts {
		d.must(h.Stop(d.ctx))
	}
}
