package jobs

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/dueq-go/dueq/internal/record"
)

// A Codec transforms payloads on their way to Redis and back, for example to encrypt or compress
// them. See [Config.Codec]. Keys, headers and errors do not pass through it.
//
// Its methods are called concurrently, sometimes with empty input, and must not change the bytes
// that they are given.
type Codec interface {
	// Encode returns the bytes to store. An error fails the call that is scheduling the job or, for
	// [Job.Again], fails the attempt.
	Encode(plain []byte) ([]byte, error)
	// Decode reverses Encode. An error puts the job off, as when its arguments do not decode (see
	// [Kind.Handle]).
	//
	// dueq does not record which payloads were encoded, so Decode also receives payloads that were
	// stored without a codec: before you set one, or by the dueq command. To run such jobs, have
	// Encode add a prefix, and have Decode return a payload without the prefix unchanged.
	Decode(stored []byte) ([]byte, error)
}

// checkArgs refuses a struct that JSON would silently store as {}.
func checkArgs(t reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.NumField() == 0 ||
		reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) ||
		reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return nil
	}
	for field := range t.Fields() {
		if field.IsExported() || field.Anonymous {
			return nil
		}
	}
	return record.Invalid("%s has no exported field, so its jobs would have no arguments: begin the fields' names with a capital", t)
}

func encode[T any](args T) ([]byte, error) {
	if raw, ok := any(&args).(*[]byte); ok {
		return *raw, nil
	}
	payload, err := json.Marshal(&args)
	if err != nil {
		return nil, record.Invalid("the arguments cannot be written as JSON: %v", err)
	}
	return payload, nil
}

// decode unmarshals payload into args. It accepts an empty payload as the zero T, so that a job
// needs no payload.
func decode[T any](payload []byte, args *T) error {
	if raw, ok := any(args).(*[]byte); ok {
		*raw = payload
		return nil
	}
	if len(payload) == 0 {
		return nil
	}
	if err := json.Unmarshal(payload, args); err != nil && !isEmptyPHPMap[T](payload) {
		return fmt.Errorf("the payload does not decode as %T: %w", *args, err)
	}
	if name, fits := anyMemberFits(payload, args); !fits {
		return fmt.Errorf("the payload does not decode as %T: no member fits a field, not even %.60q: check the names and json tags", *args, name)
	}
	return nil
}

// isEmptyPHPMap reports whether a payload is [], which is how PHP writes an empty map, and T
// decodes from an object.
func isEmptyPHPMap[T any](payload []byte) bool {
	return string(payload) == "[]" && json.Unmarshal([]byte("{}"), new(T)) == nil
}

// anyMemberFits reports false, with a member's name, if T is a struct and the payload is an object
// in which no member matches a field of T. Without this check, the handler would run with empty
// arguments.
func anyMemberFits[T any](payload []byte, decoded *T) (name string, fits bool) {
	v := reflect.ValueOf(decoded).Elem()
	for v.Kind() == reflect.Pointer && !v.IsNil() {
		v = v.Elem()
	}
	var members map[string]json.RawMessage
	if v.Kind() != reflect.Struct || v.NumField() == 0 || !v.IsZero() || json.Unmarshal(payload, &members) != nil {
		return "", true
	}
	for _, name = range slices.Sorted(maps.Keys(members)) {
		alone, _ := json.Marshal(map[string]json.RawMessage{name: members[name]}) // cannot fail: the member is valid JSON
		d := json.NewDecoder(bytes.NewReader(alone))
		d.DisallowUnknownFields()
		if d.Decode(new(T)) == nil {
			return "", true
		}
	}
	return name, len(members) == 0
}
