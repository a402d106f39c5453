package external

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/dueq-go/dueq/internal/textfmt"
)

const (
	// tailSize bounds the part of stderr that is kept as the job's error. Together with the exit
	// status, that part fits in a history entry, which would cut the end off a longer error.
	tailSize = 250
	// traceSize is room for a framework's stack trace, and the message before it.
	traceSize = 32 << 10
	// headSize bounds the output that is kept of a process that fails to start.
	headSize = 1500
)

// lastWords keeps the end of what a command prints, to explain its failure.
type lastWords struct{ stdout, stderr tail }

// keeping returns writers that pass all on to the given ones, which may be nil.
func (w *lastWords) keeping(stdout, stderr io.Writer) (io.Writer, io.Writer) {
	w.stdout.echo, w.stderr.echo = stdout, stderr
	return &w.stdout, &w.stderr
}

func (w *lastWords) reset() {
	w.stdout.take()
	w.stderr.take()
}

var (
	// phpError matches the line that has the message of an uncaught error. PHP prints it before the
	// stack, and on stdout or stderr as its settings say.
	phpError = regexp.MustCompile(`(?:Fatal|Parse) error: .*`)
	// stackFrame matches the frames that Node, Java and PHP print after a message.
	stackFrame = regexp.MustCompile(`(?m)^(?:\s+at |#\d+ ).*\n`)
)

// explain adds to err what the command has said of its failure.
func (w *lastWords) explain(err error) error {
	stdout, stderr := w.stdout.take(), w.stderr.take()
	if message := cmp.Or(phpError.FindString(stderr), phpError.FindString(stdout)); message != "" {
		return fmt.Errorf("%w: %s", err, textfmt.Abridge(strings.Join(strings.Fields(message), " "), tailSize))
	}
	switch text := strings.TrimSpace(stackFrame.ReplaceAllString(stderr, "")); {
	case len(text) > tailSize:
		return fmt.Errorf("%w: ...%s", err, strings.ToValidUTF8(text[len(text)-tailSize:], "?"))
	case text != "":
		return fmt.Errorf("%w: %s", err, text)
	}
	return err
}

// tail is a writer that passes all on to echo, and keeps at least the last traceSize bytes.
type tail struct {
	echo io.Writer
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	if t.echo != nil {
		_, _ = t.echo.Write(p) // a log that cannot be written must not fail the job
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kept = append(t.kept, p[max(0, len(p)-traceSize):]...); len(t.kept) > 2*traceSize {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-traceSize:]...)
	}
	return len(p), nil
}

// take returns what is kept, and forgets it.
func (t *tail) take() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.ToValidUTF8(string(t.kept), "?")
	t.kept = t.kept[:0]
	return text
}

// head keeps the first headSize bytes that a process prints, on any of its streams.
type head struct {
	mu   sync.Mutex
	kept []byte
}

// keeping returns a writer that passes all on to echo, which may be nil.
func (h *head) keeping(echo io.Writer) io.Writer {
	if echo == nil {
		return h
	}
	return io.MultiWriter(h, echo)
}

func (h *head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept = append(h.kept, p[:min(len(p), headSize-len(h.kept))]...)
	return len(p), nil
}

func (h *head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(h.kept), "?"))
}
