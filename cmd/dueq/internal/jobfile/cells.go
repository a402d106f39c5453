package jobfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Spreadsheets and databases change the cells that they save. An import undoes or refuses those
// changes. An export guards a cell against them with a leading apostrophe, as spreadsheets do.

// rounded matches what a spreadsheet makes of a long number: 1.23457E+11.
var rounded = regexp.MustCompile(`^\d([.,]\d+)?[Ee]\+\d+$`)

// floatID matches what pandas makes of a whole number in a column that has gaps: 1042.0.
var floatID = regexp.MustCompile(`^-?\d+[.,]00?$`)

// failedFormula matches what a spreadsheet saves for a formula without a result.
var failedFormula = regexp.MustCompile(`^#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0|SPILL)!)$`)

// needsGuard reports whether a spreadsheet would take text for a formula, or an import would trim
// or refuse it. It also reports true for such text that already starts with apostrophes, which lets
// unguard undo exactly what guard did.
func needsGuard(text string) bool {
	text = strings.TrimLeft(text, "'")
	return strings.IndexAny(text, "=+-@") == 0 || strings.TrimSpace(text) != text || rounded.MatchString(text) || failedFormula.MatchString(text)
}

func guard(text string) string {
	if needsGuard(text) {
		return "'" + text
	}
	return text
}

func unguard(cell string) (text string, guarded bool) {
	if strings.HasPrefix(cell, "'") && needsGuard(cell) {
		return cell[1:], true
	}
	return cell, false
}

// Backslashes says what a backslash means in a table. With "", a cell is refused if the meaning of
// its backslashes is in doubt.
type Backslashes string

// The meanings of a backslash.
const (
	Escaped Backslashes = "escaped" // as mysql -e, INTO OUTFILE and PostgreSQL's COPY write them
	Plain   Backslashes = "plain"
)

var (
	// onlyEscapes matches text that has backslashes, and could have got them all from a dump.
	onlyEscapes = regexp.MustCompile(`^[^\\]*(\\[\\ntr0][^\\]*)+$`)
	unescape    = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t", `\r`, "\r", `\0`, "\x00")
	nullMarkers = []string{"NULL", `\N`}

	errEscapesInDoubt = errors.New("its backslashes may be a database's escapes: give --backslashes escaped if the file is from mysql -e or COPY, and --backslashes plain if not")
)

// undump returns a cell as it was before a database wrote it out. The cells of a dueq export are
// returned unchanged.
func (t *table) undump(text string) (string, error) {
	trimmed := strings.TrimSpace(text)
	switch {
	case t.isExport:
	case slices.Contains(nullMarkers, trimmed):
		return "", fmt.Errorf("%s is a database's mark for no value: have the query give an empty text, as COALESCE(x, '') does, or write '%[1]s if it is meant", trimmed)
	case strings.HasPrefix(trimmed, "'") && slices.Contains(nullMarkers, trimmed[1:]):
		return trimmed[1:], nil
	case t.backslashes == Escaped:
		return unescape.Replace(text), nil
	case t.backslashes == "" && t.separator == "\t" && onlyEscapes.MatchString(text):
		return "", errEscapesInDoubt
	}
	return text, nil
}
