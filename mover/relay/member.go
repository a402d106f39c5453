package relay

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/dueq-go/dueq/mover/relay/internal/php"
)

// A Format is how the members of a sorted set are encoded.
type Format string

// The formats. With all but FormatText, a member that phpredis's serializer has
// wrapped in one more string is unwrapped.
const (
	FormatAuto Format = "auto" // detected for each member
	FormatPHP  Format = "php"  // PHP's serialize
	FormatJSON Format = "json"
	FormatText Format = "text" // any bytes, passed on unread
)

// maxWrappings allows for a producer's own encoding of a string, and its client's on top.
const maxWrappings = 2

// A content is a decoded member.
type content struct {
	format Format
	bare   []byte // the member without its wrappings
	data   []byte // bare, converted to JSON if it was in PHP's format
	fields map[string]json.RawMessage
}

// decode reads a member. Its error is the reason that a dead job carries.
func decode(member []byte, format Format) (content, error) {
	c := content{format: format, bare: member, data: member}
	switch {
	case format == FormatText:
		return c, nil
	case format == FormatJSON && !json.Valid(member):
		return c, errors.New("the member is not JSON: fix the producer, or let the relay detect the format")
	case format == FormatPHP && !php.Detect(member):
		return c, errors.New("the member is not in PHP's serialize format: fix the producer, or let the relay detect the format")
	}
	c.bare = unwrap(member)
	c.format, c.data = detect(c.bare), c.bare
	if err := checkMistakes(c.bare); err != nil {
		return c, err
	}
	var err error
	if c.format == FormatPHP {
		if c.data, err = php.ToJSON(c.bare); err != nil {
			return c, fmt.Errorf("the member cannot be read as PHP's serialize format: %w", err)
		}
		if c.data[0] != '{' && c.data[0] != '[' {
			c.bare = c.data // such as an order number: its key is 1042, and not i:1042;
		}
	}
	if c.format != FormatText && opens(c.data, "{") {
		if err = json.Unmarshal(c.data, &c.fields); err != nil {
			return c, fmt.Errorf("the member cannot be read as JSON: %w", err)
		}
	}
	return c, nil
}

func unwrap(member []byte) []byte {
	for range maxWrappings {
		var text string
		if inner, ok := php.Unwrap(member); ok {
			member = inner
		} else if opens(member, `"`) && utf8.Valid(member) && json.Unmarshal(member, &text) == nil {
			member = []byte(text)
		} else {
			break
		}
	}
	return member
}

// detect guesses a member's format. It takes a broken JSON object for JSON, so that its job goes to
// dead, but leaves "[urgent] call back" and "{name} has paid" as text.
func detect(b []byte) Format {
	switch {
	case php.Detect(b):
		return FormatPHP
	case opens(b, "{") && opens(b[bytes.IndexByte(b, '{')+1:], `"`), (opens(b, "{") || opens(b, "[")) && json.Valid(b):
		return FormatJSON
	default:
		return FormatText
	}
}

// opens reports whether b begins with prefix, after any white space.
func opens(b []byte, prefix string) bool {
	return bytes.HasPrefix(bytes.TrimLeft(b, " \t\r\n"), []byte(prefix))
}

// checkMistakes returns an error for the values that PHP stores when a producer's encoding goes wrong.
func checkMistakes(b []byte) error {
	switch {
	case len(b) == 0:
		return errors.New("the member is empty, as after a failed json_encode: fix the producer")
	case string(b) == "b:0;", string(b) == "N;", string(b) == "false", string(b) == "null":
		return errors.New("the member is false or null, as after a failed json_encode: fix the producer")
	case string(b) == "Array":
		return errors.New(`the member is the word "Array", which PHP stores for an array that was not encoded: have the producer call json_encode`)
	case bytes.HasPrefix(b, []byte{0, 0, 0, 2}), bytes.HasPrefix(b, []byte{0, 0, 0, 1}):
		return errors.New("the member is in igbinary, which the relay does not read: have the producer use JSON, or pass it on unread with the format text")
	}
	if how := compression(b); how != "" && !json.Valid(b) {
		return fmt.Errorf("the member is compressed with %s, which the relay does not read: turn off the producer's OPT_COMPRESSION, or pass it on unread with the format text", how)
	}
	return nil
}

// call returns the class and the arguments of a member that names a class to run. In a member with
// other data and no "args", "class" is an ordinary field, as on a flight ticket.
func (c content) call() (class json.RawMessage, args []byte, ok bool) {
	class, ok = c.fields["class"]
	if args, has := c.fields["args"]; has || !ok {
		return class, args, ok
	}
	for name := range c.fields {
		if name != "class" && name != "runtime" && name != "id" {
			return nil, nil, false
		}
	}
	return class, []byte("null"), true
}

// lookUp returns the string or number at a path of names and list indexes, or "".
func (c content) lookUp(path []string) string {
	if c.format == FormatText || len(path) == 0 {
		return ""
	}
	value := json.RawMessage(c.data)
	if c.fields != nil {
		value, path = c.fields[path[0]], path[1:]
	}
	for _, name := range path {
		value = child(value, name)
	}
	var text string
	if len(value) > 0 && (value[0] == '-' || '0' <= value[0] && value[0] <= '9') {
		text = string(value) // as written: a float would round a long id
	} else if opens(value, `"`) {
		_ = json.Unmarshal(value, &text) // it is part of valid JSON
	}
	return text
}

func child(parent json.RawMessage, name string) json.RawMessage {
	var fields map[string]json.RawMessage
	if opens(parent, "{") && json.Unmarshal(parent, &fields) == nil {
		return fields[name]
	}
	var items []json.RawMessage
	if i, err := strconv.Atoi(name); err == nil && json.Unmarshal(parent, &items) == nil && 0 <= i && i < len(items) {
		return items[i]
	}
	return nil
}

// compression names the way in which phpredis has compressed a member, or returns "".
func compression(b []byte) string {
	switch {
	case bytes.HasPrefix(b, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		return "ZSTD"
	case isLZ4(b):
		return "LZ4"
	case isLZF(b):
		return "LZF"
	}
	return ""
}

// isLZ4 recognizes the header that phpredis writes: a CRC-8 of the original size, and that size in
// four bytes.
func isLZ4(b []byte) bool {
	const head, bestRatio = 5, 255
	if len(b) <= head {
		return false
	}
	crc := byte(0xff)
	for _, c := range b[1:head] {
		crc ^= c
		for range 8 {
			crc = crc<<1 ^ crc>>7*0x31
		}
	}
	size := int(binary.LittleEndian.Uint32(b[1:]))
	return crc == b[0] && size > 0 && size <= bestRatio*(len(b)-head)
}

// isLZF checks the stream to its end, since LZF has no header. Each chunk is a few literal bytes,
// or a copy of earlier bytes.
func isLZF(b []byte) bool {
	at, written := 0, 0
	for at < len(b) {
		length, distance := int(b[at]>>5), int(b[at]&31)
		at++
		if length == 0 {
			at, written = at+distance+1, written+distance+1
			continue
		}
		if length == 7 && at < len(b) {
			length += int(b[at])
			at++
		}
		if at >= len(b) || distance<<8|int(b[at]) >= written {
			return false
		}
		at, written = at+1, written+length+2
	}
	return at == len(b) && written > 0
}
