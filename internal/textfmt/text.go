package textfmt

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dueq-go/dueq/internal/record"
)

// Reveal replaces the characters that safe rejects, and bytes that are not UTF-8, with Go escapes.
func Reveal(text string, safe func(rune) bool) string {
	var out strings.Builder
	for i, r := range text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD"):
			fmt.Fprintf(&out, `\x%02x`, text[i])
		case safe(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Abridge cuts the middle out of an error that has over width characters: its start says what
// failed, and its end why.
func Abridge(text string, width int) string {
	const gap = " … "
	runes := []rune(text)
	if len(runes) <= width {
		return text
	}
	head := width / 3
	return string(runes[:head]) + gap + string(runes[len(runes)-(width-head-len([]rune(gap))):])
}

// FirstLine returns what a list shows of an error that has several lines, such as a stack trace: its
// first line. If that line only introduces the rest, as in Python's traces, the last line is added.
func FirstLine(text string) string {
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if first = strings.TrimSpace(first); rest != "" && strings.HasSuffix(first, ":") {
		return first + " " + strings.TrimSpace(rest[strings.LastIndexByte(rest, '\n')+1:])
	}
	return first
}

// jsonEscape matches one escape in a JSON string, or the two that make one character.
var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.`)

// ReadableJSON writes the letters of other alphabets, and slashes, in place of their escapes, as PHP
// and Python store them. The result is the same JSON. Any other text is returned as it is.
func ReadableJSON(text string) string {
	if !strings.Contains(text, `\`) || !json.Valid([]byte(text)) {
		return text
	}
	return jsonEscape.ReplaceAllStringFunc(text, func(escape string) string {
		var char string
		_ = json.Unmarshal([]byte(`"`+escape+`"`), &char) // the whole is valid
		if r, _ := utf8.DecodeRuneInString(char); r == '/' || r > unicode.MaxASCII && r != utf8.RuneError && unicode.IsPrint(r) {
			return char
		}
		return escape
	})
}

// IsShellWord reports whether a shell reads text as one word, and as it stands.
func IsShellWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.:/@+", r)
	})
}

// ShellQuote returns text as one word of a POSIX shell.
func ShellQuote(text string) string {
	if IsShellWord(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// OutboxTable is the default name of an outbox's table.
const OutboxTable = "dueq_outbox"

// CheckTable checks NAME or SCHEMA.NAME.
func CheckTable(name string) error {
	if err := (record.Limits{Name: 200}).CheckName("table name", name); err != nil {
		return err
	}
	// A driver that fills in placeholders itself would mistake a ? for a placeholder.
	if parts := strings.Split(name, "."); len(parts) > 2 || slices.Contains(parts, "") || strings.Contains(name, "?") {
		return record.Invalid("%q cannot name the table: write NAME or SCHEMA.NAME, with no other dot and no question mark", name)
	}
	return nil
}

// QuoteTable puts the database's quote around each part of a name.
func QuoteTable(name, quote string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = quote + strings.ReplaceAll(part, quote, quote+quote) + quote
	}
	return strings.Join(parts, ".")
}

// Count gives "1 job" or "2 jobs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
