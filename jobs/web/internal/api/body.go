package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/dueq-go/dueq/internal/hidden"
)

// plainBody limits a body that has no payload.
const plainBody = 64 << 10

func (c *call) maxPayload() int { return (*hidden.Open(c.client)).Limits.Payload }

// payloadBody limits the others. It fits the largest payload with every byte
// written as \u0000, and comes to 8 MiB by default.
func (c *call) payloadBody() int { return 6*c.maxPayload() + 2<<20 }

// read reads the body, a JSON object or nothing, into its fields.
//
// Content-Type is ignored, so that plain `curl -d` works. Insisting on it would
// only keep out other sites' forms, and package web has refused those.
func (c *call) read(limit int, into fields) error {
	tooLong := problemf(tooLarge, "the body is over the limit of %d bytes: send less at a time", limit)
	if c.r.ContentLength > int64(limit) {
		return tooLong
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, int64(limit)))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLong
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	switch {
	case err != nil:
		return problemf(invalid, "the body did not arrive whole: %v; send it again", err)
	case len(body) == 0:
		return nil
	case !utf8.Valid(body): // encoding/json would put U+FFFD in its place
		return problemf(invalid, "the body is not UTF-8: send it uncompressed, with bytes in payload_base64")
	case !json.Valid(body):
		return problemf(invalid, "the body is not one JSON object: %v", json.Unmarshal(body, new(json.RawMessage)))
	}
	return asInvalid(into.read(body))
}

func asInvalid(err error) error {
	if err == nil {
		return nil
	}
	code := invalid
	if p, ok := errors.AsType[*problemError](err); ok {
		code = p.Code
	}
	return problemf(code, "%v", err)
}

// A field reads one value of valid JSON.
type field func(json.RawMessage) error

// fields are those that an object may have. A null counts as left out.
type fields map[string]field

func (f fields) with(more fields) fields {
	maps.Copy(f, more)
	return f
}

func (f fields) read(object json.RawMessage) error {
	return eachMember(object, func(name string, value json.RawMessage) error {
		read, known := f[name]
		if !known {
			return fmt.Errorf("unknown field %.60q: %s", name, onlyThese(slices.Sorted(maps.Keys(f))))
		}
		if string(value) == "null" {
			return nil
		}
		if err := read(value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
}

// eachMember goes through an object. Decoding into a struct would take names in
// any case, and the last of two alike.
func eachMember(object json.RawMessage, visit func(name string, value json.RawMessage) error) error {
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

// list reads an array. It stops at the first item too many, however long the rest.
func list(most int, item field) field {
	return func(array json.RawMessage) error {
		d := json.NewDecoder(bytes.NewReader(array))
		if open, _ := d.Token(); open != json.Delim('[') {
			return errors.New("give an array")
		}
		for n := 1; d.More(); n++ {
			if n > most {
				return problemf(tooLarge, "there are over %d: send them in several calls", most)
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

// oneOf lets an object have at most one of these fields.
func oneOf(rivals fields) fields {
	var given string
	guarded := fields{}
	for name, read := range rivals {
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
