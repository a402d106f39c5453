package handlers

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strconv"

	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// ExecBatch is [Exec] for batches. The command's stdin is JSON Lines, an object
// for each job, and its exit code is the outcome of them all:
//
//	{"queue":"orders","kind":"order.close","key":"O1","attempt":1,"due":"2027-05-02T20:55:20.000Z","payload":"O1"}
//
// The payload is a string even when it is JSON. One that is not UTF-8 is in
// "payload_base64" instead. A job of a group has "group" too. DUEQ_JOB_QUEUE and DUEQ_JOB_COUNT, the number of
// lines, are in the environment.
func ExecBatch(command string, stdout, stderr io.Writer) jobs.BatchHandler {
	return func(ctx context.Context, b *jobs.Batch[[]byte]) error {
		var lines bytes.Buffer
		encoder := json.NewEncoder(&lines)
		encoder.SetEscapeHTML(false)
		for _, j := range b.Jobs {
			if err := encoder.Encode(lineOf(j)); err != nil {
				return err
			}
		}
		env := []string{"DUEQ_JOB_QUEUE=" + b.Jobs[0].Queue, "DUEQ_JOB_COUNT=" + strconv.Itoa(len(b.Jobs))}
		return outcomeOf(ctx, shellRun{command: command, env: env, stdin: &lines, stdout: stdout, stderr: stderr})
	}
}

// A batchLine names its fields as [view.Job] does.
type batchLine struct {
	view.Ref
	Group   string `json:"group,omitempty"`
	Attempt int    `json:"attempt"`
	Due     string `json:"due"`
	view.Bytes
}

func lineOf(j *jobs.Job[[]byte]) batchLine {
	return batchLine{Ref: view.Ref(j.Ref), Group: j.Group, Attempt: j.Attempt, Due: dueText(j), Bytes: view.BytesOf(j.Args)}
}
