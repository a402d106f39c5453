package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

var listeningAt = regexp.MustCompile(`http://127[\d.:]+`)

func (s *shell) request(method, url, token, body string) (status int, text string) {
	s.t.Helper()
	r, err := http.NewRequestWithContext(s.t.Context(), method, url, strings.NewReader(body))
	testkit.Must(s.t, err)
	r.Header.Set("Authorization", "Bearer "+token)
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	testkit.Must(s.t, err)
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	testkit.Must(s.t, err)
	return response.StatusCode, string(got)
}

func (s *shell) awaitStatus(want int, url, token string) (text string) {
	s.t.Helper()
	testredis.Eventually(s.t, http.StatusText(want)+" at "+url, func() bool {
		var status int
		status, text = s.request(http.MethodGet, url, token, "")
		return status == want
	})
	return text
}

func TestRunServesWorksAndReloads(t *testing.T) {
	s := newShell(t)
	s.needSh()
	s.env["SHOP_TOKEN"], s.env["DUEQ_TOKEN"] = "the-shops-own-secret", "meant-for-the-application"
	const text = `
queues:
  orders: {exec: sh worker.sh, resident: true, max-attempts: 1}
serve:
  listen: 127.0.0.1:0
  tokens:
    shop: {roles: [produce], secret: "${SHOP_TOKEN}"}
    support: {roles: [read], secret: [the-secret-of-support]}
`
	file := s.file("dueq.yaml", text)
	script := s.file(filepath.Join(filepath.Dir(file), "worker.sh"), "echo cannot connect with the-secret-of-support; exit 255")
	run := s.start("run", file)
	run.stderr.await(t, "listening")
	site := listeningAt.FindString(run.stderr.String())

	testredis.Eventually(t, "it is not ready, because of its handler", func() bool {
		return strings.Contains(s.awaitStatus(http.StatusServiceUnavailable, site+"/readyz", ""), "fails to start")
	})
	s.awaitStatus(http.StatusUnauthorized, site+"/v1/queues", s.env["DUEQ_TOKEN"])
	if status, text := s.request(http.MethodPost, site+"/v1/queues/orders/jobs", s.env["SHOP_TOKEN"], `{"kind":"k","key":"1"}`); status != http.StatusCreated {
		t.Fatal(text)
	}
	testredis.Eventually(t, "the doctor has the output", func() bool {
		doctor := s.start("doctor")
		return doctor.wait() == exitFailed && strings.Contains(doctor.stdout.String(), "exit status 255: cannot connect with ...")
	})

	s.file(script, `while read -r job; do echo "$DUEQ_URL $DUEQ_TOKEN" > told; echo '{"outcome":"done"}' >&3; done`)
	s.file(file, strings.Replace(text, "the-secret-of-support", "a-new-secret-for-support", 1))
	run.hangUp()
	s.awaitStatus(http.StatusOK, site+"/readyz", "")
	s.awaitStatus(http.StatusUnauthorized, site+"/v1/queues", "the-secret-of-support")
	testredis.Eventually(t, "the job is done", func() bool {
		return strings.Contains(s.awaitStatus(http.StatusOK, site+"/v1/queues/orders/history", "a-new-secret-for-support"), `"outcome":"done"`)
	})

	told, err := os.ReadFile(filepath.Join(filepath.Dir(file), "told"))
	testkit.Must(t, err)
	api, token, _ := strings.Cut(strings.TrimSpace(string(told)), " ")
	s.request(http.MethodPost, api+"/v1/queues/default/jobs", token, `{"kind":"k","key":"2"}`)
	s.awaitState("k", "2", jobs.Ready)
	s.awaitStatus(http.StatusForbidden, api+"/v1/queues", token)

	s.file(file, "queus: {}")
	run.hangUp()
	run.stderr.await(t, "the settings stay as they were")
	s.file(file, text+"namespace: another")
	run.hangUp()
	run.stderr.await(t, "takes a restart")
	s.awaitStatus(http.StatusOK, site+"/v1/queues", "a-new-secret-for-support")
	if run.stop(); run.wait() != exitDone || strings.Contains(run.stderr.String()+run.stdout.String(), "secret-of") {
		t.Errorf("%s\n%s", &run.stdout, &run.stderr)
	}
}

func TestServeReadsItsTokensAgain(t *testing.T) {
	s := newShell(t)
	file := s.file("tokens.yaml", "support: {roles: read, secret: old}")
	serve := s.start("serve", "--listen", "127.0.0.1:0", "--tokens", file)
	serve.stderr.await(t, "listening")
	queues := listeningAt.FindString(serve.stderr.String()) + "/v1/queues"
	s.awaitStatus(http.StatusOK, queues, "old")
	s.file(file, "")
	serve.hangUp()
	s.awaitStatus(http.StatusUnauthorized, queues, "")
	s.file(file, "support: {roles: read, secret: new}")
	serve.hangUp()
	s.awaitStatus(http.StatusOK, queues, "new")
	s.awaitStatus(http.StatusUnauthorized, queues, "old")
}

func TestDevRunsAFileOnTheEmbeddedServer(t *testing.T) {
	s := newShell(t)
	s.needSh()
	file := s.file("dueq.yaml", "redis: ${NOT_SET}\nqueues: {orders: {exec: echo ran $DUEQ_JOB_KIND}}\ncron: {tick: {spec: '@every 1s', queue: orders}}")
	dev := s.start("dev", file, "--redis-port", "0", "--listen", "127.0.0.1:0")
	dev.stdout.await(t, "ran tick")
	s.awaitStatus(http.StatusOK, listeningAt.FindString(dev.stdout.String())+"/cron", "")
	if keys := testredis.Keys(t, s.env["DUEQ_NAMESPACE"]); len(keys) > 0 {
		t.Errorf("DUEQ_REDIS has %q", keys)
	}
}

func TestDevLeavesStoredJobsWhereTheyAre(t *testing.T) {
	s := newShell(t)
	s.needSh()
	file := s.file("dueq.yaml", "queues: {orders: {exec: echo ran $DUEQ_JOB_KIND}}\ncron: {tick: {spec: '@every 1s', queue: orders}}\noutbox: {dsn: 'mysql://shop@127.0.0.1:1/shop'}")
	dev := s.start("dev", file, "--redis-port", "0", "--listen", "127.0.0.1:0")
	dev.stdout.await(t, "ran tick")
	if log := dev.stderr.String(); !strings.Contains(log, "relays do not run") || strings.Contains(log, "relay:outbox") {
		t.Error(log)
	}
}

func TestRunIsNotReadyUntilItWorks(t *testing.T) {
	s := newShell(t)
	c := testkit.Open(t, s.env["DUEQ_REDIS"], jobs.Config{Namespace: s.env["DUEQ_NAMESPACE"]})
	lock, err := hidden.Open(c).Store.LockApply(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	run := s.start("run", s.file("dueq.yaml", "listen: 127.0.0.1:0\ncron: {c: {spec: '@daily', zone: UTC}}"))
	run.stderr.await(t, "http://")
	url := listeningAt.FindString(run.stderr.String()) + "/readyz"
	if status, text := s.request(http.MethodGet, url, "", ""); status != http.StatusServiceUnavailable {
		t.Errorf("got %d: %s", status, text)
	}
	lock.Release(t.Context())
	s.awaitStatus(http.StatusOK, url, "")
}
