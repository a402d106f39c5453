package lua

import (
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dueq-go/dueq/internal/conn"
)

// A program is a script's files, joined.
type program struct {
	script  *conn.Script
	origins []string // "file:line", for each line
}

var (
	requireCall = regexp.MustCompile(`require\('(\w+)'\)`)
	dottedName  = regexp.MustCompile(`\b[A-Z]+\.[a-z_]+\b`)
	// Redis calls a script user_script, and the embedded server gives it no name.
	lineNumber = regexp.MustCompile(`(?:@?user_script|\B):\d+`)
)

type linker struct {
	files    fs.FS
	names    map[string]string
	shapes   map[string][]string // the fields of REPLY and of each ROW
	lines    []string
	origins  []string
	included []string // library files
	open     []string // the library files whose own requires are still being included
}

func link(from Source, files []string, args, reply reflect.Type) (*program, error) {
	l := linker{files: from.Files, names: argumentNames(args), shapes: replyShapes(reply)}
	if from.Names != nil {
		maps.Copy(l.names, from.Names())
	}
	l.emit("the preamble", from.Preamble)
	for _, file := range files {
		text, err := l.read(file + ".lua")
		if err != nil {
			return nil, err
		}
		l.emit(file+".lua", "do "+text+"end")
	}
	return &program{script: conn.NewScript(strings.Join(l.lines, "\n")), origins: l.origins}, nil
}

// read emits what a file requires, and returns its own text with the names filled in.
func (l *linker) read(file string) (string, error) {
	source, err := fs.ReadFile(l.files, file)
	if err != nil {
		return "", err
	}
	text := withoutComments(string(source))
	for _, call := range requireCall.FindAllStringSubmatch(text, -1) {
		if err := l.include(call[1]); err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
	}
	text = requireCall.ReplaceAllString(text, "lib_$1")
	if text, err = fillConstructors(text, l.shapes); err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	text = dottedName.ReplaceAllStringFunc(text, func(name string) string {
		value, known := l.names[name]
		if !known {
			err = fmt.Errorf("%s: %s is not declared", file, name)
		}
		return value
	})
	return text, err
}

// withoutComments keeps the lines, so that their numbers stay right. Like the rest of the linker it
// avoids slow patterns, since a process's first jobs wait for it.
func withoutComments(source string) string {
	var text strings.Builder
	for line := range strings.Lines(source) {
		code, _, _ := strings.Cut(" "+strings.TrimRight(line, "\r\n")+" ", " -- ")
		text.WriteString(strings.TrimRight(strings.TrimPrefix(code, " "), " ") + "\n")
	}
	return text.String()
}

// include emits a library file as a block that sets a variable. That is cheaper
// than the function which Lua's own require would make of it.
func (l *linker) include(name string) error {
	if slices.Contains(l.open, name) {
		return fmt.Errorf("%s requires itself", name)
	}
	if slices.Contains(l.included, name) {
		return nil
	}
	file := "lib/" + name + ".lua"
	l.included, l.open = append(l.included, name), append(l.open, name)
	text, err := l.read(file)
	if err != nil {
		return err
	}
	l.open = l.open[:len(l.open)-1]
	if strings.Count("\n"+text, "\nreturn ") != 1 {
		return fmt.Errorf("%s must end with its one unindented return", file)
	}
	l.emit(file, "local lib_"+name+" do "+strings.Replace("\n"+text, "\nreturn ", "\nlib_"+name+" = ", 1)[1:]+"end")
	return nil
}

func (l *linker) emit(file, text string) {
	for i, line := range strings.Split(text, "\n") {
		l.lines, l.origins = append(l.lines, line), append(l.origins, fmt.Sprintf("%s:%d", file, i+1))
	}
}

// nameLines replaces the line numbers in a server's error by file and line.
func (p *program) nameLines(text string) string {
	return lineNumber.ReplaceAllStringFunc(text, func(place string) string {
		n, _ := strconv.Atoi(place[strings.IndexByte(place, ':')+1:])
		if n < 1 || n > len(p.origins) {
			return place
		}
		return p.origins[n-1]
	})
}
