package selection

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// An errorShape is the error of a kind of job, or what several errors with one cause have in common.
// Errors have one cause if they differ only in numbers, ids and addresses.
type errorShape struct {
	// ID is the same for all errors of one kind and cause.
	ID string
	// parts are the text's words, and what stands between them.
	parts []string
}

const (
	// differs stands for a part that is not the same in all the errors.
	differs = "…"
	// An error of longError bytes or more may have had its middle cut out, at a place that depends
	// on the length of its ids. So only its first and last endParts parts count.
	longError, endParts = 2000, 40
)

// shapeOf returns the shape of one error.
func shapeOf(kind, text string) errorShape {
	parts := split(text)
	if len(text) >= longError && len(parts) > 2*endParts {
		parts = slices.Concat(parts[:endParts], []string{" " + differs + " "}, parts[len(parts)-endParts:])
	}
	common := append([]byte(kind), 0)
	for i, part := range parts {
		if varies(part) && !isStatus(parts, i) {
			part = differs
		}
		common = append(common, part...)
	}
	sum := sha256.Sum256(common)
	return errorShape{ID: hex.EncodeToString(sum[:6]), parts: parts}
}

// Add folds in another error with the same ID.
func (s *errorShape) Add(other errorShape) {
	for i := range min(len(s.parts), len(other.parts)) {
		if s.parts[i] != other.parts[i] {
			s.parts[i] = differs
		}
	}
}

// String returns the text, with "…" for each part that differs.
func (s *errorShape) String() string { return strings.Join(s.parts, "") }

func isAlphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// split cuts text into words and the gaps between them. A word may have punctuation inside, as an
// id or an address does.
func split(text string) (parts []string) {
	for text != "" {
		end := 0
		for end < len(text) && !isAlphanumeric(text[end]) {
			end++
		}
		if end == 0 {
			end = wordLength(text)
		}
		parts, text = append(parts, text[:end]), text[end:]
	}
	return parts
}

func wordLength(text string) (length int) {
	inner := "-_.:@+"
	if strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") {
		inner += "/?&=%#~"
	}
	for i := range len(text) {
		if isAlphanumeric(text[i]) {
			length = i + 1
		} else if strings.IndexByte(inner, text[i]) < 0 {
			break
		}
	}
	return length
}

// varies reports whether a part is a number, an id, or the address of a mailbox, page or host.
func varies(part string) bool {
	if !isAlphanumeric(part[0]) {
		return false
	}
	dot := strings.LastIndexByte(part, '.')
	domain := part[dot+1:]
	isHost := dot > 0 && domain == strings.ToLower(domain) && (len(domain) <= 3 || slices.Contains(longDomains, domain))
	return isHost || strings.ContainsAny(part, "0123456789@/")
}

var (
	longDomains = []string{"cloud", "example", "info", "internal", "invalid", "local", "shop", "store", "test"}
	statusWords = []string{"answered", "code", "errno", "error", "exit", "http", "responded", "returned", "signal", "sqlstate", "status", "statuscode"}
)

// isStatus reports whether the ith part is a code that names the cause, as in "answered 503", "exit
// status 2" or "404 Not Found".
func isStatus(parts []string, i int) bool {
	const longestCode = 5
	if len(parts[i]) > longestCode {
		return false
	}
	if i >= 2 && slices.Contains(statusWords, strings.ToLower(parts[i-2])) {
		return true
	}
	code, _ := strconv.Atoi(parts[i])
	firstWord, _, _ := strings.Cut(http.StatusText(code), " ")
	return firstWord != "" && i+2 < len(parts) && parts[i+2] == firstWord
}
