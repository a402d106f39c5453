package jobfile

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

// A field is a column of CSV, or a member of a line of JSON.
type field struct {
	name  string
	read  func(o *Options, r *Row, text string) error
	write func(*Row) string // for CSV
}

// csvColumns are the fields that an export to CSV has, in its order.
var csvColumns = []field{
	textField("kind", func(r *Row) *string { return &r.Kind }),
	textField("queue", func(r *Row) *string { return &r.Queue }),
	textField("key", func(r *Row) *string { return &r.Key }),
	timeField("at", func(r *Row) *time.Time { return &r.Due }),
	typedField("payload", func(r *Row) *[]byte { return &r.Payload }, asIs, textPayload),
	typedField("payload_base64", func(r *Row) *[]byte { return &r.Payload }, parseBase64, binaryPayload),
	wordField("state", func(r *Row) *jobs.State { return &r.State }),
	numberField("attempts", func(r *Row) *int { return &r.Attempts }),
	numberField("max_attempts", func(r *Row) *int { return &r.MaxAttempts }),
	durationField("timeout", func(r *Row) *time.Duration { return &r.Timeout }),
	numberField("crashes", func(r *Row) *int { return &r.Crashes }),
	typedField("error", func(r *Row) *string { return &r.Error }, asIs, validText),
	wordField("cause", func(r *Row) *jobs.Cause { return &r.Cause }),
	timeField("died", func(r *Row) *time.Time { return &r.Died }),
	{"first_due", readTime(func(r *Row) *time.Time { return &r.FirstDue }), writeFirstDue},
	timeField("start_by", func(r *Row) *time.Time { return &r.StartBy }),
	boolField("urgent", func(r *Row) *bool { return &r.Urgent }),
	typedField("headers", func(r *Row) *map[string]string { return &r.Headers }, parseHeaders, jsonText),
	textField("group", func(r *Row) *string { return &r.Group }),
	boolField("ordered", func(r *Row) *bool { return &r.Ordered }),
	boolField("skip_dead", func(r *Row) *bool { return &r.SkipDead }),
	textField("place", func(r *Row) *string { return &r.Place }),
	{"debounce", readDebounce, func(r *Row) string { return view.SettingsOf(r.Settings).Debounce }},
	{"debounce_most", readDebounceMost, func(r *Row) string { return view.SettingsOf(r.Settings).DebounceMost }},
	boolField("gather", func(r *Row) *bool { return &r.Gather }),
	durationField("unique_for", func(r *Row) *time.Duration { return &r.UniqueFor }),
	typedField("tags", func(r *Row) *[]string { return &r.Tags }, parseTags, jsonText),
	textField("after", func(r *Row) *string { return &r.After }),
	durationField("after_timeout", func(r *Row) *time.Duration { return &r.AfterTimeout }),
	textField("waits_for", func(r *Row) *string { return &r.WaitsFor }),
	{"saved", readSaved, func(r *Row) string { return jsonText(view.SavedOf(r.Saved)) }},
	typedField("original_base64", func(r *Row) *[]byte { return &r.Original }, parseOriginal, base64.StdEncoding.EncodeToString),
	typedField("setting", func(r *Row) **admin.Setting { return &r.Setting }, admin.ParseSetting, settingText),
}

// otherFields can be read from either format too.
var otherFields = []field{
	durationField("in", func(r *Row) *time.Duration { return &r.In }),
	durationField("start_within", func(r *Row) *time.Duration { return &r.StartWithin }),
	numberField("payload_size", func(r *Row) *int { return &r.PayloadSize }),
	boolField("has_saved", func(r *Row) *bool { return &r.HasSaved }),
	// These describe a run, which is not imported.
	skippedField("worker"), skippedField("start"), skippedField("why"), skippedField("revision"),
}

var fieldsByName = func() map[string]field {
	byName := map[string]field{}
	for _, f := range slices.Concat(csvColumns, otherFields) {
		byName[f.name] = f
	}
	return byName
}()

func isField(name string) bool {
	_, found := fieldsByName[name]
	return found
}

