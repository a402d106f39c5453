package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
)

// escapes matches a string's escapes one by one. Its capture group matches an unpaired half of a
// surrogate pair.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

// Unquote reads a JSON string, and refuses one that it could not read unchanged.
func Unquote(value json.RawMessage) (s string, err error) {
	if value[0] != '"' || json.Unmarshal(value, &s) != nil {
		return "", errors.New("give a string")
	}
	if strings.Contains(s, "\uFFFD") {
		err = CheckPairs(string(value))
	}
	return s, err
}

// CheckPairs refuses JSON that holds half a surrogate pair. encoding/json reads that as U+FFFD,
// which would make two different keys equal.
func CheckPairs(text string) error {
	if strings.Contains(escapes.ReplaceAllString(text, "$1"), `\`) {
		return errors.New("the string holds half a surrogate pair: send whole characters")
	}
	return nil
}

// IsEmptyArray reports whether JSON is [], which is what PHP writes for an empty object.
func IsEmptyArray(text []byte) bool { return string(bytes.Join(bytes.Fields(text), nil)) == "[]" }
