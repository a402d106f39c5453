package external

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// ExecBatch is [Exec] for batches. The command's stdin is JSON Lines, an object for each job:
//
//	{"queue":"orders","kind":"order.close","key":"O1","attempt":1,"due":"2027-05-02T20:55:20.000Z","payload":"O1"}
//
// The payload is a string even when it is JSON. A payload that is not UTF-8 is in "payload_base64"
// instead. A job may have "group" and "headers" too. DUEQ_JOB_QUEUE and DUEQ_JOB_COUNT, the number
// of lines, are in the environment.
//
// Except on Windows, the command may answer for single jobs as a [Resident] does, with their "key"
// and if need be their "kind". Its exit code is the outcome of the jobs that it did not answer for.
func ExecBatch(shell Shell) jobs.BatchHandler {
	return func(ctx context.Context, b *jobs.Batch[[]byte]) error {
		var lines bytes.Buffer
		for _, j := range b.Jobs {
			if err := writeLine(&lines, lineOf(j)); err != nil {
				return err
			}
		}
		var nonsense error
		err := outcomeOf(ctx, shellRun{
			Shell: shell, stdin: &lines, answers: func(r io.Reader) { nonsense = applyAnswers(readAnswers(r, shell.Secrets), b) },
			jobEnv: []string{"DUEQ_JOB_QUEUE=" + b.Jobs[0].Queue, "DUEQ_JOB_COUNT=" + strconv.Itoa(len(b.Jobs))},
		})
		return cmp.Or(nonsense, err) // after a bad answer, the job that it was meant for must not count as done
	}
}

func applyAnswers(answers iter.Seq2[answer, error], b *jobs.Batch[[]byte]) error {
	unanswered := map[string][]*jobs.Job[[]byte]{}
	for _, j := range b.Jobs {
		unanswered[j.Key] = append(unanswered[j.Key], j)
	}
	for a, err := range answers {
		if err != nil {
			return err
		}
		meant := slices.DeleteFunc(slices.Clone(unanswered[a.key]), func(j *jobs.Job[[]byte]) bool { return !a.isFor(j) })
		switch {
		case a.call != "":
			return errors.New("the command made a call, but a job of a batch can have no steps")
		case a.outcome == "":
			continue
		case a.result != nil:
			return errors.New("the command answered with a result, which a job of a batch cannot have")
		case len(meant) != 1:
			return fmt.Errorf(`the command answered for the key %.60q, which %d unanswered jobs of the batch have: give one's "key", and if need be its "kind"`, a.key, len(meant))
		}
		b.SetOutcome(meant[0], a.verdict(meant[0]))
		unanswered[a.key] = slices.DeleteFunc(unanswered[a.key], a.isFor)
	}
	return nil
}

// A jobLine names its fields as [view.Job] does.
type jobLine struct {
	view.Ref
	Group   string `json:"group,omitempty"`
	Attempt int    `json:"attempt"`
	Due     string `json:"due"`
	view.Bytes
	Headers map[string]string `json:"headers,omitzero"`
}

func lineOf(j *jobs.Job[[]byte]) jobLine {
	return jobLine{Ref: view.Ref(j.Ref), Group: j.Group, Attempt: j.Attempt, Due: dueText(j), Bytes: view.BytesOf(j.Args), Headers: headersOr(j, nil)}
}

// writeLine writes one line of JSON.
func writeLine[T any](w io.Writer, v T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
