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
	"regexp"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

// maxAnswer has room for the largest step or payload, however it is escaped.
const maxAnswer = 16 << 20

// An answer is a line that a command writes on file descriptor 3: an outcome, a call, progress, or
// the news that the command is ready.
type answer struct {
	kind, key      string // of the job that it is for; "" for any
	outcome, error string
	in             time.Duration
	at             time.Time
	hasTime        bool // in or at
	result         []byte
	payload        []byte // of a successor, a step or a checkpoint
	isLast         bool   // the process is to be replaced

	call, name string
	signals    []string

	isProgress  bool
	done, total int

	isReady bool
}

// saidDone matches a line that was meant to say that the job is done, even if it is not JSON.
var saidDone = regexp.MustCompile(`^\s*\{[^{\[]*"outcome"\s*:\s*"done".*"result`)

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
			if err != nil && saidDone.Match(lines.Bytes()) { // another attempt would only do the work again
				err = jobs.Permanent(fmt.Errorf("the work is done, but its result cannot be read: %w", err))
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
	err = input.Fields{
		"kind": input.Text(&a.kind), "key": input.Key(&a.key), "outcome": input.Text(&a.outcome), "last": input.Bool(&a.isLast),
		"error":         func(value json.RawMessage) error { return json.Unmarshal(value, &a.error) },
		"in":            func(value json.RawMessage) error { a.hasTime = true; return input.Duration(&a.in)(value) },
		"at":            func(value json.RawMessage) error { a.hasTime = true; return input.Instant(&a.at)(value) },
		"result":        func(value json.RawMessage) error { a.result = value; return nil },
		"result_base64": func(value json.RawMessage) error { return json.Unmarshal(value, &a.result) },
		"payload":       func(value json.RawMessage) error { return input.Payload(&a.payload, maxAnswer)["payload"](value) },
		"call":          input.Text(&a.call), "name": input.Text(&a.name), "signals": input.Keys(&a.signals, record.MaxAnyOf),
		"ready": input.Bool(&a.isReady),
		"progress": func(value json.RawMessage) error {
			a.isProgress = true
			return input.Fields{"done": input.Number(&a.done, 0, math.MaxInt), "total": input.Number(&a.total, 0, math.MaxInt)}.Read(value)
		},
	}.Read(line)
	return a, cmp.Or(err, a.check())
}

func (a *answer) check() error {
	switch a.outcome {
	case "done", "retry", "dead", "put_off":
		return nil
	case "snooze", "again":
		if !a.hasTime {
			return fmt.Errorf(`%s needs "in" or "at"`, a.outcome)
		}
		return nil
	case "":
		if a.isProgress || a.isReady || a.call != "" {
			return nil
		}
	}
	return errors.New(`give an "outcome" of done, retry, snooze or dead`)
}

func (a *answer) isFor(j *jobs.Job[[]byte]) bool {
	return cmp.Or(a.kind, j.Kind) == j.Kind && cmp.Or(a.key, j.Key) == j.Key
}

// verdict returns the error that a Go handler would return for the same outcome.
func (a *answer) verdict(j *jobs.Job[[]byte]) error {
	if a.outcome == "done" {
		return nil
	}
	reason := errors.New(cmp.Or(a.error, "the command answered "+a.outcome))
	switch hasInstant := !a.at.IsZero(); {
	case a.outcome == "snooze" && hasInstant:
		return jobs.SnoozeUntil(a.at)
	case a.outcome == "snooze":
		return jobs.Snooze(a.in)
	case a.outcome == "again" && hasInstant:
		return j.AgainAt(a.at, a.payload)
	case a.outcome == "again":
		return j.Again(a.in, a.payload)
	case a.outcome == "dead":
		return jobs.Permanent(reason)
	case a.outcome == "put_off":
		return &dispatch.Verdict{Action: dispatch.Undecodable, Err: reason}
	case hasInstant:
		return jobs.RetryAfter(time.Until(a.at), reason)
	case a.hasTime:
		return jobs.RetryAfter(a.in, reason)
	default:
		return reason
	}
}
