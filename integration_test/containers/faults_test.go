package containers

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ory/dockertest/v3/docker"

	"github.com/dueq-go/dueq/jobs"
)

// The steps share one fleet, so each also shows that the one before left it whole.
func TestTheDeploymentLosesNothing(t *testing.T) {
	f := newFleet(t, 2, 3)
	for _, step := range []struct {
		name string
		run  func(*testing.T, *fleet)
	}{
		{"ten thousand jobs", tenThousandJobs},
		{"a worker is killed", killAWorker},
		{"the leader is paused", pauseTheLeader},
		{"a worker is cut off", cutOffAWorker},
		{"Redis restarts", restartRedis},
		{"from one worker to five and back", scaleTheWorkers},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, f) }) {
			return
		}
	}
}

func tenThousandJobs(t *testing.T, f *fleet) {
	// The first ones are far enough apart that no backlog could hide an early start.
	requests := make([]jobs.Request, 10_000)
	for i := range requests {
		in := 2*time.Second + time.Duration(min(i, 500))*10*time.Millisecond
		requests[i] = jobs.Request{Ref: jobs.Ref{Kind: "order.close", Key: fmt.Sprint("plain", i)}, In: in}
	}
	must(t, f.schedule(requests...))
	wantRepeatsOnlyOf(t, nil, f.settle(t, "plain"))
	for _, w := range f.workers {
		if w.stdout(t) == "" {
			t.Errorf("%s ran nothing", w.name)
		}
	}
}

func killAWorker(t *testing.T, f *fleet) {
	var victim *container
	f.underLoad(t, "kill", func() {
		victim = f.hold(t, "kill-held")
		victim.signal(t, docker.SIGKILL)
		f.forget(victim)
		f.addWorker()
		f.awaitStart(t, "kill-held", victim)
		f.release(t, "kill-held")
	})
	wantRepeatsOnlyOf(t, victim, f.settle(t, "kill"))
}

func pauseTheLeader(t *testing.T, f *fleet) {
	f.underLoad(t, "pause", func() {
		first := f.leader(t, nil)
		must(t, f.pool.Client.PauseContainer(first.id))
		defer func() { must(t, f.pool.Client.UnpauseContainer(first.id)) }()
		f.leader(t, first)
		f.awaitProgress(t)
	})
	wantRepeatsOnlyOf(t, nil, f.settle(t, "pause"))
}

func cutOffAWorker(t *testing.T, f *fleet) {
	var victim *container
	f.underLoad(t, "cut", func() {
		victim = f.hold(t, "cut-held")
		must(t, victim.DisconnectFromNetwork(f.network))
		f.awaitStart(t, "cut-held", victim)
		must(t, victim.ConnectToNetwork(f.network))
		f.release(t, "cut-held")
	})
	wantRepeatsOnlyOf(t, victim, f.settle(t, "cut"))
}

func restartRedis(t *testing.T, f *fleet) {
	f.underLoad(t, "restart", func() {
		f.hold(t, "restart-held")
		f.server.signal(t, docker.SIGKILL)
		f.server.wantExit(t, 137)
		must(t, f.pool.Client.StartContainer(f.server.id, nil))
		f.awaitProgress(t)
		f.release(t, "restart-held")
	})
	// A job whose confirmation was lost is scheduled again, and may have run by then.
	if workers, repeated := f.settle(t, "restart")["restart-held"]; repeated {
		t.Errorf("a live worker lost its job: it was started %d times", len(workers))
	}
}

func scaleTheWorkers(t *testing.T, f *fleet) {
	// One of those that stop is in the middle of a job.
	scaleDownToOne := func(heldKey string) {
		holder := f.hold(t, heldKey)
		stopping := slices.Clone(f.workers)
		stays := slices.IndexFunc(stopping, func(w *container) bool { return w != holder })
		stopping = slices.Delete(stopping, stays, stays+1)
		for _, w := range stopping {
			w.signal(t, docker.SIGTERM)
			f.forget(w)
		}
		holder.awaitLog(t, "stopping once the running jobs finish")
		f.release(t, heldKey)
		for _, w := range stopping {
			w.wantExit(t, 0)
		}
		f.awaitProgress(t)
	}
	f.underLoad(t, "scale", func() {
		scaleDownToOne("scale-held-1")
		for len(f.workers) < 5 {
			f.addWorker()
		}
		f.awaitProgress(t)
		scaleDownToOne("scale-held-2")
	})
	wantRepeatsOnlyOf(t, nil, f.settle(t, "scale"))
}

// wantRepeatsOnlyOf allows a second start only to a job that victim had started.
func wantRepeatsOnlyOf(t *testing.T, victim *container, repeated map[string][]*container) {
	t.Helper()
	for key, workers := range repeated {
		if len(workers) > 2 || !slices.Contains(workers, victim) {
			t.Errorf("%s was started %d times, and no fault explains it", key, len(workers))
		}
	}
}
