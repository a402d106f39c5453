// Package php reads what PHP's serialize() writes, as JSON. It runs no code and
// trusts no length: the bytes come from a Redis that others write to.
//
//	PHP                              JSON
//	null, bool, int, string          the same; a string must be UTF-8
//	float                            a number, or "INF", "-INF" or "NAN"
//	array with the keys 0, 1, 2 …    a list; so is an empty array
//	any other array                  an object, in the same order
//	object                           an object of all its properties, without its class
//	enum case                        "Suit::Hearts"
//	object that is Serializable      the string that its serialize() returned
//	reference                        a copy of its target; a cycle is an error
package php

import (
	"fmt"
	"regexp"
)

const (
	maxInput = 4 << 20
	// References can double the output with every few bytes of input.
	maxOutput = 8 << 20
	maxDepth  = 128
)

// ToJSON converts one serialized value. An error gives the offset of the fault.
func ToJSON(serialized []byte) ([]byte, error) {
	if len(serialized) > maxInput {
		return nil, faultAt(maxInput, "the value has %d bytes, and the limit is %d", len(serialized), maxInput)
	}
	p := parser{scanner: scanner{in: serialized}}
	root := p.value(0)
	p.end()
	if p.err != nil {
		return nil, p.err
	}
	return root.appendJSON(make([]byte, 0, len(serialized)), 0)
}

var opening = regexp.MustCompile(`^(N;|b:[01];|i:-?\d+;|d:(-?INF|NAN|-?\d[\d.E+-]*);|a:\d+:\{|[sOEC]:\d+:")`)

// Detect reports whether b starts like a serialized value. The rest may be damaged.
func Detect(b []byte) bool { return opening.Match(b) }

// Unwrap returns the string's bytes if b is a serialized string. phpredis's SERIALIZER_PHP writes
// such a string for a value that was encoded already. The result is part of b, and need not be
// UTF-8.
func Unwrap(b []byte) (inner []byte, ok bool) {
	s := scanner{in: b}
	s.expect("s:")
	inner = s.quoted()
	s.expect(";")
	s.end()
	if s.err != nil {
		return nil, false
	}
	return inner, true
}

func faultAt(offset int, format string, args ...any) error {
	return fmt.Errorf("PHP serialize format, offset %d: %s", offset, fmt.Sprintf(format, args...))
}
