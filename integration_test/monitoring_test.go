package integration

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// A monitored is a process that was given --listen.
type monitored struct {
	*harness.Process
	d   *deployment
	url string
}

func (d *deployment) startMonitored(args ...string) monitored {
	d.t.Helper()
	p := d.start(append(args, "--listen", "127.0.0.1:0")...)
	d.must(p.Await(d.ctx, "listening"))
	return monitored{p, d, regexp.MustCompile(`url="([^"]+)"`).FindStringSubmatch(p.Stderr.String())[1]}
}

func (m monitored) get(path string) (code int, body string) {
	m.d.t.Helper()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	reply, err := client.Get(m.url + path)
	m.d.must(err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	m.d.must(err)
	return reply.StatusCode, string(text)
}

func (m monitored) want(path string, want int) {
	m.d.t.Helper()
	if code, body := m.get(path); code != want {
		m.d.t.Errorf("%v: %s answered %d, want %d: %s", m, path, code, want, body)
	}
}

func (m monitored) await(sample string) {
	m.d.t.Helper()
	m.d.until("the metrics have "+sample, func() bool {
		_, body := m.get("/metrics")
		return strings.Contains(body, "\n"+sample+"\n")
	})
}

func TestProcessesStayLiveThroughAnOutage(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t)
	d := deployOn(t, server.URL())
	mover, worker := d.startMonitored("mover"), d.startMonitored("worker", "--exec", finish)
	mover.await("dueq_mover_leading_here 1")

	server.Kill()
	for _, p := range []monitored{mover, worker} {
		p.want("/healthz", http.StatusOK)
		p.want("/readyz", http.StatusServiceUnavailable)
		p.await("dueq_redis_up 0")
	}

	server.Restart()
	d.schedule(0, "after")
	worker.await(`dueq_outcomes_total{kind="order.close",outcome="done",queue="default"} 1`)
	worker.await("dueq_mover_leading 1")
	d.until("the worker is ready", func() bool {
		code, _ := worker.get("/readyz")
		return code == http.StatusOK
	})
}

func TestAWorkerServesWhileItDrains(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	d.schedule(0, "running")
	worker := d.startMonitored("worker", "--exec", hold, "--drain-timeout", "1h")
	d.awaitHeld(1)
	d.must(worker.Terminate())
	d.must(worker.Await(d.ctx, "stopping"))
	worker.await(`dueq_queue_jobs{queue="default",state="processing"} 1`)
	worker.want("/healthz", http.StatusOK)
	d.release()
	if code, err := worker.Wait(d.ctx); code != 0 || err != nil {
		t.Fatalf("exit code %d, %v", code, err)
	}
}

func TestTheMoverCountsRecoveries(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	mover := d.startMonitored("mover")
	d.schedule(0, "orphan")
	worker := d.start("worker", "--exec", hold, "--lease", "1s")
	d.awaitHeld(1)
	worker.Kill()
	mover.await(`dueq_outcomes_total{kind="order.close",outcome="recovered",queue="default"} 1`)
	mover.await(`dueq_queue_outcomes_total{outcome="recovered",queue="default"} 1`)
}
