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

// An output keeps the start and the end of what a command prints, to explain its failure.
type output struct {
	mu sync.Mutex
	// head is the first headSize bytes of both streams together.
	head []byte
	// Each tail has at least the last traceSize bytes of its stream.
	stdoutTail, stderrTail []byte
}

// writer returns the writer for one of the command's streams. It blanks the secrets, keeps the text
// in the head and the given tail, and passes the text on to echo, which may be nil.
func (o *output) writer(tail *[]byte, echo io.Writer, secrets []string) *blankingWriter {
	return &blankingWriter{secrets: secrets, blanker: newBlanker(secrets), emit: func(text string) {
		if echo != nil {
			_, _ = io.WriteString(echo, text) // a log that cannot be written must not fail the job
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		o.head = append(o.head, text[:min(len(text), headSize-len(o.head))]...)
		kept := append(*tail, text[max(0, len(text)-traceSize):]...)
		if len(kept) > 2*traceSize {
			kept = append(kept[:0], kept[len(kept)-traceSize:]...)
		}
		*tail = kept
	}}
}

// start returns the first text that the command printed.
func (o *output) start() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(o.head), "?"))
}

// takeTails returns the end of each stream, and forgets it.
func (o *output) takeTails() (stdout, stderr string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	stdout, stderr = string(o.stdoutTail), string(o.stderrTail)
	o.stdoutTail, o.stderrTail = o.stdoutTail[:0], o.stderrTail[:0]
	return strings.ToValidUTF8(stdout, "?"), strings.ToValidUTF8(stderr, "?")
}

var (
	// phpError matches the line that has the message of an uncaught error. PHP prints it before the
	// stack, and on stdout or stderr as its settings say.
	phpError = regexp.MustCompile(`(?:Fatal|Parse) error: .*`)
	// stackFrame matches the frames that Node, Java and PHP print after a message.
	stackFrame = regexp.MustCompile(`(?m)^(?:\s+at |#\d+ ).*\n`)
)

// explain adds to err what the command has printed about its failure.
func (o *output) explain(err error) error {
	stdout, stderr := o.takeTails()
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
