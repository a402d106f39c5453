package external

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
)

// A Shell runs a worker's command.
type Shell struct {
	Command string
	// Dir is where it runs. Default: where the worker does.
	Dir string
	// Env is the command's environment, apart from what describes its job. Default: the worker's.
	Env []string
	// Secrets are blanked in the command's output and in its jobs' errors.
	Secrets []string
	// Stdout and Stderr take the output, and must be safe for concurrent use. Default: it is dropped.
	Stdout, Stderr io.Writer
}

// environment returns a copy of the command's environment.
func (s *Shell) environment() []string {
	if s.Env == nil {
		return os.Environ()
	}
	return slices.Clone(s.Env)
}

// newBlanker returns a replacer that hides the secrets.
func newBlanker(secrets []string) *strings.Replacer {
	var pairs []string
	// The longest first, since one may start with another.
	for _, s := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		if s != "" {
			pairs = append(pairs, s, "...")
		}
	}
	return strings.NewReplacer(pairs...)
}

// A blankingWriter hides secrets in a stream. Since a secret may come in two writes, it keeps back
// an end that could begin one.
type blankingWriter struct {
	to      io.Writer
	secrets []string
	blanker *strings.Replacer
	kept    []byte
}

func blanking(to io.Writer, secrets []string) *blankingWriter {
	if to == nil {
		to = io.Discard
	}
	return &blankingWriter{to: to, secrets: secrets, blanker: newBlanker(secrets)}
}

// Write never fails: a log that cannot be written must not fail the job.
func (w *blankingWriter) Write(p []byte) (int, error) {
	w.kept = append(w.kept, p...)
	safe := len(w.kept)
	for _, s := range w.secrets {
		for n := min(len(s)-1, len(w.kept)); n > len(w.kept)-safe; n-- {
			if bytes.HasSuffix(w.kept, []byte(s[:n])) {
				safe = len(w.kept) - n
			}
		}
	}
	for _, s := range w.secrets { // a whole secret is not cut in two
		if at := bytes.LastIndex(w.kept, []byte(s)); at >= 0 && at < safe && safe < at+len(s) {
			safe = at
		}
	}
	w.pass(safe)
	return len(p), nil
}

func (w *blankingWriter) pass(n int) {
	if n > 0 {
		_, _ = io.WriteString(w.to, w.blanker.Replace(string(w.kept[:n])))
		w.kept = append(w.kept[:0], w.kept[n:]...)
	}
}

func (w *blankingWriter) flush() { w.pass(len(w.kept)) }
