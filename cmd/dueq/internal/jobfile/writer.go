package jobfile

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/view"
)

// WriteJSON writes a row as a line of JSON Lines, in one call of w.
func WriteJSON(w io.Writer, r *Row) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	if r.Setting != nil {
		return encoder.Encode(map[string]*admin.Setting{"setting": r.Setting})
	}
	if r.isNew() {
		return encoder.Encode(struct {
			view.Request
			Size int `json:"payload_size"`
		}{view.RequestOf(r.Request()), len(r.Payload)})
	}
	info := r.Info
	info.PayloadSize = len(info.Payload) // the payload may have been edited
	job := view.JobOf(info)
	job.Revision = "" // it means nothing in another store
	return encoder.Encode(job)
}

// CSVHeader returns the line that comes before the lines of [WriteCSV].
func CSVHeader() string {
	return strings.Join(view.Each(csvColumns, func(f field) string { return f.name }), ",") + "\n"
}

// WriteCSV writes a row of an export as CSV, in one call of w.
func WriteCSV(w io.Writer, r *Row) error {
	var row bytes.Buffer
	for i, column := range csvColumns {
		if i > 0 {
			row.WriteByte(',')
		}
		if r.Setting != nil && column.name != "setting" {
			continue
		}
		// Spreadsheets may split at a semicolon or a tab too, and an import trims what has no quotes.
		cell := guard(column.write(r))
		if strings.ContainsAny(cell, "\",;\t\r\n "+byteOrderMark) {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		row.WriteString(cell)
	}
	row.WriteByte('\n')
	_, err := row.WriteTo(w)
	return err
}
