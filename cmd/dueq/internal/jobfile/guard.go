package jobfile

import (
	"regexp"
	"strings"
)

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
