package integration

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

// stoppingWorker returns a worker that holds the job "running" and has had one SIGTERM.
func (d *deployment) stoppingWorker(drainTimeout string) *harness.Process {
	d.t.Helper()
	d.schedule(0, "running", "waiting")
	worker := d.start("worker", "--exec", hold, "--concurrency", "1", "--lease", "1h", "--drain-timeout", drainTimeout)
	d.awaitHeld(1)
	d.must(worker.Terminate())
	d.must(worker.Await(d.ctx, "stopping"))
	return worker
}

// wantGivenBack requires that both jobs run again with no mover, and no attempt used.
func (d *deployment) wantGivenBack() {
	d.t.Helper()
	d.wantFinished()
	d.start("worker", "--exec", `[ "$DUEQ_JOB_ATTEMPT" = 1 ] || exit 65; `+finish)
	d.until("both jobs are done", d.drained)
	d.wantFinished("running", "waiting")
	d.wantTotal(jobs.EventReleased, 1)
}

func TestSIGTERMLetsRunningJobsFinishAndTakesNoMore(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	worker := d.stoppingWorker("1h")
	d.release()
	if code, err := worker.Wait(d.ctx); code != 0 || err != nil {
		t.Fatalf("exit code %d, %v", code, err)
	}
	d.wantFinished("running")
	if q := d.queue(); q.Ready != 1 || q.Processing != 0 || q.Workers != 0 {
		t.Errorf("want one job ready, none processing and no worker, got %+v", q)
	}
}

func TestTheDrainTimeoutGivesRunningJobsBack(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	if code, err := d.stoppingWorker("200ms").Wait(d.ctx); code != 0 || err != nil {
		t.Fatalf("exit code %d, %v", code, err)
	}
	d.wantGivenBack()
}

func TestASecondSignalStopsAtOnce(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	worker := d.stoppingWorker("1h")
	d.must(worker.Terminate())
	_, err := worker.Wait(d.ctx)
	d.must(err)
	d.wantGivenBack()
}

func TestAStoppedLeaderHandsOverWithoutWaitingForItsLease(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	first := d.start("mover", "--lease", "1h")
	d.leader(first)
	d.must(first.Stop(d.ctx))
	d.leader(d.start("mover"))
}

func TestEverySignalOfPlatformsAndImagesIsHandled(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("setsid"); err != nil {
		testredis.Missing(t, "setsid (apt install util-linux)")
	}
	for _, stop := range []string{"QUIT", "WINCH", "INT"} {
		d := newDeployment(t)
		dueq := string(d.Binary)
		d.Binary = "setsid" // as in a container, it has no terminal
		d.schedule(0, "running")
		worker := d.start(dueq, "worker", "--exec", hold)
		d.awaitHeld(1)
		for _, signal := range []string{"HUP", "USR1", "USR2", stop} {
			d.must(exec.Command("sh", "-c", fmt.Sprint("kill -", signal, " ", worker.PID())).Run())
		}
		d.must(worker.Await(d.ctx, "stopping"))
		d.release()
		if code, err := worker.Wait(d.ctx); code != 0 || err != nil {
			t.Fatalf("%s: exit code %d, %v", stop, code, err)
		}
		d.wantFinished("running")
		d.wantTotal(jobs.EventDone, 1)
	}
}

func TestSIGTERMToTheWorkerAndItsCommandUsesNoAttempt(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{{"--exec", "(sleep 0.1; kill -TERM $PPID) >&- 2>&- & kill -TERM $$"}, {"--resident", "--exec", "read -r job; kill -TERM $PPID $$"}} {
		d := newDeployment(t)
		d.schedule(0, "running")
		if code, err := d.start(append([]string{"worker"}, flags...)...).Wait(d.ctx); code != 0 || err != nil {
			t.Fatalf("exit code %d, %v", code, err)
		}
		if job, _, err := d.client.Get(d.ctx, ref("running")); err != nil || job.State != jobs.Ready || job.Attempts != 0 {
			t.Errorf("%q: got %+v, %v", flags, job, err)
		}
	}
}
