package pages

import (
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

var functions = template.FuncMap{
	"revealLine":  revealLine,
	"revealLines": revealLines,
	"clip":        clip,
	"capital":     capital,
	"number":      number,
	"count":       count,
	"duration":    duration,
	"errorLine":   errorLine,
	"firstLine":   textfmt.FirstLine,
	"prose":       prose,
	"link":        link,
	"jobLink":     jobLink,
	"payload":     showPayload,
	"toneOf":      toneOf,
}

// revealLine replaces control and invisible characters with Go escapes, so that a job's text can
// neither reverse the direction of the text around it nor look like another job's text. Escaping
// markup is left to html/template.
func revealLine(text string) string { return reveal(text, "") }

// revealLines is like revealLine, but keeps line ends and tabs.
func revealLines(text string) string { return reveal(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

func reveal(text, keep string) string {
	return textfmt.Reveal(text, func(r rune) bool { return strconv.IsGraphic(r) || strings.ContainsRune(keep, r) })
}

// clip is like revealLine, but cuts the text to width characters.
func clip(width int, text string) string {
	text = revealLine(text)
	if utf8.RuneCountInString(text) > width {
		return fmt.Sprintf("%.*s…", width-1, text)
	}
	return text
}

// errorLine is like clip, for an error. It takes the first line, and cuts the middle out of a long
// revealLine, because the end of an error has its cause.
func errorLine(width int, text string) string {
	return revealLine(textfmt.Abridge(textfmt.FirstLine(text), width))
}

// prose splits a sentence at its backquotes, so that every second part is a command.
func prose(text string) []phrase {
	var phrases []phrase
	for i, part := range strings.Split(clip(600, text), "`") {
		phrases = append(phrases, phrase{Text: part, IsCode: i%2 == 1})
	}
	return phrases
}

type phrase struct {
	Text   string
	IsCode bool
}

func capital(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}

// number groups the digits of a count: "1,234,567".
func number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// count gives "1 job" or "2,000 jobs".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// duration formats a duration. From 10 s on it leaves out the tenths of a second, which would
// flicker at every refresh.
func duration(d time.Duration) string {
	if d >= 10*time.Second {
		d = d.Round(time.Second)
	}
	return textfmt.FormatDuration(d)
}

// link returns a page's address. pairs are the query's names and values in turn. A name whose value
// is "" is left out.
func link(page string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix("./"+page+"?"+query.Encode(), "?")
}

// jobLink returns the address of a page about a job. Forms name their job this way too, because a
// form field would rewrite the line ends in a key.
func jobLink(page string, job jobs.Ref, pairs ...string) string {
	return link(page, append([]string{"queue", job.Queue, "kind", job.Kind, "key", job.Key}, pairs...)...)
}