// typedField returns a field whose value, at place in a row, is read by parse and written by format.
func typedField[T any](name string, place func(*Row) *T, parse func(string) (T, error), format func(T) string) field {
	return field{
		name: name,
		read: func(_ *Options, r *Row, text string) (err error) {
			*place(r), err = parse(text)
			return err
		},
		write: func(r *Row) string { return format(*place(r)) },
	}
}

func textField(name string, place func(*Row) *string) field {
	return typedField(name, place, asIs, func(text string) string { return text })
}

// wordField is a textField that is read in upper or lower case.
func wordField[T ~string](name string, place func(*Row) *T) field {
	parse := func(text string) (T, error) { return T(strings.ToLower(text)), nil }
	return typedField(name, place, parse, func(word T) string { return string(word) })
}

func numberField(name string, place func(*Row) *int) field {
	return typedField(name, place, parseWhole, strconv.Itoa)
}

func boolField(name string, place func(*Row) *bool) field {
	return typedField(name, place, parseBool, strconv.FormatBool)
}

func durationField(name string, place func(*Row) *time.Duration) field {
	return typedField(name, place, textfmt.ParseDuration, view.DurationText)
}

func timeField(name string, place func(*Row) *time.Time) field {
	return field{name, readTime(place), func(r *Row) string { return timeText(*place(r)) }}
}

func skippedField(name string) field {
	return field{name: name, read: func(*Options, *Row, string) error { return nil }}
}

func asIs[T string | []byte](text string) (T, error) { return T(text), nil }

func validText(text string) string { return strings.ToValidUTF8(text, "\ufffd") }

func parseBase64(text string) ([]byte, error) {
	payload, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, fmt.Errorf("%w: give standard Base64, with its padding", err)
	}
	return payload, nil
}

// parseOriginal is parseBase64 for bytes that only an export writes.
func parseOriginal(text string) ([]byte, error) {
	original, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, errors.New("it is not base64: take it from an export, or leave it out")
	}
	return original, nil
}

// textPayload returns the cell under payload, which is empty for a binary payload.
func textPayload(payload []byte) string {
	if isBinary(payload) {
		return ""
	}
	return string(payload)
}

// binaryPayload returns the cell under payload_base64, which is empty for a text.
func binaryPayload(payload []byte) string {
	if !isBinary(payload) {
		return ""
	}
	return base64.StdEncoding.EncodeToString(payload)
}

func isBinary(payload []byte) bool {
	return !utf8.Valid(payload) || bytes.ContainsFunc(payload, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) })
}

func writeFirstDue(r *Row) string {
	if r.FirstDue.Equal(r.Due) {
		return ""
	}
	return timeText(r.FirstDue)
}

func parseHeaders(text string) (headers map[string]string, err error) {
	if !input.IsEmptyArray([]byte(text)) && json.Unmarshal([]byte(text), &headers) != nil {
		return nil, fmt.Errorf(`cannot read %.60q: give a JSON object of strings, such as {"tenant":"7"}`, text)
	}
	return headers, input.CheckPairs(text)
}

var daySerial = regexp.MustCompile(`^\d{5}([.,]\d+)?$`)

func readTime(place func(*Row) *time.Time) func(*Options, *Row, string) error {
	return func(o *Options, r *Row, text string) (err error) {
		// Workbooks count days from 1900 or 1904, and the file does not say which.
		if daySerial.MatchString(text) {
			return fmt.Errorf("%.60s looks like a spreadsheet's count of days: format the column as a date, and save it again", text)
		}
		*place(r), err = parseDate(text, o.Zone, o.DateOrder)
		return err
	}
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

func parseTags(text string) (tags []string, err error) {
	if json.Unmarshal([]byte(text), &tags) != nil {
		return nil, fmt.Errorf(`cannot read %.60q: give a JSON array of strings, such as ["campaign:7"]`, text)
	}
	return tags, input.CheckPairs(text)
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

// jsonText returns items as a JSON array or object, or "" if there are none.
func jsonText[T []string | []view.Saved | map[string]string](items T) string {
	if len(items) == 0 {
		return ""
	}
	text, _ := json.Marshal(items) //nolint:errchkjson // strings, and times that Redis can hold
	return string(text)
}

func settingText(s *admin.Setting) string {
	if s == nil {
		return ""
	}
	text, _ := json.Marshal(s) //nolint:errchkjson // it was read from Redis or from JSON
	return string(text)
}
