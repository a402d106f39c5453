package php

import (
	"fmt"
	"math"
	"strconv"
)

// appendJSON appends v to out as JSON. It checks the limits of size and depth again, since a
// reference can repeat a value at any depth.
func (v *value) appendJSON(out []byte, depth int) (_ []byte, err error) {
	switch v.shape {
	case literal:
		out = append(out, v.text...)
	case str:
		out = appendString(out, v.text)
	default:
		if out, err = v.appendEntries(out, depth); err != nil {
			return nil, err
		}
	}
	if len(out) > maxOutput {
		return nil, faultAt(v.offset, "as JSON the value passes the limit of %d bytes", maxOutput)
	}
	return out, nil
}

func (v *value) appendEntries(out []byte, depth int) (_ []byte, err error) {
	if depth == maxDepth {
		return nil, tooDeep(v)
	}
	brackets := "[]"
	if v.shape == object {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, e := range v.entries {
		if i > 0 {
			out = append(out, ',')
		}
		if v.shape == object {
			out = append(appendString(out, e.key), ':')
		}
		if len(out) > maxOutput {
			return out, nil // for the caller to refuse
		}
		if out, err = e.value.appendJSON(out, depth+1); err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}

func tooDeep(v *value) error {
	return faultAt(v.offset, "arrays and objects nest deeper than the limit of %d", maxDepth)
}

// appendString escapes no more than JSON requires, so that text can be searched for as it is.
func appendString(out []byte, s string) []byte {
	out = append(out, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c == '\n':
			out = append(out, `\n`...)
		case c == '\r':
			out = append(out, `\r`...)
		case c == '\t':
			out = append(out, `\t`...)
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}

// formatFloat gives the fewest digits that read back as f. As with json_encode,
// a whole number has no point: a time from floor() is an integer to its reader.
func formatFloat(f float64) string {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e17) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
