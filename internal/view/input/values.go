package input

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/textfmt"
)

// Text reads a string. It refuses "", which mostly comes from an unset variable, and would silently
// mean the default.
func Text(p *string) Field {
	return func(value json.RawMessage) (err error) {
		*p, err = Unquote(value)
		if err == nil && *p == "" {
			return errors.New("it is empty: give it a value, or leave it out")
		}
		return err
	}
}

// TextOrEmpty reads any string.
func TextOrEmpty(p *string) Field {
	return func(value json.RawMessage) (err error) {
		*p, err = Unquote(value)
		return err
	}
}

// Key is like Text, but also accepts an unquoted whole number, such as an order number, digit for
// digit.
func Key(p *string) Field {
	return func(value json.RawMessage) error {
		isNumber := value[0] == '-' || value[0] >= '0' && value[0] <= '9'
		if isNumber && !strings.ContainsAny(string(value), ".eE") {
			*p = string(value)
			return nil
		}
		return Text(p)(value)
	}
}

// Bool reads true or false, also in quotes.
func Bool(p *bool) Field {
	return func(value json.RawMessage) error {
		if json.Unmarshal(bytes.Trim(value, `"`), p) != nil {
			return errors.New("give true or false")
		}
		return nil
	}
}

// Number reads a whole number from least to most, which PHP often puts in quotes.
func Number(p *int, least, most int) Field {
	return func(value json.RawMessage) (err error) {
		*p, err = strconv.Atoi(strings.Trim(string(value), `"`))
		if err != nil || *p < least || *p > most {
			return fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return nil
	}
}

// Duration reads "10m", or a number of seconds, which PHP often puts in quotes.
func Duration(p *time.Duration) Field {
	return func(value json.RawMessage) error {
		s, err := Unquote(value)
		if seconds, numberErr := strconv.ParseFloat(string(value), 64); numberErr == nil {
			s = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
		} else if err != nil {
			return errors.New(`give a duration such as "10m", or a number of seconds`)
		}
		*p, err = textfmt.ParseDuration(textfmt.WithSeconds(s))
		return err
	}
}

// PositiveDuration is Duration for a field in which 0 would silently mean "not set".
func PositiveDuration(p *time.Duration) Field {
	return func(value json.RawMessage) error {
		err := Duration(p)(value)
		if err == nil && *p <= 0 {
			return errors.New("give a duration above zero, or leave it out")
		}
		return err
	}
}

// Instant reads RFC 3339 with an offset, or Unix seconds or milliseconds.
func Instant(p *time.Time) Field {
	return func(value json.RawMessage) error {
		s, err := Unquote(value)
		if err != nil {
			s = string(value)
		}
		*p, err = parseInstant(s)
		return err
	}
}

// parseInstant refuses a time whose meaning depends on the zone: the caller's zone is not known
// here.
func parseInstant(s string) (time.Time, error) {
	t, err := textfmt.ParseInstant(s, time.UTC)
	elsewhere, _ := textfmt.ParseInstant(s, time.FixedZone("", 3600))
	if err != nil || !t.Equal(elsewhere) || t.IsZero() {
		return time.Time{}, fmt.Errorf("cannot read %.60q as a time: give RFC 3339 with an offset (2027-05-02T20:55:20Z; in a query + is %%2B), or Unix seconds or milliseconds", s)
	}
	return t, nil
}

// Headers reads an object of strings.
func Headers(p *map[string]string) Field {
	return func(object json.RawMessage) error {
		if IsEmptyArray(object) {
			return nil
		}
		if err := CheckPairs(string(object)); err != nil { // the names too
			return err
		}
		*p = map[string]string{}
		return EachMember(object, func(name string, value json.RawMessage) (err error) {
			if (*p)[name], err = Unquote(value); err != nil {
				return fmt.Errorf("%.60q: %w", name, err)
			}
			return nil
		})
	}
}

// Payload returns the fields that give a job its bytes. JSON is never decoded,
// so no number is rounded. A string stands for its text, as in responses.
func Payload(p *[]byte, limit int) Fields {
	keep := func(payload []byte, err error) error {
		*p = payload
		if len(payload) > limit {
			return tooLarge("it has %d bytes, over the limit of %d: keep the data elsewhere and pass its id", len(payload), limit)
		}
		return err
	}
	return OneOf(Fields{
		"payload": func(value json.RawMessage) error {
			if value[0] != '"' {
				return keep(value, nil)
			}
			s, err := Unquote(value)
			return keep([]byte(s), err)
		},
		"payload_json": func(value json.RawMessage) error { return keep(value, nil) },
		"payload_base64": func(value json.RawMessage) error {
			s, err := Unquote(value)
			payload, decodeErr := base64.StdEncoding.DecodeString(s)
			if cmp.Or(err, decodeErr) != nil {
				return errors.New("give a string in standard Base64, with its padding")
			}
			return keep(payload, nil)
		},
	})
}

// Keys reads an array of up to most keys.
func Keys(p *[]string, most int) Field {
	return func(array json.RawMessage) error {
		err := List(most, func(value json.RawMessage) error {
			*p = append(*p, "")
			return Key(&(*p)[len(*p)-1])(value)
		})(array)
		if _, ok := errors.AsType[*TooLargeError](err); ok {
			return fmt.Errorf("there are over the limit of %d: give fewer", most)
		}
		return err
	}
}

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
