package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var (
	stepScript         = load[stepArgs, stepReply]("step")
	takeGatheredScript = load[takeGatheredArgs, stepReply]("take_gathered")
	stepsScript        = load[stepsArgs, stepsReply]("steps")
)

type stepArgs struct {
	Ticket      record.Ticket
	Pool        string
	Type, Field string
	When        string // when the sleep or wait ends
	Value       []byte
}

type stepReply struct {
	Refusal string
	Value   []byte // as it is stored, but without the bytes of a value or checkpoint
}

type takeGatheredArgs struct {
	Ticket record.Ticket
	Pool   string
}

type stepsArgs struct{ Ticket record.Ticket }

type stepsReply struct {
	Live   bool
	Fields [][]byte // and their values
}

// Why a script stores no step or row.
const (
	refusedLost     = "lost"
	refusedTooMany  = "too many"
	refusedTooLarge = "too large"
	// These are for a row of an outbox.
	refusedNoRoom      = "no room"
	refusedNotGathered = "not gathered"
	refusedTags        = "tags"
	refusedUnordered   = "unordered"
)

// ErrRunOver is the error of a run whose job is no longer its own.
var ErrRunOver = errors.New("the job was cancelled, replaced or given to another worker, so this run can save nothing")

var refusals = map[string]error{
	refusedLost: ErrRunOver, refusedTooMany: record.ErrTooManySteps, refusedTooLarge: record.ErrStepsTooLarge,
	refusedTags: record.ErrTagsRefused, refusedUnordered: errUnordered,
	refusedNoRoom: record.ErrNoRoomToGather, refusedNotGathered: record.ErrNotGathered,
}

// SaveStep stores a step of a run, and returns it as it is stored. A sleep or
// wait keeps the end that it was first saved with. For a wait, SaveStep returns how it has ended, if
// a signal has come or its time has passed.
func (q *Queue) SaveStep(ctx context.Context, run *Delivery, s record.Step, end When) (record.Step, error) {
	if len(s.Value) > record.MaxStepBytes {
		return record.Step{}, record.ErrStepsTooLarge
	}
	reply, err := change(ctx, q, stepScript, &stepArgs{Ticket: run.Ticket, Pool: run.pool, Type: string(s.Type), Field: s.Field(), When: end.String(), Value: s.Value})
	if err = cmp.Or(err, refusals[reply.Refusal]); err != nil {
		return record.Step{}, err
	}
	if s.Type == record.StepValue || s.Type == record.StepCheckpoint {
		reply.Value = append(reply.Value, s.Value...)
	}
	return record.DecodeStep(s.Field(), reply.Value)
}

// TakeGathered returns the packed calls for a run. Every run of a job gets the
// calls that its first run got.
func (q *Queue) TakeGathered(ctx context.Context, run *Delivery) ([]byte, error) {
	reply, err := repeatChange(ctx, q, func(c *conn.Conn) (stepReply, error) {
		c.AllowBytes(record.MaxStepBytes)
		return confirm(c, q, takeGatheredScript, &takeGatheredArgs{Ticket: run.Ticket, Pool: run.pool})
	})
	if err = cmp.Or(err, refusals[reply.Refusal]); err != nil {
		return nil, err
	} else if len(reply.Value) == 0 {
		return record.PackCalls(), nil
	}
	batch, err := record.DecodeStep(string(record.StepBatch), reply.Value)
	return batch.Value, err
}

// Steps returns the steps of the job that has ticket, the oldest first, or ErrRunOver if no job has
// that ticket.
func (q *Queue) Steps(ctx context.Context, ticket record.Ticket) (steps []record.Step, err error) {
	reply, err := resultOf(ctx, q.store.conn.Do, q.void, func(c *conn.Conn) (stepsReply, error) {
		c.AllowBytes(record.MaxStepBytes)
		return stepsScript.Run(c, q.void, &stepsArgs{Ticket: ticket})
	})
	if err == nil && !reply.Live {
		err = ErrRunOver
	}
	for pair := range slices.Chunk(reply.Fields, 2) {
		step, bad := record.DecodeStep(string(pair[0]), pair[1])
		steps, err = append(steps, step), cmp.Or(err, bad)
	}
	slices.SortFunc(steps, func(a, b record.Step) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Field(), b.Field())) })
	return steps, err
}

// A Progress is how far a run has come. An exchange stores it.
type Progress struct {
	Ticket record.Ticket
	Value  string // see record.StepProgress
}

// FitProgress returns for how many of n runs one exchange can store the progress.
func FitProgress(n int, job func(i int) *Delivery) (fit int) {
	for size := 0; fit < min(n, MaxClaim) && size < maxBatchBytes; fit++ {
		size += job(fit).Size()
	}
	return fit
}

var signalScript = load[signalArgs, signalReply]("signal")

type signalArgs struct {
	Call     callID
	Stamp    string // a new stamp, from record.NewStamp
	ID, Name string
	Located  bool // the job has been looked for under its kind's other names
	Payload  []byte
}

type signalReply struct{ Status string }

// A SignalStatus is what became of a signal.
type SignalStatus string

// SignalStatuses.
const (
	SignalKept      SignalStatus = "kept"
	SignalNoJob     SignalStatus = "no_job"
	SignalDuplicate SignalStatus = "duplicate"
	SignalTooLate   SignalStatus = "too_late"
)

// CheckSignal checks a signal's name and the size of its payload.
func CheckSignal(l record.Limits, name string, payload []byte) error {
	if len(payload) > record.MaxStepBytes {
		return record.ErrStepsTooLarge
	}
	return l.CheckName("signal name", name)
}

// Signal gives a job a signal, which must be valid.
func (q *Queue) Signal(ctx context.Context, id record.ID, name string, payload []byte) (SignalStatus, error) {
	send := func(at *Queue, id record.ID, located bool) (signalReply, error) {
		return change(ctx, at, signalScript, &signalArgs{Call: q.newCall(ctx), Stamp: record.NewStamp(), ID: id.Field(), Name: name, Located: located, Payload: payload})
	}
	reply, err := send(q, id, false)
	if err == nil && reply.Status == string(leftRenamed) {
		reply.Status = string(SignalNoJob)
		err = q.changeRenamed(ctx, Target{ID: id}, func(at *Queue, target Target) (found bool, err error) {
			reply, err = send(at, target.ID, true)
			return reply.Status != string(SignalNoJob), err
		})
	}
	if err = cmp.Or(err, refusals[reply.Status]); err != nil {
		return "", err
	}
	return SignalStatus(reply.Status), nil
}
