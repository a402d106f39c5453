package view

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Reveal writes as Go escapes the characters that are not safe, and the bytes that are not UTF-8.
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

// Abridge cuts the middle out of an error that has over width characters: its start says what failed, and its end why.
func Abridge(text string, width int) string {
	const gap = " … "
	runes := []rune(text)
	if len(runes) <= width {
		return text
	}
	head := width / 3
	return string(runes[:head]) + gap + string(runes[len(runes)-(width-head-len([]rune(gap))):])
}
