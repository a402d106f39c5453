// Package yamlfile reads a YAML file of settings into flags. Each error names its line, and none
// repeats a value that may be a secret.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxSize is the limit of a file, in bytes.
const maxSize = 4 << 20

type file struct {
	path   string
	getenv func(string) string
	// entries caches the entries of each map, so that nested merges take linear time. While a map
	// is being read its value here is nil, which reveals a map that merges itself.
	entries map[*yaml.Node][]Node
}

// A Node is a value in a file.
type Node struct {
	// Key is the value's key in its map, or "" for the whole file.
	Key string

	line  int
	value *yaml.Node
	file  *file
}

// Read reads a file. Its variables are looked up when their values are used.
func Read(path string, getenv func(string) string) (Node, error) {
	f, err := os.Open(path)
	if err != nil {
		return Node{}, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err != nil {
		return Node{}, err
	} else if len(text) > maxSize {
		return Node{}, fmt.Errorf("%s is over the limit of %d MiB", path, maxSize>>20)
	}

	root := Node{line: 1, file: &file{path: path, getenv: getenv, entries: map[*yaml.Node][]Node{}}}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF) && root.value == nil:
			return Node{}, fmt.Errorf("%s is empty", path)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return Node{}, syntaxError(path, err)
		case isNull(document.Content[0]):
		case root.value != nil:
			root.line = document.Line
			return Node{}, root.Errorf("a second document begins here: remove the ---")
		default:
			root.value = document.Content[0]
		}
	}
}

// quoted matches the text that a parser's message quotes from the file.
var quoted = regexp.MustCompile(`'[^']{3,}'`)

func syntaxError(path string, err error) error {
	const advice = `indent with spaces, and put quotes around a value that begins with * or @, that has a colon and a space, or that has a ${VARIABLE} within { } or [ ]`
	if e, ok := errors.AsType[*yaml.LoadError](err); ok {
		return fmt.Errorf("%s:%d: this is not YAML (%s): %s", path, max(e.Mark.Line, 1), quoted.ReplaceAllString(e.Message, "..."), advice)
	}
	return fmt.Errorf("%s is not YAML: %s", path, advice)
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// Errorf returns an error that begins with the file's name and the node's line.
func (n Node) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", n.file.path, n.line, fmt.Sprintf(format, args...))
}

func (n Node) child(key string, line int, value *yaml.Node) Node {
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	return Node{Key: key, line: line, value: value, file: n.file}
}

// IsText reports whether the node is a single value, and neither a list nor a map.
func (n Node) IsText() bool { return n.value.Kind == yaml.ScalarNode && !isNull(n.value) }

// Items returns the items of a list. Any other node counts as a list of one item.
func (n Node) Items() []Node {
	if n.value.Kind != yaml.SequenceNode {
		return []Node{n}
	}
	items := make([]Node, len(n.value.Content))
	for i, item := range n.value.Content {
		items[i] = n.child(n.Key, item.Line, item)
	}
	return items
}

// entries returns the entries of a map, with those that it merges by "<<". A key without a value is
// an empty map.
func (n Node) entries() ([]Node, error) {
	switch entries, seen := n.file.entries[n.value]; {
	case seen && entries == nil:
		return nil, n.Errorf("this map merges itself")
	case seen:
		return entries, nil
	case n.value.Kind != yaml.MappingNode && !isNull(n.value):
		return nil, n.Errorf("here belong keys with values, as in `key: value`, with a space after the colon")
	}
	n.file.entries[n.value] = nil
	own, merged, lines := []Node{}, []Node{}, map[string]int{}
	for pair := range slices.Chunk(n.value.Content, 2) {
		entry := n.child(pair[0].Value, pair[0].Line, pair[1])
		switch {
		case pair[0].Kind != yaml.ScalarNode || strings.Contains(entry.Key, "${"):
			return nil, entry.Errorf("a key must be plain text, without a variable; a name with { } needs quotes")
		case lines[entry.Key] > 0:
			return nil, entry.Errorf("this key is on line %d too: give it once", lines[entry.Key])
		case pair[0].ShortTag() != "!!merge":
			own, lines[entry.Key] = append(own, entry), entry.line
			continue
		}
		for _, item := range entry.Items() {
			more, err := item.entries()
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
	}
	for _, entry := range merged {
		if lines[entry.Key] == 0 {
			own, lines[entry.Key] = append(own, entry), entry.line
		}
	}
	n.file.entries[n.value] = own
	return own, nil
}

// Each calls read with each entry of a map, until it fails.
func (n Node) Each(read func(Node) error) error {
	entries, err := n.entries()
	for i := 0; i < len(entries) && err == nil; i++ {
		err = read(entries[i])
	}
	return err
}

// variable matches ${NAME}, ${NAME:-default}, an escaped $${, and any other ${.
var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^}]*))?\})?`)

// bareVariable matches a value that is only a $NAME. Such a value is refused: taken literally, it
// would be a secret that anybody can guess.
var bareVariable = regexp.MustCompile(`^\$\$?\{?[A-Z_][A-Z\d_]*\}?$`)

// Text returns a single value, with its variables replaced. A variable's value is not read as YAML.
func (n Node) Text() (text string, err error) {
	switch {
	case isNull(n.value):
		return "", n.Errorf("%s has no value: give one, or leave the key out", n.Key)
	case n.value.Kind != yaml.ScalarNode:
		return "", n.Errorf("%s takes one value, not a list or a map: if that is meant as text, put it in 'quotes'", n.Key)
	case !strings.HasPrefix(n.value.ShortTag(), "!!") || n.value.Tag == "!":
		return "", n.Errorf("the value of %s begins with !, which has a meaning in YAML: put it in quotes", n.Key)
	case n.value.Style == 0 && strings.IndexAny(n.value.Value, "“”‘’„") == 0:
		return "", n.Errorf(`the value of %s is in typographic quotes: use " or '`, n.Key)
	case n.Key != "exec" && bareVariable.MatchString(n.value.Value) && !strings.HasPrefix(n.value.Value, "${"):
		return "", n.Errorf("no shell reads %s: write a variable as ${NAME}", n.Key)
	}
	text = variable.ReplaceAllStringFunc(n.value.Value, func(match string) string {
		parts := variable.FindStringSubmatch(match)
		switch value := n.file.getenv(parts[1]); {
		case match == "$${":
			return "${"
		case parts[1] == "":
			err = n.Errorf("%s has a ${ that is no variable: write ${NAME} or ${NAME:-default}, or $${ for the characters themselves", n.Key)
		case value != "":
			return value
		case strings.Contains(match, ":-"):
		case n.Key != "exec":
			err = n.Errorf("the variable %s is not set, or empty: set it", parts[1])
		default:
			err = n.Errorf("the variable %s is not set, or empty: set it, or write $${%[1]s} if it is for the shell", parts[1])
		}
		return parts[2]
	})
	return text, err
}

// Texts returns the values of a list, or a single value.
func (n Node) Texts() (texts []string, err error) {
	for _, item := range n.Items() {
		text, err := item.Text()
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}
