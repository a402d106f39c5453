package external

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

// maxAnswer has room for the largest result, and for an error with a stack trace.
const maxAnswer = 4 * record.MaxResult

// An answer is a line that a command writes on file descriptor 3: an outcome, or else progress.
type answer struct {
	kind, key      string // of the job that it is for; "" for any
	outcome, error string
	in             time.Duration
	hasIn          bool
	result         []byte
	done, total    int
}

// readAnswers yields each line of r. It stops at the end of r, or with an error at the first line
// that is not a valid answer. It blanks the secrets in errors.
func readAnswers(r io.Reader, secrets []string) iter.Seq2[answer, error] {
	blanker := newBlanker(secrets)
	return func(yield func(answer, error) bool) {
		lines := bufio.NewScanner(r)
		lines.Buffer(nil, maxAnswer)
		for lines.Scan() {
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			a, err := parseAnswer(lines.Bytes())
			if a.error = blanker.Replace(a.error); err != nil {
				err = fmt.Errorf("the command answered %.80q: %w", blanker.Replace(lines.Text()), err)
			}
			if !yield(a, err) || err != nil {
				return
			}
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			yield(answer{}, fmt.Errorf("the command answered with a line of over %d bytes", maxAnswer))
		}
	}
}

func parseAnswer(line []byte) (a answer, err error) {
	if !json.Valid(line) {
		return a, errors.New(`give a line of JSON, such as {"outcome":"done"}`)
	}
	progress := input.Fields{"done": input.Number(&a.done, 0, math.MaxInt), "total": input.Number(&a.total, 0, math.MaxInt)}
	isProgress := false
	err = input.Fields{
		"kind": input.Text(&a.kind), "key": input.Key(&a.key), "outcome": input.Text(&a.outcome),
		"error":         func(value json.RawMessage) error { return json.Unmarshal(value, &a.error) },
		"in":            func(value json.RawMessage) error { a.hasIn = true; return input.Duration(&a.in)(value) },
		"result":        func(value json.RawMessage) error { a.result = value; return nil },
		"result_base64": func(value json.RawMessage) error { return json.Unmarshal(value, &a.result) },
		"progress":      func(value json.RawMessage) error { isProgress = true; return progress.Read(value) },
	}.Read(line)
	switch {
	case err != nil, isProgress && a.outcome == "", a.outcome == "done", a.outcome == "retry", a.outcome == "dead", a.outcome == "snooze" && a.hasIn:
		return a, err
	case a.outcome == "snooze":
		return a, errors.New(`a snooze needs "in"`)
	default:
		return a, errors.New(`give an "outcome" of done, retry, snooze or dead`)
	}
}

func (a *answer) isFor(j *jobs.Job[[]byte]) bool {
	return cmp.Or(a.kind, j.Kind) == j.Kind && cmp.Or(a.key, j.Key) == j.Key
}

// verdict returns the outcome as a handler would.
func (a *answer) verdict() error {
	reason := errors.New(cmp.Or(a.error, "the command answered "+a.outcome))
	switch {
	case a.outcome == "done":
		return nil
	case a.outcome == "snooze":
		return jobs.Snooze(a.in)
	case a.outcome == "dead":
		return jobs.Permanent(reason)
	case a.hasIn:
		return jobs.RetryAfter(a.in, reason)
	default:
		return reason
	}
}
