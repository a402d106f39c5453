package view

import (
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

// A Request is the shape of [jobs.Request], as the HTTP API, an outbox and an import take it.
type Request struct {
	Ref
	At time.Time `json:"at,omitzero"`
	In string    `json:"in,omitempty"`
	Bytes
	Replace bool `json:"replace,omitempty"`
	Settings
}

// RequestOf returns the shape of r.
func RequestOf(r jobs.Request) Request {
	return Request{
		Ref: Ref(r.Ref), At: storedTime(r.At), In: DurationText(max(r.In, 0)),
		Bytes: BytesOf(r.Payload), Replace: r.Replace, Settings: SettingsOf(r.Settings),
	}
}

// ReadRequest fills in r, except for its queue. It passes a request's fields to read, which must
// read the input into them.
func ReadRequest(r *jobs.Request, maxPayload int, read func(input.Fields) error) error {
	return readSettings(&r.Settings, func(settings input.Fields) error {
		return read(settings.
			With(input.Fields{"kind": input.Text(&r.Kind), "key": input.Key(&r.Key), "replace": input.Bool(&r.Replace)}).
			With(input.OneOf(input.Fields{"in": input.Duration(&r.In), "at": input.Instant(&r.At)})).
			With(input.Payload(&r.Payload, maxPayload)))
	})
}

// A NewTime is the body of a reschedule.
type NewTime struct {
	In    time.Duration
	At    time.Time
	Force bool
	// Given is false if the body has neither "in" nor "at".
	Given bool
}

// Fields returns the fields that fill in t.
func (t *NewTime) Fields() input.Fields {
	when := input.OneOf(input.Fields{
		"in": input.Given(&t.Given, input.Duration(&t.In)),
		"at": input.Given(&t.Given, input.Instant(&t.At)),
	})
	return when.With(input.Fields{"force": input.Bool(&t.Force)})
}

// SignalFields are the fields of a signal.
func SignalFields(name *string, value *[]byte) input.Fields {
	return input.Fields{"name": input.Text(name)}.With(input.Payload(value, record.MaxStepBytes))
}
