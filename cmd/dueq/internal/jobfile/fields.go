package jobfile

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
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
	{"payload", readPayload, writePayload},
	{"payload_base64", readBase64, writeBase64},
	wordField("state", func(r *Row) *jobs.State { return &r.State }),
	numberField("attempts", func(r *Row) *int { return &r.Attempts }),
	numberField("max_attempts", func(r *Row) *int { return &r.MaxAttempts }),
	durationField("timeout", func(r *Row) *time.Duration { return &r.Timeout }),
	numberField("crashes", func(r *Row) *int { return &r.Crashes }),
	{"error", readError, writeError},
	wordField("cause", func(r *Row) *jobs.Cause { return &r.Cause }),
	timeField("died", func(r *Row) *time.Time { return &r.Died }),
	{"first_due", readFirstDue, writeFirstDue},
	timeField("start_by", func(r *Row) *time.Time { return &r.StartBy }),
	boolField("urgent", func(r *Row) *bool { return &r.Urgent }),
	{"headers", readHeaders, writeHeaders},
	textField("group", func(r *Row) *string { return &r.Group }),
	boolField("ordered", func(r *Row) *bool { return &r.Ordered }),
	boolField("skip_dead", func(r *Row) *bool { return &r.SkipDead }),
	textField("place", func(r *Row) *string { return &r.Place }),
	{"debounce", readDebounce, func(r *Row) string { return view.SettingsOf(r.Settings).Debounce }},
	{"debounce_most", readDebounceMost, func(r *Row) string { return view.SettingsOf(r.Settings).DebounceMost }},
	boolField("gather", func(r *Row) *bool { return &r.Gather }),
	durationField("unique_for", func(r *Row) *time.Duration { return &r.UniqueFor }),
	{"tags", readTags, func(r *Row) string { return listText(r.Tags) }},
	textField("after", func(r *Row) *string { return &r.After }),
	durationField("after_timeout", func(r *Row) *time.Duration { return &r.AfterTimeout }),
	textField("waits_for", func(r *Row) *string { return &r.WaitsFor }),
	{"saved", readSaved, func(r *Row) string { return listText(view.SavedOf(r.Saved)) }},
	base64Field("original_base64", func(r *Row) *[]byte { return &r.Original }),
	typedField("setting", func(r *Row) **admin.Setting { return &r.Setting }, parseSetting, settingText),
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
func typedField[T any](name string, place func(*Row) *T, parse func(*Options, string) (T, error), format func(T) string) field {
	return field{
		name: name,
		read: func(o *Options, r *Row, text string) (err error) {
			*place(r), err = parse(o, text)
			return err
		},
		write: func(r *Row) string { return format(*place(r)) },
	}
}

func textField(name string, place func(*Row) *string) field {
	return typedField(name, place, func(_ *Options, text string) (string, error) { return text, nil }, func(text string) string { return text })
}

// wordField is a textField that is read in either case.
func wordField[T ~string](name string, place func(*Row) *T) field {
	return typedField(name, place, func(_ *Options, text string) (T, error) { return T(strings.ToLower(text)), nil }, func(word T) string { return string(word) })
}

func numberField(name string, place func(*Row) *int) field {
	return typedField(name, place, func(_ *Options, text string) (int, error) { return parseWhole(text) }, strconv.Itoa)
}

func boolField(name string, place func(*Row) *bool) field {
	return typedField(name, place, func(_ *Options, text string) (bool, error) { return parseBool(text) }, strconv.FormatBool)
}

func timeField(name string, place func(*Row) *time.Time) field {
	return typedField(name, place, (*Options).parseTime, timeText)
}

func durationField(name string, place func(*Row) *time.Duration) field {
	return typedField(name, place, func(_ *Options, text string) (time.Duration, error) { return textfmt.ParseDuration(text) }, view.DurationText)
}

// base64Field is for bytes that only an export writes.
func base64Field(name string, place func(*Row) *[]byte) field {
	return typedField(name, place, parseExported, base64.StdEncoding.EncodeToString)
}

func skippedField(name string) field {
	return field{name: name, read: func(*Options, *Row, string) error { return nil }}
}

func parseSetting(_ *Options, text string) (*admin.Setting, error) { return admin.ParseSetting(text) }

func settingText(s *admin.Setting) string {
	if s == nil {
		return ""
	}
	text, _ := json.Marshal(s) //nolint:errchkjson // it was read from Redis or from JSON
	return string(text)
}
