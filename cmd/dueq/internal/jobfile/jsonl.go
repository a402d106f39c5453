package jobfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view/input"
)

func (r *Reader) jsonCells() ([]cell, error) {
	line, err := r.lines.first()
	if err != nil {
		return nil, err
	}
	cells, err := objectCells(line, r.options.Ignore)
	if err != nil {
		return nil, &RowError{r.lines.start, err}
	}
	return cells, nil
}

var durationFields = []string{"in", "timeout", "start_within", "debounce", "debounce_most", "unique_for", "after_timeout"}

// objectCells reads a JSON object. A string gives its text and any other value
// its own bytes, so that no number is rounded.
func objectCells(line string, ignore []string) ([]cell, error) {
	object, err := input.Clean([]byte(line))
	if err != nil {
		return nil, fmt.Errorf("the line is %w: write each job as one whole object on one line", err)
	}
	cells := make([]cell, 0, 12)
	err = input.EachMember(object, func(written string, value json.RawMessage) (err error) {
		c := cell{name: fieldName(written)}
		switch {
		case slices.Contains(ignore, c.name):
			return nil
		case !isField(c.name):
			return fmt.Errorf("unknown field %.60q: the usual ones are %s; --ignore passes over others", written, usualFields)
		case slices.ContainsFunc(cells, func(earlier cell) bool { return earlier.name == c.name }):
			return fmt.Errorf("%s is given twice: give it once", c.name)
		}
		if c.text, err = valueText(c.name, value); slices.Contains(durationFields, c.name) {
			c.text = textfmt.WithSeconds(c.text)
		}
		cells = append(cells, c)
		return err
	})
	return cells, err
}

func valueText(name string, value json.RawMessage) (text string, err error) {
	switch raw := string(value); {
	case raw == "null":
		return "", nil
	case raw[0] == '"':
		if text, err = input.Unquote(value); err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
		return text, err
	case slices.Contains([]string{"payload", "headers", "tags", "saved", "setting"}, name):
		return raw, nil
	case raw[0] == '{' || raw[0] == '[', slices.Contains([]string{"kind", "queue", "key", "group", "after"}, name) && strings.Trim(raw, "-0123456789") != "":
		return "", fmt.Errorf("%s: cannot use %.60s: give a string or a whole number", name, raw)
	default:
		return raw, nil
	}
}
