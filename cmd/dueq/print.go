package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// escape replaces control and invisible characters with Go escapes, so that a job's text can
// neither move the cursor nor forge a line.
func escape(text string) string { return textfmt.Reveal(text, strconv.IsPrint) }

// cellWidth is the room that a table gives to text of any length.
const cellWidth = 60

// shorten cuts text to width characters.
func shorten(text string, width int) string {
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	return fmt.Sprintf("%.*s...", width-3, text)
}

// say prints one line, escaped.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, escape(fmt.Sprintf(format, args...)))
}

// timeText formats a time as both absolute and relative: "2027-05-02 20:55:20 +02:00 (in 10m)".
func timeText(t time.Time) string {
	return fmt.Sprintf("%s (%s)", textfmt.FormatInstant(t.Local()), fromNow(t))
}

func fromNow(t time.Time) string { return textfmt.FormatRelative(t, time.Now()) }

// A table is rows of text, printed in aligned columns.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) print(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	columns := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escape(cell)
		}
		fmt.Fprintln(columns, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	return buffered.Flush()
}

// printList prints a list: v with --json, or else t, whose first row is its heading. If t has no
// other row, it prints the sentence ifEmpty.
func printList[T any](a *app, v T, t table, ifEmpty string) error {
	switch {
	case a.asJSON:
		return printJSON(a.stdout, v)
	case len(t) == 1:
		say(a.stdout, "%s", ifEmpty)
		return nil
	default:
		return t.print(a.stdout)
	}
}

// printJSON prints v indented. It also escapes the control characters that
// encoding/json lets through, which can stand only inside strings.
func printJSON[T any](w io.Writer, v T) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	for _, r := range text.String() {
		if r == '\n' || strconv.IsPrint(r) {
			_, _ = out.WriteRune(r) // Flush reports it
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	return out.Flush()
}

// jobName names a job in a sentence.
func jobName(job jobs.Ref) string {
	return fmt.Sprintf("%s %s in queue %s", job.Kind, job.Key, job.Queue)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
