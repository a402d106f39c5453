package jobfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/timetext"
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

var durationFields = []string{"in", "start_within", "debounce", "debounce_most", "unique_for", "after_timeout"}

// objectCells reads a JSON object. A string gives its text and any other value
// its own bytes, so that no number is rounded.
func objectCells(line string, ignore []string) ([]cell, error) {
	object := json.NewDecoder(strings.NewReader(line))
	if open, err := object.Token(); err != nil || open != json.Delim('{') {
		return nil, notAnObject(errors.New("it does not start with {"))
	}
	cells := make([]cell, 0, 12)
	for object.More() {
		var value json.RawMessage
		token, err := object.Token()
		if err == nil {
			err = object.Decode(&value)
		}
		if err != nil {
			return nil, notAnObject(err)
		}
		written, _ := token.(string)
		c := cell{name: fieldName(written)}
		switch {
		case slices.Contains(ignore, c.name):
			continue
		case !isField(c.name):
			return nil, fmt.Errorf("unknown field %.60q: the usual ones are %s; --ignore passes over others", written, usualFields)
		case slices.ContainsFunc(cells, func(earlier cell) bool { return earlier.name == c.name }):
			return nil, fmt.Errorf("%s is given twice: give it once", c.name)
		}
		if c.text, err = valueText(c.name, value); err != nil {
			return nil, err
		}
		if slices.Contains(durationFields, c.name) {
			c.text = timetext.WithSeconds(c.text)
		}
		cells = append(cells, c)
	}
	if _, err := object.Token(); err != nil {
		return nil, notAnObject(err)
	}
	if strings.TrimSpace(line[object.InputOffset():]) != "" {
		return nil, notAnObject(errors.New("more follows the }"))
	}
	return cells, nil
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
	case slices.Contains([]string{"payload", "headers", "tags", "saved"}, name):
		return raw, nil
	case raw[0] == '{' || raw[0] == '[', slices.Contains([]string{"kind", "queue", "key", "group", "after"}, name) && strings.Trim(raw, "-0123456789") != "":
		return "", fmt.Errorf("%s: cannot use %.60s: give a string or a whole number", name, raw)
	default:
		return raw, nil
	}
}

func notAnObject(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it ends too soon")
	}
	return fmt.Errorf("the line is not a JSON object (%w): write each job as one whole object on one line", err)
}
