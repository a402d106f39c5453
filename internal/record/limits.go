package record

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// ErrInvalid is the error for input that is refused before anything is sent.
var ErrInvalid = errors.New("invalid input")

// Bounds that the format sets.
const (
	MaxAttempts    = 1<<16 - 1
	MaxCrashes     = 7
	MaxIDPart      = 8 << 10 // the most that Limits.Key and Limits.Name can be
	MaxHeaderBytes = 8 << 10
)

// The default Limits.
const (
	DefaultMaxPayload = 1 << 20
	DefaultMaxKey     = 512
	DefaultMaxName    = 200
)

// LastDue is the latest time that a job can have.
var LastDue = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Limits are sizes in bytes.
type Limits struct{ Payload, Key, Name int }

// Invalid returns an error that is ErrInvalid and has only the given text.
func Invalid(format string, args ...any) error {
	return invalidError(fmt.Sprintf(format, args...))
}

type invalidError string

func (e invalidError) Error() string { return string(e) }
func (invalidError) Unwrap() error   { return ErrInvalid }

// CheckNamespace checks a namespace.
func (l Limits) CheckNamespace(name string) error {
	if err := l.CheckName("namespace", name); err != nil {
		return err
	}
	if strings.ContainsAny(name, "{}") {
		return Invalid("the namespace %q holds a brace, which Redis Cluster reads as a hash tag: choose a name without { and }", name)
	}
	return nil
}

// CheckName checks a name, such as a kind. The argument what says in errors which sort of name it
// is.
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
	return l.checkKey("key", "the job's own, such as an order number", key)
}

// CheckGroup checks a group's name, which has the limits of a key.
func (l Limits) CheckGroup(name string) error {
	return l.checkKey("group", "one, such as a customer's id", name)
}

func (l Limits) checkKey(what, example, key string) error {
	switch {
	case key == "":
		return Invalid("the %s is empty: give %s", what, example)
	case len(key) > l.Key:
		return Invalid("the %s has %d bytes, over the limit of %d: shorten or hash it", what, len(key), l.Key)
	case !utf8.ValidString(key) || strings.Contains(key, "\x00"):
		return Invalid("the %s %q holds a NUL or is not UTF-8: encode it, for instance as hex", what, key)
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

// CheckNames checks the names of a kind that was renamed or moved.
func (l Limits) CheckNames(names []Name) error {
	for i, name := range names {
		if err := cmp.Or(l.CheckQueue(name.Queue), l.CheckName("kind", name.Kind)); err != nil {
			return fmt.Errorf("one of the kind's names: %w", err)
		}
		if slices.Contains(names[:i], name) {
			return Invalid("the kind has the name %s twice: give Formerly only the names that it no longer has, each once", name)
		}
	}
	return nil
}
