package jobfile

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
	"unicode"
	"unicode/utf8"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

func readPayload(_ *Options, r *Row, text string) error {
	r.Payload = []byte(text)
	return nil
}

func writePayload(r *Row) string {
	if isBinary(r.Payload) {
		return ""
	}
	return string(r.Payload)
}

func readBase64(_ *Options, r *Row, text string) (err error) {
	if r.Payload, err = base64.StdEncoding.DecodeString(text); err != nil {
		return fmt.Errorf("%w: give standard Base64, with its padding", err)
	}
	return nil
}

func parseExported(_ *Options, text string) ([]byte, error) {
	b, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, errors.New("it is not base64: take it from an export, or leave it out")
	}
	return b, nil
}

func writeBase64(r *Row) string {
	if !isBinary(r.Payload) {
		return ""
	}
	return base64.StdEncoding.EncodeToString(r.Payload)
}

func isBinary(payload []byte) bool {
	return !utf8.Valid(payload) || bytes.ContainsFunc(payload, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) })
}

func readError(_ *Options, r *Row, text string) error {
	r.Error = text
	return nil
}

func writeError(r *Row) string { return strings.ToValidUTF8(r.Error, "\ufffd") }

func readFirstDue(o *Options, r *Row, text string) (err error) {
	r.FirstDue, err = o.parseTime(text)
	return err
}

func writeFirstDue(r *Row) string {
	if r.FirstDue.Equal(r.Due) {
		return ""
	}
	return timeText(r.FirstDue)
}

func readHeaders(_ *Options, r *Row, text string) error {
	if !input.IsEmptyArray([]byte(text)) && json.Unmarshal([]byte(text), &r.Headers) != nil {
		return fmt.Errorf(`cannot read %.60q: give a JSON object of strings, such as {"tenant":"7"}`, text)
	}
	return input.CheckPairs(text)
}

func writeHeaders(r *Row) string {
	if len(r.Headers) == 0 {
		return ""
	}
	text, _ := json.Marshal(r.Headers) // a map of strings cannot fail
	return string(text)
}

var daySerial = regexp.MustCompile(`^\d{5}([.,]\d+)?$`)

func (o *Options) parseTime(text string) (time.Time, error) {
	if daySerial.MatchString(text) { // workbooks count from 1900 or 1904, and the file does not say which
		return time.Time{}, fmt.Errorf("%.60s looks like a spreadsheet's count of days: format the column as a date, and save it again", text)
	}
	return parseDate(text, o.Zone, o.DateOrder)
}

// zeroFraction matches the ".0" of "3.0", as whole numbers are often saved in a column with gaps.
// It does not match three zeros, which could mean thousands.
var zeroFraction = regexp.MustCompile(`[.,]00?$`)

func parseWhole(text string) (int, error) {
	n, err := strconv.Atoi(zeroFraction.ReplaceAllString(text, ""))
	if err != nil || n < 0 {
		return 0, fmt.Errorf("cannot read %.60q: give a whole number", text)
	}
	return n, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "t", "y", "1":
		return true, nil
	case "false", "no", "f", "n", "0":
		return false, nil
	}
	return false, fmt.Errorf("cannot read %.60q: give true or false", text)
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z07:00")
}

func readDebounce(_ *Options, r *Row, text string) (err error) {
	r.Debounce = cmp.Or(r.Debounce, &jobs.DebounceTimes{})
	r.Debounce.Quiet, err = textfmt.ParseDuration(text)
	return err
}

func readDebounceMost(_ *Options, r *Row, text string) (err error) {
	r.Debounce = cmp.Or(r.Debounce, &jobs.DebounceTimes{})
	r.Debounce.Most, err = textfmt.ParseDuration(text)
	return err
}

func readTags(_ *Options, r *Row, text string) error {
	if json.Unmarshal([]byte(text), &r.Tags) != nil {
		return fmt.Errorf(`cannot read %.60q: give a JSON array of strings, such as ["campaign:7"]`, text)
	}
	return input.CheckPairs(text)
}

func readSaved(_ *Options, r *Row, text string) error {
	var shapes []view.Saved
	if json.Unmarshal([]byte(text), &shapes) != nil {
		return errors.New("it is not as dueq wrote it: take it from an export, or leave it out")
	}
	for _, s := range shapes {
		if s.Text != nil {
			s.Base64 = []byte(*s.Text)
		}
		r.Saved = append(r.Saved, jobs.Saved{Type: s.Type, Name: s.Name, At: s.At, Until: s.Until, Value: s.Base64})
	}
	return input.CheckPairs(text)
}

// listText returns a JSON array, or "" for an empty one.
func listText[T string | view.Saved](items []T) string {
	if len(items) == 0 {
		return ""
	}
	text, _ := json.Marshal(items) //nolint:errchkjson // strings, and times that Redis can hold
	return string(text)
}
