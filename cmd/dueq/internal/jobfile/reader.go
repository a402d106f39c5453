// Package jobfile reads and writes the files of dueq import and export, JSON Lines
// and CSV, and stores what it has read. Its errors name the flags of those commands.
package jobfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/view/input"
)

// Options say what a file does not say itself.
type Options struct {
	Kind, Queue string // of rows that have none
	Zone        *time.Location
	DateOrder   DateOrder
	Backslashes Backslashes
	Encoding    string   // of a file without a byte order mark; "" is UTF-8
	Ignore      []string // columns or fields
	MaxPayload  int      // sets the limit of a row
}

// A RowError is a fault of one row. The rows after it can still be read.
type RowError struct {
	Line int
	Err  error
}

func (e *RowError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *RowError) Unwrap() error { return e.Err }

// A Reader reads rows, one at a time.
type Reader struct {
	options Options
	lines   *lines
	cells   func() ([]cell, error) // of the next row
}

var (
	jsonArray = regexp.MustCompile(`^\[\s*[{\]]`)
	// jsonLines allows comments or a code fence before the first object. They become bad rows.
	jsonLines = regexp.MustCompile("^((#|//|```).*\\n\\s*)*[{]")
)

// NewReader returns a Reader for file. It detects the encoding and the format from the start of the
// file.
func NewReader(file io.Reader, options Options) (*Reader, error) {
	text, err := decode(file, options.Encoding)
	if err != nil {
		return nil, err
	}
	// The largest job is a dead job that holds a whole row of an outbox, and has the most steps.
	// JSON can spend six bytes to escape one byte.
	limit := 6 * (input.MaxBytes(options.MaxPayload) + record.MaxStepBytes + record.MaxSteps*record.DefaultMaxName*2)
	r := &Reader{options: options, lines: &lines{text: text, limit: limit}}
	r.options.Ignore = slices.Clone(options.Ignore)
	for i, name := range r.options.Ignore {
		r.options.Ignore[i] = fieldName(name)
	}
	head, err := peek(text)
	if err != nil {
		return nil, err
	}
	head = bytes.TrimSpace(head)
	switch {
	case jsonArray.Match(head):
		return nil, errors.New("this is a JSON array, and JSON Lines has one object a line: convert it with jq -c '.[]'")
	case jsonLines.Match(head):
		r.cells = r.jsonCells
	default:
		t := &table{backslashes: options.Backslashes, lines: r.lines}
		r.cells = t.cells
		err = t.findHeader(r.options.Ignore)
	}
	return r, err
}

// Read returns the next row, or io.EOF. Any error but a [*RowError] ends the file.
func (r *Reader) Read() (Row, error) {
	cells, err := r.cells()
	if err != nil {
		return Row{}, err
	}
	row, err := r.options.row(r.lines.start, cells)
	switch {
	case errors.Is(err, errAmbiguous): // a question about the whole file, so not a row to skip
		return Row{}, fmt.Errorf("line %d: %w: give --date-order dmy (day first), mdy (month first) or ymd", row.Line, err)
	case err != nil:
		return Row{}, &RowError{row.Line, err}
	}
	return row, nil
}
