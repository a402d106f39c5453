package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
)

func TestMain(m *testing.M) { testredis.Main(m) }

// A shell runs command lines in this process, in a namespace of its own.
type shell struct {
	t     *testing.T
	env   map[string]string
	stdin io.Reader
}

func newShell(t *testing.T) *shell {
	t.Helper()
	t.Parallel()
	return &shell{t: t, env: map[string]string{"DUEQ_REDIS": testredis.URL(t), "DUEQ_NAMESPACE": testredis.Namespace(t)}}
}

func (s *shell) needSh() {
	if runtime.GOOS == "windows" {
		testredis.Missing(s.t, "a Unix shell")
	}
}

// A process is a command line that runs or has run.
type process struct {
	stdout, stderr output
	stop, abort    func() // the first and the second signal
	hangUp         func()
	wait           func() int
}

func (s *shell) start(args ...string) *process {
	ctx, stop := context.WithCancel(s.t.Context())
	abort, code := make(chan struct{}), make(chan int, 1)
	p := &process{stop: stop, abort: sync.OnceFunc(func() { close(abort) }), wait: sync.OnceValue(func() int { return <-code })}
	a := &app{stdin: s.stdin, stdout: &p.stdout, stderr: &p.stderr, abort: abort, getenv: func(name string) string { return s.env[name] }}
	p.hangUp = func() { a.reloads.call() }
	args = append([]string{}, args...) // given nil, cobra reads os.Args
	go func() { code <- a.run(ctx, args) }()
	s.t.Cleanup(func() {
		p.stop()
		p.abort()
		p.wait()
	})
	return p
}

// expect runs a command line and checks its exit code, and that text is in its
// stdout or, after a failure, its stderr.
func (s *shell) expect(code int, text string, args ...string) *process {
	s.t.Helper()
	p := s.start(args...)
	got, where := p.wait(), &p.stdout
	if code != exitDone {
		where = &p.stderr
	}
	if got != code || !strings.Contains(where.String(), text) {
		s.t.Errorf("dueq %.80q: want exit %d and %q, got exit %d\nstdout: %s\nstderr: %s", args, code, text, got, &p.stdout, &p.stderr)
	}
	return p
}

func (s *shell) ok(text string, args ...string) string {
	s.t.Helper()
	return s.expect(exitDone, text, args...).stdout.String()
}

func read[T any](s *shell, args ...string) (v T) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.ok("", append(args, "--json")...)), &v); err != nil {
		s.t.Fatalf("dueq %q: %v", args, err)
	}
	return v
}

func (s *shell) job(kind, key string) view.Job {
	s.t.Helper()
	return read[view.Job](s, "job", "show", kind, key)
}

// output is a buffer that can be read while it is written.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

func (o *output) await(t *testing.T, text string) {
	t.Helper()
	testredis.Eventually(t, "the output has "+text, func() bool { return strings.Contains(o.String(), text) })
}
