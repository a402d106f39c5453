package pages

import (
	"strings"
	"testing"
)

func TestLine(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"заказ 注文 'a' \uFFFD":  "заказ 注文 'a' \uFFFD",
		"a\u202eb\u2066\u200b": `a\u202eb\u2066\u200b`,
		"\xff\x00\n\x1b":       `\xff\x00\n\x1b`,
	} {
		if got := revealLine(text); got != want {
			t.Errorf("revealLine(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestShowPayload(t *testing.T) {
	t.Parallel()
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	for payload, want := range map[string]shownPayload{
		`{"z":9007199254740993,"a":1e999}`: {Format: "JSON", Text: "{\n  \"z\": 9007199254740993,\n  \"a\": 1e999\n}"},
		"\"\u202e\"":                       {Format: "JSON", Text: `"\u202e"`},
		"{not\r\njson":                     {Format: "text", Text: "{not\njson"},
		deep:                               {Format: "text", Text: deep},
		"a" + strings.Repeat("é", maxText): {Format: "text", Text: "a" + strings.Repeat("é", maxText/2-1), Cut: true},
		"\xff":                             {Format: "binary", Text: "00000000  ff" + strings.Repeat(" ", 48) + "|.|\n"},
	} {
		if got := showPayload([]byte(payload)); got != want {
			t.Errorf("%.40q: got %.100v, want %.100v", payload, got, want)
		}
	}
}
