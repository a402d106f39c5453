package main

import (
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sirupsen/logrus/hooks/test"
)

// startDev starts dev, points the shell at it, and returns the dashboard's URL.
func (s *shell) startDev(args ...string) (p *process, dashboard string) {
	p = s.start(append([]string{"dev", "--redis-port", "0", "--listen", "127.0.0.1:0"}, args...)...)
	p.stdout.await(s.t, "Ctrl-C")
	s.env = map[string]string{"DUEQ_REDIS": regexp.MustCompile(`redis://\S+`).FindString(p.stdout.String()), "DUEQ_NAMESPACE": s.env["DUEQ_NAMESPACE"]}
	return p, regexp.MustCompile(`http://\S+`).FindString(p.stdout.String())
}

func TestDev(t *testing.T) {
	s := newShell(t)
	dev, dashboard := s.startDev()
	line := regexp.MustCompile(`dueq (schedule .*)`).FindStringSubmatch(dev.stdout.String())[1]
	(&shell{t: t}).ok("", strings.Fields(strings.NewReplacer("'", "", "3s", "50ms").Replace(line))...)
	s.ok("", "schedule", "mail.send", "--queue", "new", "--key", "7", "--payload", "\x1b[2J")
	dev.stdout.await(t, `late: {"id":1042}`)
	dev.stdout.await(t, "mail.send 7 in queue new")
	dev.stdout.await(t, `late: \x1b[2J`)
	s.ok("leads", "doctor")

	for path, want := range map[string]string{"": "<html", "v1/queues": `"new"`, "metrics": `queue="new"`} {
		response, err := http.Get(dashboard + path)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if !strings.Contains(string(body), want) {
			t.Errorf("/%s lacks %s: %.300s", path, want, body)
		}
	}
	dev.stop()
	if dev.wait() != exitDone || dev.stderr.String() != "" {
		t.Errorf("exit %d: %s", dev.wait(), &dev.stderr)
	}
}

func TestDevLeavesJobsToYourWorker(t *testing.T) {
	s := newShell(t)
	s.startDev("--no-worker")
	s.ok("", "schedule", "k", "--in", "20ms")
	s.expect(exitDone, "no workers", "worker", "list")
	s.start("worker", "--exec", "exit 0").stderr.await(t, "msg=done")
}

func TestDevPorts(t *testing.T) {
	s := newShell(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	addr := taken.Addr().String()
	_, port, _ := net.SplitHostPort(addr)
	s.expect(exitFailed, "another --redis-port", "dev", "--redis-port", port, "--listen", "127.0.0.1:0")
	s.expect(exitFailed, "already in use", "dev", "--redis-port", "0", "--listen", addr)
	s.expect(exitUsage, "loopback", "dev", "--redis-port", "0", "--listen", ":"+port)
	s.expect(exitUsage, "server of its own", "dev", "--redis-port", port, "--redis", addr)

	// Defaults that are taken give way.
	var out output
	defaults := devFlags{addr: addr}
	defaults.port, _ = strconv.Atoi(port)
	a := &app{stdout: &out}
	a.log, _ = test.NewNullLogger()
	a.config.Logger, a.config.Namespace = a.log, "dueq"
	done := make(chan error)
	server, err := startEmbedded(defaults)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	go func() { done <- a.dev(t.Context(), server.URL(), defaults) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	out.await(t, "Ctrl-C")
	if strings.Contains(out.String(), addr) {
		t.Error(&out)
	}
}
