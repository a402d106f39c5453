package external

import (
	"fmt"
	"io"
	"strings"
	"sync"
)

const (
	// tailSize bounds the part of stderr that is kept as the job's error. Together with the exit
	// status, that part fits in a history entry, which would cut the end off a longer error.
	tailSize = 250
	// headSize bounds the output that is kept of a process that fails to start.
	headSize = 1500
)

// tail is a writer that passes all on to echo and keeps the last tailSize bytes.
type tail struct {
	echo io.Writer
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	if t.echo != nil {
		_, _ = t.echo.Write(p) // a log that cannot be written must not fail the job
	}
	t.cut = t.cut || len(t.kept)+len(p) > tailSize
	t.kept = append(t.kept, p[max(0, len(p)-tailSize):]...)
	t.kept = t.kept[max(0, len(t.kept)-tailSize):]
	return len(p), nil
}

// explain adds the kept end of stderr to err.
func (t *tail) explain(err error) error {
	text := strings.TrimSpace(strings.ToValidUTF8(string(t.kept), "?"))
	switch {
	case t.cut:
		return fmt.Errorf("%w: ...%s", err, text)
	case text != "":
		return fmt.Errorf("%w: %s", err, text)
	}
	return err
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
