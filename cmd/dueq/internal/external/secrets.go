package external

import (
	"bytes"
	"slices"
	"strings"
)

// newBlanker returns a replacer that hides the secrets.
func newBlanker(secrets []string) *strings.Replacer {
	var pairs []string
	// The longest comes first, since one secret may start with another.
	for _, s := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		if s != "" {
			pairs = append(pairs, s, "...")
		}
	}
	return strings.NewReplacer(pairs...)
}

// A blankingWriter hides secrets in a stream. A secret may be split between two writes, so the
// writer keeps back the last bytes if they could be the start of a secret. Call flush at the end.
type blankingWriter struct {
	emit    func(blanked string)
	secrets []string
	blanker *strings.Replacer
	kept    []byte
}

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
	for _, s := range w.secrets { // do not cut a whole secret in two
		if at := bytes.LastIndex(w.kept, []byte(s)); at >= 0 && at < safe && safe < at+len(s) {
			safe = at
		}
	}
	w.pass(safe)
	return len(p), nil
}

func (w *blankingWriter) pass(n int) {
	if n > 0 {
		w.emit(w.blanker.Replace(string(w.kept[:n])))
		w.kept = append(w.kept[:0], w.kept[n:]...)
	}
}

func (w *blankingWriter) flush() { w.pass(len(w.kept)) }
