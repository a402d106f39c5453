// Package shellword puts names into command lines that people will paste.
package shellword

import (
	"strings"
	"unicode"
)

// Plain reports whether a shell reads text as one word, and as it stands.
func Plain(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.:/@+", r)
	})
}

// Quote returns text as one word of a POSIX shell.
func Quote(text string) string {
	if Plain(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
