package php

import (
	"bytes"
	"strconv"
)

// maxNumber is the most bytes in a number. It is large because PHP writes floats in full if
// serialize_precision says so.
const maxNumber = 128

// A scanner reads tokens. It keeps its first error, and then returns zero values.
type scanner struct {
	in  []byte
	at  int
	err error
}

func (s *scanner) fail(offset int, format string, args ...any) {
	if s.err == nil {
		s.err = faultAt(offset, format, args...)
	}
}

func (s *scanner) take(n int) []byte {
	if n > len(s.in)-s.at {
		s.fail(len(s.in), "the value is cut short")
	}
	if s.err != nil {
		return nil
	}
	s.at += n
	return s.in[s.at-n : s.at : s.at]
}

func (s *scanner) expect(text string) {
	start := s.at
	if got := s.take(len(text)); string(got) != text {
		s.fail(start, "want %#q, found %q", text, got)
	}
}

func (s *scanner) end() {
	if s.at < len(s.in) {
		s.fail(s.at, "more follows the end of the value")
	}
}

// number returns the text before stop, and consumes both the text and stop.
func (s *scanner) number(stop byte) string {
	rest := s.in[s.at:]
	n := bytes.IndexByte(rest[:min(len(rest), maxNumber)], stop)
	if n < 0 {
		if len(rest) >= maxNumber {
			s.fail(s.at, "want a number and %q", stop)
		}
		n = len(rest)
	}
	text := s.take(n)
	s.take(1)
	return string(text)
}

func (s *scanner) integer() int64 {
	start := s.at
	text := s.number(';')
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		s.fail(start, "%q is not a 64-bit integer", text)
	}
	return n
}

// length reads a count of bytes or of entries, which the input must have room for.
func (s *scanner) length() int {
	start := s.at
	text := s.number(':')
	n, err := strconv.ParseUint(text, 10, 64)
	switch left := len(s.in) - s.at; {
	case err != nil:
		s.fail(start, "%q is not a length", text)
	case n > uint64(left):
		s.fail(start, "the length is %d, but only %d bytes follow", n, left)
	default:
		return int(n)
	}
	return 0
}

// quoted reads 3:"abc". Nothing in it is escaped: the length alone says where it ends.
func (s *scanner) quoted() []byte {
	n := s.length()
	s.expect(`"`)
	text := s.take(n)
	s.expect(`"`)
	return text
}
