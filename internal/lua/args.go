package lua

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

// ARGV begins with one slot for each field of the arguments. The slot of a list has the index of
// the list's last item. The items of all lists follow the slots.

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// luaName returns first_tick for FirstTick, and whole_ids for WholeIDs.
func luaName(goName string) string {
	return strings.ToLower(wordStart.ReplaceAllString(goName, "${1}_$2"))
}

func isList(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8
}

// argumentNames returns the Lua that reads each field of args.
func argumentNames(args reflect.Type) map[string]string {
	names, first := map[string]string{}, fmt.Sprint(args.NumField()+1)
	only := args.NumField() + 1
	for field := range args.Fields() {
		place := fmt.Sprintf("ARGV[%d]", field.Index[0]+1)
		code := readValue(field.Type, place)
		if isList(field.Type) {
			names["ONLY."+luaName(field.Name)] = fmt.Sprintf("ARGV[%d]", only)
			only++
			code = readList(field.Type.Elem(), first, place+" + 0")
			first = place + " + 1"
		}
		names["ARG."+luaName(field.Name)] = code
	}
	return names
}

func readValue(t reflect.Type, place string) string {
	switch t.Kind() {
	case reflect.Bool:
		return "(" + place + " == '1')"
	case reflect.Int, reflect.Int64:
		return "(" + place + " + 0)"
	default:
		return place
	}
}

func readList(item reflect.Type, first, last string) string {
	if item.Kind() != reflect.Struct {
		return fmt.Sprintf("({unpack(ARGV, %s, %s)})", first, last)
	}
	var fields []string
	for field := range item.Fields() {
		fields = append(fields, luaName(field.Name)+" = "+readValue(field.Type, fmt.Sprintf("ARGV[at + %d]", field.Index[0])))
	}
	return fmt.Sprintf("(function() local rows = {} for at = %s, %s, %d do rows[#rows + 1] = {%s} end return rows end)()",
		first, last, len(fields), strings.Join(fields, ", "))
}

// An encoder builds ARGV, in the form that redigo takes.
type encoder struct {
	argv []any
	size int // of the strings, in bytes
}

func encode(args reflect.Value) (argv []any, size int) {
	fields, items := args.NumField(), 0
	for i := range fields {
		if field := args.Field(i); isList(field.Type()) {
			items += field.Len()
		}
	}
	e := encoder{argv: make([]any, fields, fields+items)}
	for i := range fields {
		if field := args.Field(i); isList(field.Type()) {
			e.appendItems(field)
			e.argv[i] = len(e.argv)
		} else {
			e.argv[i] = e.value(field)
		}
	}
	return e.argv, e.size
}

func (e *encoder) appendItems(list reflect.Value) {
	for i := range list.Len() {
		item := list.Index(i)
		if item.Kind() != reflect.Struct {
			e.argv = append(e.argv, e.value(item))
			continue
		}
		for j := range item.NumField() {
			e.argv = append(e.argv, e.value(item.Field(j)))
		}
	}
}

func (e *encoder) value(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Bool:
		return v.Bool()
	case reflect.Int, reflect.Int64:
		return v.Int()
	case reflect.String:
		e.size += v.Len()
		return v.String()
	default:
		e.size += v.Len()
		return v.Bytes()
	}
}
