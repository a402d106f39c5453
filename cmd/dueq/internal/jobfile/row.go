package jobfile

import (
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

	"github.com/dueq-go/dueq/internal/timetext"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// A Row is a job in a file: with a State one to restore, and without a new one.
type Row struct {
	Line int
	jobs.Info
	// Only a new job has these.
	In, StartWithin time.Duration
}

// Request returns a row without a State as a job to schedule.
func (r *Row) Request() jobs.Request {
	return jobs.Request{
		Ref: r.Ref, Payload: r.Payload, At: r.Due, In: r.In, MaxAttempts: r.MaxAttempts,
		Headers: r.Headers, Urgent: r.Urgent, StartBy: r.StartBy, StartWithin: r.StartWithin,
	}
}

// A cell is the text of a column or field.
type cell struct{ name, text string }

// has reports whether any of the named cells has text.
func has(cells []cell, names ...string) bool {
	return slices.ContainsFunc(cells, func(c cell) bool { return c.text != "" && slices.Contains(names, c.name) })
}

// fieldNames are those that a row can have, in either format.
var fieldNames = []string{
	"kind", "queue", "key", "at", "in", "payload", "payload_base64", "headers", "max_attempts", "urgent", "start_by", "start_within",
	"state", "first_due", "attempts", "crashes", "error", "cause", "died", "payload_size", "worker", "start", "why",
}

const usualFields = "kind, queue, key, at, in and payload"

var underscores = strings.NewReplacer(" ", "_", "-", "_")

// fieldName reads "Max Attempts" as max_attempts, and due as at.
func fieldName(text string) string {
	if name := underscores.Replace(strings.ToLower(strings.Join(strings.Fields(text), " "))); name != "due" {
		return name
	}
	return "at"
}

func (o *Options) row(line int, cells []cell) (Row, error) {
	row := Row{Line: line}
	for _, c := range cells {
		if c.text == "" {
			continue
		}
		if err := o.set(&row, c); err != nil {
			return row, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	row.Kind, row.Queue = cmp.Or(row.Kind, o.Kind), cmp.Or(row.Queue, o.Queue, jobs.DefaultQueue)
	switch {
	case row.Kind == "":
		return row, errors.New("the row has no kind: give one, or --kind for all rows without")
	case has(cells, "at") && has(cells, "in"):
		return row, errors.New("the row has both at and in: give one")
	case has(cells, "payload") && has(cells, "payload_base64"):
		return row, errors.New("the row has both payload and payload_base64: give one")
	case row.State != "" && has(cells, "in", "start_within"):
		return row, errors.New("a row with a state is restored as it was, so it takes no delay: give at and start_by, or leave the state out")
	case row.State == "" && (row.Attempts != 0 || row.Crashes != 0 || has(cells, "first_due", "error", "cause", "died")):
		return row, errors.New("attempts, crashes, first_due, error, cause and died belong to a job that is restored: give its state too, or leave them out")
	case row.State == "" && len(row.Payload) == 0 && row.PayloadSize > 0:
		return row, errors.New("the row has a payload_size but no payload: give the payload")
	}
	return row, nil
}

var daySerial = regexp.MustCompile(`^\d{5}([.,]\d+)?$`)

func (o *Options) set(r *Row, c cell) (err error) {
	instant := func() (time.Time, error) {
		if daySerial.MatchString(c.text) { // workbooks count from 1900 or 1904, and the file does not say which
			return time.Time{}, fmt.Errorf("%.60s looks like a spreadsheet's count of days: format the column as a date, and save it again", c.text)
		}
		return parseDate(c.text, o.Zone, o.DateOrder)
	}
	switch c.name {
	case "kind":
		r.Kind = c.text
	case "queue":
		r.Queue = c.text
	case "key":
		r.Key = c.text
	case "at":
		r.Due, err = instant()
	case "in":
		r.In, err = timetext.ParseDuration(c.text)
	case "payload":
		r.Payload = []byte(c.text)
	case "payload_base64":
		if r.Payload, err = base64.StdEncoding.DecodeString(c.text); err != nil {
			err = fmt.Errorf("%w: give standard Base64, with its padding", err)
		}
	case "payload_size":
		r.PayloadSize, err = whole(c.text)
	case "headers":
		if json.Unmarshal([]byte(c.text), &r.Headers) != nil {
			err = fmt.Errorf(`cannot read %.60q: give a JSON object of strings, such as {"tenant":"7"}`, c.text)
		} else {
			err = view.CheckPairs(c.text)
		}
	case "max_attempts":
		r.MaxAttempts, err = whole(c.text)
	case "urgent":
		r.Urgent, err = truth(c.text)
	case "start_by":
		r.StartBy, err = instant()
	case "start_within":
		r.StartWithin, err = timetext.ParseDuration(c.text)
	case "state":
		r.State = jobs.State(strings.ToLower(c.text))
	case "first_due":
		r.FirstDue, err = instant()
	case "attempts":
		r.Attempts, err = whole(c.text)
	case "crashes":
		r.Crashes, err = whole(c.text)
	case "error":
		r.Error = c.text
	case "cause":
		r.Cause = jobs.Cause(strings.ToLower(c.text))
	case "died":
		r.Died, err = instant()
	default: // the rest describe a run that does not come along
	}
	return err
}

// A column of numbers with gaps is often saved as 3.0. Three zeros could be thousands.
var zeroFraction = regexp.MustCompile(`[.,]00?$`)

func whole(text string) (int, error) {
	n, err := strconv.Atoi(zeroFraction.ReplaceAllString(text, ""))
	if err != nil || n < 0 {
		return 0, fmt.Errorf("cannot read %.60q: give a whole number", text)
	}
	return n, nil
}

func truth(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "t", "y", "1":
		return true, nil
	case "false", "no", "f", "n", "0":
		return false, nil
	}
	return false, fmt.Errorf("cannot read %.60q: give true or false", text)
}
