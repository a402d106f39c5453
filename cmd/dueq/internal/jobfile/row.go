package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

// A Row is a job in a file. A row with a State is a job to restore, and a row without one is a new
// job.
type Row struct {
	Line int
	jobs.Info
	In time.Duration // only a new job has a delay
	// Setting is set, and nothing else, for a row of an export that is not a job.
	Setting *admin.Setting
}

func (r *Row) isNew() bool { return r.State == "" }

// Request returns a new row as a job to schedule.
func (r *Row) Request() jobs.Request {
	request := r.Info.Request()
	request.In = r.In
	return request
}

// A cell is the text of a column or field.
type cell struct{ name, text string }

// has reports whether any of the named cells has text.
func has(cells []cell, names ...string) bool {
	return slices.ContainsFunc(cells, func(c cell) bool { return c.text != "" && slices.Contains(names, c.name) })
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

// row reads the cells into a Row, and checks that they fit together.
func (o *Options) row(line int, cells []cell) (Row, error) {
	row := Row{Line: line}
	for _, c := range cells {
		if c.text == "" {
			continue
		}
		if err := fieldsByName[c.name].read(o, &row, c.text); err != nil {
			return row, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	if row.Setting != nil {
		if slices.ContainsFunc(cells, func(c cell) bool { return c.text != "" && c.name != "setting" }) {
			return row, errors.New("the row has a setting and more: give the job a row of its own")
		}
		return row, nil
	}
	row.Kind, row.Queue = cmp.Or(row.Kind, o.Kind), cmp.Or(row.Queue, o.Queue, jobs.DefaultQueue)
	switch {
	case row.Kind == "":
		return row, errors.New("the row has no kind: give one, or --kind for all rows without")
	case has(cells, "at") && has(cells, "in"):
		return row, errors.New("the row has both at and in: give one")
	case has(cells, "payload") && has(cells, "payload_base64"):
		return row, errors.New("the row has both payload and payload_base64: give one")
	case !row.isNew() && has(cells, "in", "start_within"):
		return row, errors.New("a row with a state is restored as it was, so it takes no delay: give at and start_by, or leave the state out")
	case row.isNew() && (row.Attempts != 0 || row.Crashes != 0 || has(cells, "first_due", "error", "cause", "died")):
		return row, errors.New("attempts, crashes, first_due, error, cause and died belong to a job that is restored: give its state too, or leave them out")
	case has(cells, "debounce_most") && !has(cells, "debounce"):
		return row, errors.New("debounce_most belongs to a debounce: give that too, or leave it out")
	case row.isNew() && has(cells, "place", "saved", "waits_for", "original_base64"):
		return row, errors.New("place, saved, waits_for and original_base64 belong to a job that is restored: give its state too, or leave them out")
	case row.isNew() && len(row.Payload) == 0 && row.PayloadSize > 0:
		return row, errors.New("the row has a payload_size but no payload: give the payload")
	}
	return row, nil
}
