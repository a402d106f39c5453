package relay

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

// change returns what a row asks for or, if it cannot be read, a dead job with its bytes. Only the codec can fail it.
func (f *forwarder) change(row *outboxRow) (store.Row, error) {
	// The time tells rows apart that have one id, as after a TRUNCATE.
	mark := fmt.Sprintf("%d@%d", row.id, row.created.UnixMicro())
	c, encoded, unreadable := f.readRow(row)
	var err error
	if unreadable == nil && !encoded && (c.Op == store.OpSchedule || c.Op == store.OpSignal) {
		c.Job.Payload, err = f.store.Codec.Encode(c.Job.Payload)
	}
	switch {
	case err != nil:
		return store.Row{}, err
	case unreadable != nil:
	case c.Op == store.OpSchedule:
		unreadable = c.Job.Check(f.store.Limits)
	case c.Op == store.OpSignal:
		unreadable = store.CheckSignal(f.store.Limits, c.Signal, c.Job.Payload)
	}

	r := store.Row{Mark: mark, Change: c}
	switch {
	case unreadable != nil:
		r.Change = store.Change{Op: store.OpSchedule, Queue: f.queueOfUnreadable(row.job)}
		r.Job, err = f.deadJob(row, mark, unreadable)
	case c.Op == store.OpSignal:
		r.Otherwise, err = f.deadJob(row, mark, fmt.Errorf("its job is at the limit of %d steps and signals, or of %d bytes", record.MaxSteps, record.MaxStepBytes))
	default:
		countFrom(row.created.Add(f.ahead), &r.Job)
	}
	return r, err
}

// deadJob has a key of its own, so that it takes no job's place.
func (f *forwarder) deadJob(row *outboxRow, mark string, why error) (dead store.Job, err error) {
	dead = store.Job{ID: record.ID{Kind: unreadableKind, Key: "outbox-" + mark}, Dead: true}
	dead.Cause, dead.Error = record.Unreadable, fmt.Sprintf("row %d of the outbox %s, with the op %.40q: %v", row.id, f.name, row.op, why)
	dead.Payload, err = f.store.Codec.Encode(row.job)
	return dead, err
}

// queueOfUnreadable returns the queue that a row names, if that much can be read.
func (f *forwarder) queueOfUnreadable(job []byte) string {
	var named struct{ Queue string }
	if json.Unmarshal(job, &named) != nil || f.store.Limits.CheckQueue(named.Queue) != nil {
		return jobs.DefaultQueue
	}
	return named.Queue
}

// readRow also reports whether the payload has passed a codec.
func (f *forwarder) readRow(row *outboxRow) (c store.Change, encoded bool, err error) {
	text, limits := bytes.TrimSpace(bytes.TrimPrefix(row.job, []byte("\uFEFF"))), f.store.Limits
	switch {
	case row.tooLarge:
		return c, false, fmt.Errorf("its job has %d bytes, over the limit of %d, and is only in the row, which now has the op %s",
			row.size, input.MaxBytes(limits.Payload), refusedOp)
	case !utf8.Valid(text):
		return c, false, errors.New("its job is not UTF-8: give bytes in payload_base64")
	case !json.Valid(text):
		return c, false, fmt.Errorf("its job is not one JSON object: %w", json.Unmarshal(text, new(json.RawMessage)))
	}

	r := jobs.Request{Ref: jobs.Ref{Queue: jobs.DefaultQueue}}
	ref := input.Fields{"queue": input.Text(&r.Queue), "kind": input.Text(&r.Kind), "key": input.Key(&r.Key)}
	c.Op = store.Op(strings.ToLower(strings.TrimSpace(row.op)))
	switch c.Op {
	case store.OpSchedule:
		err = input.Request(&r, limits.Payload, func(fields input.Fields) error {
			return fields.With(ref).With(input.Fields{"encoded": input.Bool(&encoded)}).Read(text)
		})
		if r.Key == "" && r.Debounce == nil && r.UniqueFor == 0 {
			r.Key = record.NewKey()
		}
	case store.OpCancel:
		err = ref.With(input.Fields{"interrupt": input.Bool(&c.Interrupt)}).Read(text)
	case store.OpReschedule:
		var to input.NewTime
		err = ref.With(to.Fields()).Read(text)
		if err == nil && !to.Given {
			err = errors.New(`the new time is missing: give "in" or "at"`)
		}
		r.In, r.At, c.Force = to.In, to.At, to.Force
	case store.OpSignal:
		err = ref.With(input.SignalFields(&c.Signal, &r.Payload)).With(input.Fields{"encoded": input.Bool(&encoded)}).Read(text)
	default:
		err = errors.New("there is no such op: give schedule, cancel, reschedule or signal")
	}
	c.Queue, c.Job = r.Queue, jobOf(&r)
	return c, encoded, cmp.Or(err, limits.CheckQueue(r.Queue), limits.CheckName("kind", r.Kind), limits.CheckKey(r.Key), c.Job.When.Check())
}

func jobOf(r *jobs.Request) store.Job {
	j := store.Job{
		ID: record.ID{Kind: r.Kind, Key: r.Key}, When: store.When{At: r.At, In: r.In}, Replace: r.Replace, StartWithin: r.StartWithin,
		Record: record.Record{Payload: r.Payload, MaxAttempts: r.MaxAttempts, Headers: r.Headers, Urgent: r.Urgent, StartBy: r.StartBy},
	}
	j.Group, j.Ordered, j.Debounce, j.UniqueFor = r.Group, r.Ordered, (*record.Debounce)(r.Debounce), r.UniqueFor
	j.Tags, j.After, j.AfterTimeout = r.Tags, r.After, r.AfterTimeout
	return j
}

// countFrom makes a job's delay and deadline count from when its row was written, on Redis's clock.
func countFrom(written time.Time, j *store.Job) {
	switch {
	case j.When.In > 0:
		j.When = store.When{At: written.Add(j.When.In)}
	case j.When.At.IsZero() && j.StartWithin > 0:
		j.When = store.When{At: written.Truncate(time.Millisecond)} // rounded up, it could wait for the mover
	}
}
