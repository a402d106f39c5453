package php

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

type shape uint8

const (
	literal shape = iota // text is JSON already
	str
	list
	object
)

type value struct {
	shape   shape
	open    bool // its closing brace is yet to be read
	offset  int
	text    string
	entries []entry
}

type entry struct {
	key   string
	value *value
}

type parser struct {
	scanner
	// slots holds the values in the order they start, which is how references name them.
	slots []*value
	// uncounted is set after a Serializable object. Its data may hide values that PHP counted too,
	// so the slot numbers of later values are unknown.
	uncounted bool
}

func (p *parser) value(depth int) *value {
	v := &value{offset: p.at}
	tag := string(p.take(2))
	if tag == "R:" {
		return p.reference(v.offset) // alone of all values, it takes no slot
	}
	if tag == "r:" {
		v = p.reference(v.offset)
	}
	if !p.uncounted {
		p.slots = append(p.slots, v)
	}
	switch tag {
	case "r:":
	case "N;":
		v.text = "null"
	case "b:":
		n := p.integer()
		if n != 0 && n != 1 {
			p.fail(v.offset, "a boolean is 0 or 1, not %d", n)
		}
		v.text = strconv.FormatBool(n == 1)
	case "i:":
		v.text = strconv.FormatInt(p.integer(), 10)
	case "d:":
		p.float(v)
	case "s:":
		v.shape, v.text = str, p.text()
	case "E:":
		v.shape, v.text = str, strings.Replace(p.text(), ":", "::", 1)
	case "a:":
		v.shape = list
		p.entries(v, depth)
	case "O:":
		p.class()
		v.shape = object
		p.entries(v, depth)
		plainNames(v.entries)
	case "C:":
		p.class()
		n := p.length()
		p.expect("{")
		v.shape, v.text = str, p.utf8(v.offset, p.take(n))
		p.expect("}")
		p.uncounted = true
	default:
		p.fail(v.offset, "no value starts with %q", tag)
	}
	return v
}

func (p *parser) reference(offset int) *value {
	switch n := p.integer(); {
	case n > int64(len(p.slots)) && p.uncounted:
		p.fail(offset, "a reference into or past a Serializable object cannot be followed; give that class __serialize()")
	case n < 1 || n > int64(len(p.slots)):
		p.fail(offset, "a reference to value %d of %d", n, len(p.slots))
	case p.slots[n-1].open:
		p.fail(offset, "a value contains itself, which JSON cannot express")
	default:
		return p.slots[n-1]
	}
	return &value{}
}

// decimal matches PHP's floats. It rejects forms that only Go accepts, such as 0x1p4 and "infinity".
var decimal = regexp.MustCompile(`^-?\d+(\.\d+)?([Ee][+-]?\d+)?$`)

func (p *parser) float(v *value) {
	text := p.number(';')
	if text == "INF" || text == "-INF" || text == "NAN" {
		v.shape, v.text = str, text
		return
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !decimal.MatchString(text) {
		p.fail(v.offset, "%q is not a float", text)
	}
	v.text = formatFloat(f)
}

func (p *parser) text() string {
	start := p.at - len("s:")
	b := p.quoted()
	p.expect(";")
	return p.utf8(start, b)
}

func (p *parser) utf8(offset int, b []byte) string {
	if !utf8.Valid(b) {
		p.fail(offset, "a string is not UTF-8, which JSON needs; convert it, or use base64_encode()")
	}
	return string(b)
}

func (p *parser) class() {
	p.quoted()
	p.expect(":")
}

// entries reads 2:{key value key value}. A list becomes an object at the first key that breaks the
// sequence 0, 1, 2 and so on.
func (p *parser) entries(v *value, depth int) {
	if depth == maxDepth {
		p.err = cmp.Or(p.err, tooDeep(v))
	}
	n := p.length()
	p.expect("{")
	v.open = true
	for i := 0; i < n && p.err == nil; i++ {
		key := p.key()
		if key != strconv.Itoa(i) {
			v.shape = object
		}
		v.entries = append(v.entries, entry{key, p.value(depth + 1)})
	}
	v.open = false
	p.expect("}")
	if key, ok := repeated(v); ok {
		p.fail(v.offset, "the key %.40q occurs twice", key)
	}
}

func (p *parser) key() string {
	start := p.at
	switch tag := p.take(2); string(tag) {
	case "i:":
		return strconv.FormatInt(p.integer(), 10)
	case "s:":
		return p.text()
	default:
		p.fail(start, "want an integer or a string for a key, found %q", tag)
		return ""
	}
}

// repeated finds a key that occurs twice: readers of JSON differ on which one counts.
func repeated(v *value) (key string, ok bool) {
	if v.shape == list {
		return "", false
	}
	seen := map[string]bool{}
	for _, e := range v.entries {
		if seen[e.key] {
			return e.key, true
		}
		seen[e.key] = true
	}
	return "", false
}

// plainNames drops the prefix of protected (\0*\0name) and private (\0Class\0name)
// properties. Where the name is taken, as by a subclass, it becomes Class::name.
func plainNames(properties []entry) {
	taken := map[string]bool{}
	for _, e := range properties {
		taken[e.key] = true
	}
	// Backwards, since PHP writes a parent's properties first.
	for i := len(properties) - 1; i >= 0; i-- {
		e := &properties[i]
		// The name of an anonymous class has a NUL of its own.
		cut := strings.LastIndexByte(e.key, 0)
		if cut < 1 || e.key[0] != 0 {
			continue
		}
		class, name := e.key[1:cut], e.key[cut+1:]
		if taken[name] {
			name = class + "::" + name
		}
		if !taken[name] {
			e.key, taken[name] = name, true
		}
	}
}
