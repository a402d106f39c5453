package lua

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/conn"
)

// A struct travels as an array of its fields. Lua's false stands for a zero value or a nil pointer.

// replyShapes returns the fields of REPLY, and of a ROW for each struct inside it.
func replyShapes(reply reflect.Type) map[string][]string {
	shapes := map[string][]string{}
	var add func(name string, t reflect.Type)
	add = func(name string, t reflect.Type) {
		shapes[name] = []string{}
		for field := range t.Fields() {
			shapes[name] = append(shapes[name], luaName(field.Name))
			inner := field.Type
			if inner.Kind() == reflect.Slice || inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			if inner.Kind() == reflect.Struct {
				add("ROW."+luaName(strings.TrimSuffix(inner.Name(), "Row")), inner)
			}
		}
	}
	add("REPLY", reply)
	return shapes
}

var (
	constructor = regexp.MustCompile(`\b(REPLY|ROW\.[a-z_]+)\{`)
	// A token is a string, a bracket, or a field's name with its equals sign.
	token = regexp.MustCompile(`'[^']*'|[(){}\[\]]|\b([a-z_]+) = `)
)

// fillConstructors turns REPLY{a = 1, b = 2} into {1, 2}, if a and b are the reply's fields.
func fillConstructors(text string, shapes map[string][]string) (string, error) {
	for strings.Contains(text, "REPLY{") || strings.Contains(text, "ROW.") {
		at := constructor.FindStringSubmatchIndex(text)
		if at == nil {
			break
		}
		name := text[at[2]:at[3]]
		want, known := shapes[name]
		if !known {
			return "", fmt.Errorf("%s is not declared", name)
		}
		rest, fields := cutFieldNames(text[at[3]:])
		if !slices.Equal(fields, want) {
			return "", fmt.Errorf("%s has the fields %v, and is declared with %v", name, fields, want)
		}
		text = text[:at[2]] + rest
	}
	return text, nil
}

// cutFieldNames takes the names out of the table that text begins with.
func cutFieldNames(text string) (rest string, names []string) {
	var kept strings.Builder
	depth, copied := 0, 0
	for _, at := range token.FindAllStringSubmatchIndex(text, -1) {
		switch first := text[at[0]]; {
		case strings.IndexByte("({[", first) >= 0:
			depth++
		case strings.IndexByte(")}]", first) >= 0:
			depth--
		case at[2] >= 0 && depth == 1:
			names = append(names, text[at[2]:at[3]])
			kept.WriteString(text[copied:at[0]])
			copied = at[1]
		}
		if depth == 0 {
			break
		}
	}
	return kept.String() + text[copied:], names
}

func decodeFields(r *conn.Reply, into reflect.Value) {
	for i := range into.NumField() {
		decode(r, into.Field(i))
	}
}

// decode reads the next item of r.
func decode(r *conn.Reply, into reflect.Value) {
	switch t := into.Type(); {
	case t.Kind() == reflect.Bool:
		into.SetBool(r.Int() != 0)
	case t.Kind() == reflect.Int, t.Kind() == reflect.Int64:
		into.SetInt(r.Int())
	case t.Kind() == reflect.String:
		into.SetString(r.Text())
	case t.Kind() == reflect.Struct:
		decodeFields(r.Array(), into)
	case t.Kind() == reflect.Pointer:
		if fields := r.Array(); fields.More() {
			into.Set(reflect.New(t.Elem()))
			decodeFields(fields, into.Elem())
		}
	case isList(t):
		items := r.Array()
		n := items.Len()
		into.Grow(n)
		into.SetLen(n)
		for i := range n {
			decode(items, into.Index(i))
		}
	default:
		into.SetBytes(r.Bytes())
	}
}
