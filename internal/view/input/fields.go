// Package input reads the JSON that the HTTP API and an outbox's rows share. It is strict: unknown
// and repeated fields are refused, and so is a value that could not be read unchanged.
package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// A TooLargeError is input that is over a limit of size.
type TooLargeError struct{ text string }

func (e *TooLargeError) Error() string { return e.text }

func tooLarge(format string, args ...any) error { return &TooLargeError{fmt.Sprintf(format, args...)} }

// A Field reads one value of valid JSON.
type Field func(json.RawMessage) error

// Fields are the fields that an object may have, by name. A null counts as left out, except for a
// revision: a null revision comes from a failed read, and would turn off the check of the revision.
type Fields map[string]Field

// With adds more to f, and returns it.
func (f Fields) With(more Fields) Fields {
	maps.Copy(f, more)
	return f
}

// Clean strips a byte order mark and surrounding space from JSON. It returns an error unless the
// rest is one whole value.
func Clean(text []byte) (json.RawMessage, error) {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	switch {
	case !utf8.Valid(text): // encoding/json would put U+FFFD in its place
		return text, errors.New("not UTF-8: give it uncompressed, with bytes in payload_base64")
	case !json.Valid(text):
		return text, fmt.Errorf("not one JSON object: %w", json.Unmarshal(text, new(json.RawMessage)))
	}
	return text, nil
}

// Read reads a valid JSON value, which must be an object.
func (f Fields) Read(object json.RawMessage) error {
	return EachMember(object, func(name string, value json.RawMessage) error {
		read, known := f[name]
		if !known {
			return fmt.Errorf("unknown field %.60q: %s", name, OnlyThese(slices.Sorted(maps.Keys(f))))
		}
		if string(value) == "null" && name == "revision" {
			return errors.New("revision is null: give the one that was read with the job, or leave it out to change whichever job has the key")
		} else if string(value) == "null" {
			return nil
		}
		if err := read(value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
}

// EachMember calls visit for each member of an object, and refuses a repeated name. Decoding into a
// struct would instead ignore the case of names, and keep the last of two equal names.
func EachMember(object json.RawMessage, visit func(name string, value json.RawMessage) error) error {
	d := json.NewDecoder(bytes.NewReader(object))
	if open, _ := d.Token(); open != json.Delim('{') {
		return errors.New("give a JSON object")
	}
	seen := map[string]bool{}
	for d.More() {
		token, err := d.Token()
		var value json.RawMessage
		if err = errors.Join(err, d.Decode(&value)); err != nil {
			return err
		}
		name, _ := token.(string)
		if seen[name] {
			return fmt.Errorf("%.60q is given twice: give it once", name)
		}
		seen[name] = true
		if err := visit(name, value); err != nil {
			return err
		}
	}
	return nil
}

// List reads an array of up to most items. It refuses a longer array without reading all of it.
func List(most int, item Field) Field {
	return func(array json.RawMessage) error {
		d := json.NewDecoder(bytes.NewReader(array))
		if open, _ := d.Token(); open != json.Delim('[') {
			return errors.New("give an array")
		}
		for n := 1; d.More(); n++ {
			if n > most {
				return tooLarge("there are over %d: send them in several calls", most)
			}
			var value json.RawMessage
			err := d.Decode(&value)
			if err == nil {
				err = item(value)
			}
			if err != nil {
				return fmt.Errorf("number %d: %w", n, err)
			}
		}
		return nil
	}
}

// Given returns a field that sets *given, and then reads its value with read.
func Given(given *bool, read Field) Field {
	return func(value json.RawMessage) error {
		*given = true
		return read(value)
	}
}

// Optional reads a value into a new variable, so *p stays nil if the field is left out.
func Optional[T any](p **T, fieldOf func(*T) Field) Field {
	return func(value json.RawMessage) error {
		*p = new(T)
		return fieldOf(*p)(value)
	}
}

// OneOf lets an object have at most one of these fields.
func OneOf(alternatives Fields) Fields {
	var given string
	guarded := Fields{}
	for name, read := range alternatives {
		guarded[name] = func(value json.RawMessage) error {
			if given != "" {
				return fmt.Errorf("give it or %s, not both", given)
			}
			given = name
			return read(value)
		}
	}
	return guarded
}

// OnlyThese returns the end of an error message, which says what names may be given.
func OnlyThese(names []string) string {
	if len(names) == 0 {
		return "this route takes none"
	}
	return "use " + strings.Join(names, ", ")
}

// MaxBytes returns the size limit for JSON that holds a payload of up to maxPayload bytes. The
// limit fits a payload with every byte written as \u0000, and comes to 8 MiB by default.
func MaxBytes(maxPayload int) int { return 6*maxPayload + 2<<20 }
