package jobfile

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// WriteJSON writes a row as a line of JSON Lines, in one call of w.
func WriteJSON(w io.Writer, r *Row) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	job := view.JobOf(r.Info)
	if job.Size = len(r.Payload); r.State != "" {
		return encoder.Encode(job)
	}
	return encoder.Encode(newJob{
		Ref: job.Ref, At: job.Due, In: durationText(r.In), StartBy: job.StartBy, StartWithin: durationText(r.StartWithin),
		Urgent: r.Urgent, MaxAttempts: r.MaxAttempts, Headers: r.Headers, Payload: job.Payload,
	})
}

// newJob is the shape of a row without a state.
type newJob struct {
	view.Ref
	At          time.Time         `json:"at,omitzero"`
	In          string            `json:"in,omitempty"`
	StartBy     time.Time         `json:"start_by,omitzero"`
	StartWithin string            `json:"start_within,omitempty"`
	Urgent      bool              `json:"urgent,omitempty"`
	MaxAttempts int               `json:"max_attempts,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	view.Payload
}

func durationText(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}

// CSVHeader is the line that comes before those of [WriteCSV].
const CSVHeader = "kind,queue,key,at,payload,payload_base64,state,attempts,max_attempts,crashes,error,cause,died,first_due,start_by,urgent,headers\n"

// WriteCSV writes a job as a row of CSV, in one call of w.
func WriteCSV(w io.Writer, info jobs.Info) error {
	job := view.JobOf(info)
	text, binary := string(info.Payload), ""
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }) {
		text, binary = "", base64.StdEncoding.EncodeToString(info.Payload)
	}
	var headers []byte
	if len(job.Headers) > 0 {
		headers, _ = json.Marshal(job.Headers) // a map of strings cannot fail
	}
	var row bytes.Buffer
	for i, cell := range []string{
		job.Kind, job.Queue, job.Key, timeText(job.Due), text, binary, string(job.State),
		strconv.Itoa(job.Attempts), strconv.Itoa(job.MaxAttempts), strconv.Itoa(job.Crashes),
		strings.ToValidUTF8(job.Error, "\ufffd"), string(job.Cause), timeText(job.Died),
		timeText(job.FirstDue), timeText(job.StartBy), strconv.FormatBool(job.Urgent), string(headers),
	} {
		if i > 0 {
			row.WriteByte(',')
		}
		// Spreadsheets may split at a semicolon or a tab too, and an import trims what has no quotes.
		if cell = guard(cell); strings.ContainsAny(cell, "\",;\t\r\n "+byteOrderMark) {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		row.WriteString(cell)
	}
	row.WriteByte('\n')
	_, err := row.WriteTo(w)
	return err
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format("2006-01-02T15:04:05.000Z07:00")
}
