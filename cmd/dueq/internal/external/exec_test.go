//go:build unix

package external

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func TestExecPassesTheJobAsData(t *testing.T) {
	t.Parallel()
	j := &jobs.Job[[]byte]{
		Ref:  jobs.Ref{Queue: "orders", Kind: `app\Close`, Key: `$(echo a) "b"; c`},
		Args: bytes.Repeat([]byte("\x00\xff\n$HOME"), 100_000), Attempt: 3,
		Due: time.Date(2027, 5, 2, 20, 55, 20, 7e6, time.FixedZone("", 3600)),
	}
	var stdout, stderr bytes.Buffer
	command := `cat; printf '%s|' "$DUEQ_JOB_QUEUE" "$DUEQ_JOB_KIND" "$DUEQ_JOB_KEY" "$DUEQ_JOB_ATTEMPT" "$DUEQ_JOB_DUE" >&2`
	if err := Exec(Shell{Command: command, Stdout: &stdout, Stderr: &stderr})(t.Context(), j); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(stdout.Bytes(), j.Args) {
		t.Error("the payload changed on its way")
	}
	if want := `orders|app\Close|$(echo a) "b"; c|3|2027-05-02T19:55:20.007Z|`; stderr.String() != want {
		t.Errorf("environment = %s, want %s", &stderr, want)
	}
}

func TestHeadersReachACommandAsText(t *testing.T) {
	t.Parallel()
	j := &jobs.Job[[]byte]{Headers: map[string]string{"traceparent": "00-ab-cd-01", "tracestate": "a\x00PATH=b", "PATH=x\nY": "$(z)"}}
	const headers = `{"PATH=x\nY":"$(z)","traceparent":"00-ab-cd-01","tracestate":"a\u0000PATH=b"}`
	var env, line bytes.Buffer
	err := errors.Join(
		Exec(Shell{Command: `printf %s "$DUEQ_JOB_HEADERS|$TRACEPARENT|$TRACESTATE"`, Stdout: &env, Stderr: io.Discard})(t.Context(), j),
		ExecBatch(Shell{Command: "cat", Stdout: &line, Stderr: io.Discard})(t.Context(), &jobs.Batch[[]byte]{Jobs: []*jobs.Job[[]byte]{j}}))
	if err != nil || env.String() != headers+"|00-ab-cd-01|" || !strings.HasSuffix(line.String(), `"headers":`+headers+"}\n") {
		t.Errorf("got %s and %s: %v", &env, &line, err)
	}
}

func TestExecExitCodes(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]struct {
		text      string
		permanent bool
	}{
		"echo a warning >&2":          {},
		"echo try later >&2; exit 1":  {text: "exit status 1: try later"},
		"echo bad order >&2; exit 65": {text: "exit status 65: bad order", permanent: true},
		"kill -9 $$":                  {text: "signal: killed"},
		"yes noise | head -n 100000 >&2; echo the cause >&2; exit 2": {text: "noise\nthe cause"},
	} {
		// None of the commands reads this payload, which no pipe has room for.
		err := Exec(Shell{Command: command, Stdout: io.Discard, Stderr: io.Discard})(t.Context(), &jobs.Job[[]byte]{Args: make([]byte, 1<<20)})
		if (err == nil) != (want.text == "") || isPermanent(err) != want.permanent {
			t.Errorf("%s: %v, want %+v", command, err, want)
		} else if err != nil && (!strings.HasSuffix(err.Error(), want.text) || len(err.Error()) > 2*tailSize) {
			t.Errorf("%s: %q, want a short error that ends in %q", command, err, want.text)
		}
	}
}

// outputPipe returns the write end of a pipe and two waits: for the first line,
// and for the end, which comes once no process has the pipe open.
func outputPipe(t *testing.T) (w *os.File, awaitLine func(), awaitEnd func() string) {
	t.Helper()
	r, w, err := os.Pipe()
	if err == nil {
		err = r.SetReadDeadline(time.Now().Add(30 * time.Second))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	lines := bufio.NewReader(r)
	awaitLine = func() {
		if _, err := lines.ReadString('\n'); err != nil {
			t.Fatalf("the command did not start: %v", err)
		}
	}
	return w, awaitLine, func() string {
		_ = w.Close()
		rest, err := io.ReadAll(lines)
		if err != nil {
			t.Fatalf("a process lives on: %v", err)
		}
		return string(rest)
	}
}

func TestExecEndsTheWholeGroup(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{
		"children":                   `sleep 60 | sleep 60 & echo started; wait`,
		"all ignore SIGTERM":         `trap '' TERM; sleep 60 & echo started; wait`,
		"a child outlives the shell": `(trap '' TERM; echo started; sleep 60) & wait`,
		"a group of its own":         `timeout 60 sh -c 'trap "" TERM; echo started; sleep 60'; echo ended`,
	} {
		t.Run(name, func(t *testing.T) {
			if strings.HasPrefix(command, "timeout") && runtime.GOOS != "linux" {
				t.Skip("only Linux lists a session's processes")
			}
			t.Parallel()
			w, awaitLine, awaitEnd := outputPipe(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			done := make(chan error, 1)
			go func() { done <- Exec(Shell{Command: command, Stdout: w, Stderr: io.Discard})(ctx, &jobs.Job[[]byte]{}) }()
			awaitLine()
			cancel()
			if err := <-done; !errors.Is(err, context.Canceled) {
				t.Errorf("err = %v", err)
			}
			if rest := awaitEnd(); rest != "" {
				t.Errorf("more output: %q", rest)
			}
		})
	}
}

func TestExecDoesNotWaitForTheBackground(t *testing.T) {
	t.Parallel()
	// The loop holds stderr open, and ends when it can no longer write to it.
	command := `while echo waiting >&2; do sleep 0.1; done &`
	if err := Exec(Shell{Command: command, Stdout: io.Discard, Stderr: io.Discard})(t.Context(), &jobs.Job[[]byte]{}); err != nil {
		t.Fatal(err)
	}
}

func TestExecDiesWithItsWorker(t *testing.T) {
	const asWorker = "DUEQ_TEST_AS_WORKER"
	if os.Getenv(asWorker) != "" {
		command := "sh -c 'echo started; sleep 600; echo ended'; echo ended"
		if runtime.GOOS == "linux" { // there it may have a process group of its own
			command = "timeout 600 " + command
		}
		t.Fatal(Exec(Shell{Command: command, Stdout: os.Stdout, Stderr: io.Discard})(t.Context(), &jobs.Job[[]byte]{}))
	}
	t.Parallel()
	w, awaitLine, awaitEnd := outputPipe(t)
	worker := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	worker.Env, worker.Stdout = append(os.Environ(), asWorker+"=1"), w
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	awaitLine()
	_, _ = worker.Process.Kill(), worker.Wait()
	if rest := awaitEnd(); rest != "" {
		t.Errorf("more output: %q", rest)
	}
}

func TestMain(m *testing.M) { testredis.Main(m) }

func isPermanent(err error) bool {
	v, ok := errors.AsType[*dispatch.Verdict](err)
	return ok && v.Action == dispatch.Permanent
}
