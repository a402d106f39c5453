package browser

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/testkit/child"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs/web"
)

// startNginx runs nginx with a server block, on a port of loopback in place of 8000.
func startNginx(t *testing.T, server string) (port int) {
	t.Helper()
	nginx, err := exec.LookPath("nginx")
	if err != nil {
		if nginx, err = exec.LookPath("/usr/sbin/nginx"); err != nil {
			testredis.Missing(t, "nginx")
		}
	}
	dir, port := t.TempDir(), testredis.FreePort(t)
	var config strings.Builder
	config.WriteString("daemon off; master_process off; pid nginx.pid; events {}\nhttp {\naccess_log off;\n")
	for _, name := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		fmt.Fprintf(&config, "%s_temp_path %[1]s;\n", name)
	}
	config.WriteString(strings.Replace(server, "listen 8000", fmt.Sprint("listen 127.0.0.1:", port), 1) + "}\n")
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), nginx, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	cmd.Stderr, cmd.SysProcAttr = t.Output(), child.DieWithParent()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the context has killed it
	testredis.Eventually(t, "nginx listens", func() bool {
		c, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && c.Close() == nil
	})
	return port
}

func TestTheManualsNginx(t *testing.T) {
	t.Parallel()
	const token = "a-token-for-this-test-only"
	s := openShop(t, testredis.URL(t), web.Config{BehindLogin: true})
	scheduledJob(s, "orders")
	harness.VisitSources("../..")
	dueq, err := harness.Build(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../docs/dashboard.md")
	if err != nil {
		t.Fatal(err)
	}
	address := fmt.Sprint("127.0.0.1:", testredis.FreePort(t))
	command := regexp.MustCompile(`dueq (serve --prefix .*)`).FindSubmatch(manual)[1]
	serve := harness.Launcher{Binary: dueq, URL: testredis.URL(t), Namespace: hidden.Open(s.c).Store.Namespace, Env: []string{"DUEQ_TOKEN=" + token, "DUEQ_LISTEN=" + address}}.
		StartFor(t, strings.Fields(strings.ReplaceAll(string(command), "example.com", "example.test"))...)
	s.must(serve.Await(t.Context(), "listening"))
	block := strings.NewReplacer("example.com", "example.test", "127.0.0.1:8080", address).
		Replace(string(regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(manual)[1]))

	base := fmt.Sprintf("http://ops.example.test:%d/jobs/", startNginx(t, block))
	alert := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><main><a href="%s">Look</a></main>`, base+jobPage("orders"))
	}))
	defer alert.Close()
	// A refusal in plain text names no icon, so the browser looks for one at the root.
	b := openTab(t, base, "status of 401", "status of 403", "at favicon.ico", alert.URL, "example.test")
	signIn := func() {
		b.await(`document.activeElement.name === "token"`)
		b.press(token + "\r")
	}
	b.do(chromedp.Navigate(strings.TrimSuffix(base, "/")))
	signIn()
	b.click("Pause orders")
	b.await(shows("Paused queue") + `&& location.pathname === "/jobs/"`)
	b.check(`[...document.querySelectorAll("[href], [src], [action]")].every((e) => (e.href || e.src || e.action).startsWith("` + base + `"))`)

	b.do(chromedp.Navigate(alert.URL))
	b.click("Look")
	b.await(shows("Run now")) // and not the login

	// nginx's $host has no port.
	b.base = fmt.Sprintf("http://ops.example.test:%d/jobs/", startNginx(t, strings.Replace(block, "$http_host", "$host", 1)))
	b.visit("")
	b.click("Resume orders")
	b.await(shows("proxy_set_header Host $http_host"))
	s.must(serve.Await(t.Context(), "refused a request"))
}
