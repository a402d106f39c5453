package store

import (
	"cmp"
	"context"

	"github.com/dueq-go/dueq/internal/record"
)

var signalScript = load[signalArgs, signalReply]("signal")

type signalArgs struct {
	Touch    bool   // see replicas.go
	Stamp    string // a fresh one
	ID, Name string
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
	args, repeated := signalArgs{Touch: q.store.touch(), Stamp: record.NewStamp(), ID: id.Field(), Name: name, Payload: payload}, false
	reply, err := change(ctx, q, signalScript, &args, func() { repeated = true })
	if err = cmp.Or(err, refusals[reply.Status]); err != nil {
		return "", err
	}
	if repeated && reply.Status == string(SignalDuplicate) { // of its own first try, most likely
		return SignalKept, nil
	}
	return SignalStatus(reply.Status), nil
}
