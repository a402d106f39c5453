package store

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// ErrInvalid marks input that is refused before anything is sent.
var ErrInvalid = errors.New("invalid input")

// Bounds that the format sets.
const (
	MaxAttempts    = 1<<16 - 1
	MaxIDPart      = 8 << 10 // the most that Limits.Key and Limits.Name can be
	maxHeaderBytes = 8 << 10
)

var lastDue = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Limits are sizes in bytes.
type Limits struct{ Payload, Key, Name int }

// Invalid returns an error that is ErrInvalid and has only the given text.
func Invalid(format string, args ...any) error {
	return rewordedError{fmt.Sprintf(format, args...), ErrInvalid}
}

// CheckQueue checks a queue's name.
func (l Limits) CheckQueue(name string) error { return l.checkKeyPart("queue name", name) }

func (l Limits) checkNamespace(name string) error { return l.checkKeyPart("namespace", name) }

func (l Limits) checkKeyPart(what, name string) error {
	if err := l.CheckName(what, name); err != nil {
		return err
	}
	if strings.ContainsAny(name, "{}") {
		return Invalid("the %s %q holds a brace, which Redis Cluster reads as a hash tag: choose a name without { and }", what, name)
	}
	return nil
}

// CheckName checks the name of a kind, or of whatever else is called what.
func (l Limits) CheckName(what, name string) error {
	switch {
	case name == "":
		return Invalid("the %s is empty: give one", what)
	case len(name) > l.Name:
		return Invalid("the %s has %d bytes, over the limit of %d: shorten it", what, len(name), l.Name)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return Invalid("the %s %q holds a control character or is not UTF-8: use printable text", what, name)
	}
	return nil
}

// CheckKey checks a job's key.
func (l Limits) CheckKey(key string) error {
	switch {
	case key == "":
		return Invalid("the key is empty: give the job's own, such as an order number")
	case len(key) > l.Key:
		return Invalid("the key has %d bytes, over the limit of %d: shorten or hash it", len(key), l.Key)
	case !utf8.ValidString(key) || strings.Contains(key, "\x00"):
		return Invalid("the key %q holds a NUL or is not UTF-8: encode it, for instance as hex", key)
	}
	return nil
}

// CheckPayload checks a payload's size.
func (l Limits) CheckPayload(payload []byte) error {
	if len(payload) > l.Payload {
		return Invalid("the payload has %d bytes, over the limit of %d: keep the data elsewhere and pass its id", len(payload), l.Payload)
	}
	return nil
}

// CheckJob checks a job, apart from its identity.
func (l Limits) CheckJob(j *Job) error {
	return cmp.Or(j.When.Check(), j.checkDeadline(), l.checkRecord(&j.Record))
}

func (j *Job) checkDeadline() error {
	switch {
	case j.StartWithin != 0 && !j.StartBy.IsZero():
		return Invalid("the deadline is given both as a time and as a delay: give one")
	case j.StartWithin != 0 && j.StartWithin < time.Millisecond:
		return Invalid("the job is to start within %s: give a millisecond or more", j.StartWithin)
	case !j.StartBy.IsZero() && j.StartBy.Before(j.When.At) && !j.Restored:
		return Invalid("the deadline, %s, is before the job is due, so it could never run: give a later one", j.StartBy.Format(time.RFC3339))
	}
	return When{At: j.StartBy}.Check()
}

func (l Limits) checkRecord(r *Record) error {
	if r.MaxAttempts < 0 || r.MaxAttempts > MaxAttempts || r.Attempts < 0 || r.Attempts > MaxAttempts {
		return Invalid("the number of attempts is out of range: give 1 to %d", MaxAttempts)
	}
	size := 0
	for name, value := range r.Headers {
		if size += len(name) + len(value); name == "" || !utf8.ValidString(name) || !utf8.ValidString(value) {
			return Invalid("the header %q has no name or is not UTF-8: use text", name)
		}
	}
	if size > maxHeaderBytes {
		return Invalid("the headers have %d bytes, over the limit of %d: move the data to the payload", size, maxHeaderBytes)
	}
	return l.CheckPayload(r.Payload)
}
