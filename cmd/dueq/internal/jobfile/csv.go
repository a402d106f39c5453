package jobfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// maxTitleRows is how many rows may come before the header.
const maxTitleRows = 50

// ignored stands for the name of a column that is passed over.
const ignored = "-"

// A table reads CSV. It does not use encoding/csv, which changes CRLF inside a
// payload, has no limit for a row, and takes a bare {"id":1} only in a mode in which
// an unclosed quote swallows the rest of the file.
type table struct {
	lines       *lines
	separator   string
	columns     []string // "" for a column without a name
	isExport    bool     // dueq export wrote the file
	backslashes Backslashes
}

var separatorLine = regexp.MustCompile(`(?i)^"?sep=(.)"?[,;\t]*\s*$`)

func (t *table) findHeader(ignore []string) error {
	separators := []string{",", ";", "\t", "|"}
	for n := range maxTitleRows + 1 {
		line, err := t.lines.first()
		if errors.Is(err, io.EOF) && n == 0 {
			return nil // an empty file has no rows
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if declared := separatorLine.FindStringSubmatch(line); declared != nil {
			separators = declared[1:]
			continue
		}
		for _, t.separator = range separators {
			names, err := t.split(line, func() (string, error) { return "", io.EOF })
			if err == nil && isHeader(names, ignore) {
				return t.setColumns(names, ignore)
			}
		}
	}
	return fmt.Errorf("found no header: CSV needs a row that names its columns, out of %s, and JSON Lines starts with {; "+
		"UTF-16 without a byte order mark needs --encoding utf-16le", usualFields)
}

// isHeader tells a header from a title, and from a caption such as "Queue,orders".
func isHeader(names, ignore []string) bool {
	var known, unknown int
	var hasUsual bool
	for _, name := range names {
		name = fieldName(name)
		switch {
		case isField(name):
			known++
			hasUsual = hasUsual || slices.Contains([]string{"kind", "key", "at", "in", "payload"}, name)
		case name != "" && !slices.Contains(ignore, name):
			unknown++
		}
	}
	return hasUsual && (known > 1 || unknown == 0)
}

func (t *table) setColumns(names, ignore []string) error {
	for _, written := range names {
		name := fieldName(written)
		switch {
		case slices.Contains(ignore, name):
			name = ignored
		case name == "":
		case !isField(name): // if it is a misspelt "at", every job would run at once
			return fmt.Errorf("line %d: unknown column %.60q: the usual ones are %s; --ignore passes over others", t.lines.start, written, usualFields)
		case slices.Contains(t.columns, name):
			return fmt.Errorf("line %d: there are two columns for %s: remove one", t.lines.start, name)
		}
		t.columns = append(t.columns, name)
	}
	t.isExport = slices.Contains(t.columns, "state") && slices.Contains(t.columns, "first_due")
	return nil
}

func (t *table) cells() ([]cell, error) {
	for {
		line, err := t.lines.first()
		if err != nil {
			return nil, err
		}
		texts, err := t.split(line, t.lines.next)
		if err != nil {
			return nil, err
		}
		if cells, err := t.nameCells(texts); err != nil || len(cells) > 0 {
			return cells, err
		}
	}
}

// hasIDs reports whether a column has ids that a person or another program has written.
func (t *table) hasIDs(column int) bool {
	return !t.isExport && slices.Contains([]string{"key", "group", "after"}, t.columns[column])
}

// nameCells checks a row's cells, and gives them their columns' names. It returns no cells for a
// row that is blank or repeats the header.
func (t *table) nameCells(texts []string) ([]cell, error) {
	cells := make([]cell, 0, len(t.columns))
	headings := 0
	for i, text := range texts {
		trimmed := strings.TrimSpace(text)
		switch {
		case trimmed == "":
			continue
		case i >= len(t.columns) || t.columns[i] == "":
			return nil, t.lines.fault("cell %d, %.60q, has no column in the header: name the column, or put quotes around a cell that holds %q", i+1, text, t.separator)
		case t.columns[i] == ignored:
			continue
		case failedFormula.MatchString(trimmed):
			return nil, t.lines.fault("%s: %s is a spreadsheet's error: correct the formula, or write '%[2]s if it is meant", t.columns[i], trimmed)
		case (t.columns[i] == "key" || t.columns[i] == "group") && rounded.MatchString(trimmed):
			return nil, t.lines.fault("the %s %.60s is a long number that a spreadsheet has rounded: format the column as text and fill it in again, or write '%.60[2]s if it is meant",
				t.columns[i], trimmed)
		case t.hasIDs(i) && floatID.MatchString(trimmed):
			return nil, t.lines.fault("the %s %.60s is an id that was saved as a decimal number, and nothing would find it by its digits: "+
				"save the column as whole numbers or text (in pandas, astype('Int64')), or write '%.60[2]s if it is meant", t.columns[i], trimmed)
		case t.hasIDs(i) && floatID.MatchString(strings.TrimPrefix(trimmed, "'")):
			text = trimmed[1:]
		}
		text, err := t.undump(text)
		if err != nil {
			return nil, t.lines.fault("%s: %v", t.columns[i], err)
		}
		c := cell{t.columns[i], strings.TrimSpace(text)}
		if plain, guarded := unguard(text); guarded || c.name == "payload" {
			c.text = plain
		}
		if len(trimmed) < 20 && fieldName(trimmed) == c.name {
			headings++
		}
		cells = append(cells, c)
	}
	if len(cells) == 0 || headings == len(cells) && headings > 1 {
		return nil, nil
	}
	return cells, t.checkUntimed(cells, len(texts))
}

var totalLabel = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|summe|gesamt)(:|$)`)

// checkUntimed refuses incomplete rows and footer rows. They have no time, so they would run at
// once.
func (t *table) checkUntimed(cells []cell, width int) error {
	isTime := func(name string) bool { return name == "at" || name == "in" }
	switch {
	case !slices.ContainsFunc(t.columns, isTime), has(cells, "at", "in", "setting"):
	case slices.ContainsFunc(t.columns[min(width, len(t.columns)):], isTime):
		return t.lines.fault("the row ends before its time, with %d of %d cells: complete it or remove it", width, len(t.columns))
	case len(cells) == 1, !has(cells, "key", "payload", "payload_base64"), totalLabel.MatchString(cells[0].text):
		return t.lines.fault("the row that starts with %.60q looks like a note or a total: remove it, or give it a time, such as 0s under in", cells[0].text)
	}
	return nil
}

// split cuts a row into cells, and calls more for the further lines of a quoted
// cell. A quote is special only at the start of a cell.
func (t *table) split(line string, more func() (string, error)) (cells []string, err error) {
	padding := strings.ReplaceAll(" \t", t.separator, "")
	for found := true; found; {
		var text string
		line = strings.TrimLeft(line, padding)
		if !strings.HasPrefix(line, `"`) {
			text, line, found = strings.Cut(line, t.separator)
			cells = append(cells, strings.TrimRight(text, padding+"\r\n"))
			continue
		}
		if text, line, err = t.unquote(line[1:], more); err != nil {
			return nil, err
		}
		cells = append(cells, text)
		text, line, found = strings.Cut(line, t.separator)
		if strings.TrimSpace(text) == "" {
			continue
		}
		const remedy = `close every quote, and write a quote inside quotes as ""`
		if t.lines.number > t.lines.start { // the cell may have swallowed whole rows, so this is fatal
			return nil, fmt.Errorf("line %d: a quoted cell runs on to the middle of a cell on line %d: %s", t.lines.start, t.lines.number, remedy)
		}
		return nil, t.lines.fault("cell %d goes on after its closing quote: %s", len(cells), remedy)
	}
	return cells, nil
}

// unquote reads up to the closing quote, and returns the rest of its line too.
func (t *table) unquote(line string, more func() (string, error)) (text, rest string, err error) {
	var cell strings.Builder
	for {
		before, after, found := strings.Cut(line, `"`)
		cell.WriteString(before)
		switch {
		case strings.HasPrefix(after, `"`):
			cell.WriteByte('"')
			line = after[1:]
		case found:
			return cell.String(), after, nil
		default:
			line, err = more()
			if errors.Is(err, io.EOF) {
				return "", "", fmt.Errorf("line %d: a quote is still open at the end of the file: close it, or get the whole file", t.lines.start)
			} else if err != nil {
				return "", "", err
			}
		}
	}
}
