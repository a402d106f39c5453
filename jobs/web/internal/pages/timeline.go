package pages

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// A timelineRow is one thing that happened to a job: an outcome, something that it saved or was
// sent, or its result.
type timelineRow struct {
	At time.Time
	// What is the text of the row's badge, and Class is the badge's CSS class.
	What, Class string
	Name, Text  string
	// Event is set for an outcome.
	Event *jobs.Event
}

// eventRows returns a row for each outcome. The history must have the newest outcome first.
func eventRows(f *frame, history []jobs.Event) []timelineRow {
	rows := make([]timelineRow, len(history))
	for i := range history {
		e := &history[i]
		row := timelineRow{At: e.End, What: strings.ReplaceAll(string(e.Type), "_", " "), Class: string(e.Type), Event: e}
		before := slices.IndexFunc(history[i+1:], func(other jobs.Event) bool { return other.Ref == e.Ref })
		switch {
		case e.Ignored: // the job was cancelled or replaced during this run
			row.What, row.Class = "ignored ("+row.What+")", ""
		case e.Type == jobs.EventCancelled && before >= 0 && history[i+1+before].Type == jobs.EventDead:
			row.What = "deleted"
		}
		if e.Err != nil {
			row.Text = e.Err.Error()
		} else if e.Type == jobs.EventRescheduled {
			row.Text = "for " + f.When(e.Due).Exact
		}
		rows[i] = row
	}
	return rows
}

// savedRows returns the latest of a job's steps, waits and signals, the newest first.
func savedRows(f *frame, job *jobs.Info) (rows []timelineRow) {
	for _, s := range slices.Backward(job.Saved) {
		row := timelineRow{At: s.At, What: strings.ReplaceAll(string(s.Type), "_", " "), Class: "saved", Name: s.Name, Text: view.SavedText(s)}
		switch s.Type {
		case jobs.SavedSleep, jobs.SavedWait:
			row.Text = "until " + f.When(s.Until).Exact
		case jobs.SavedWaitAny:
			row.Text += ", until " + f.When(s.Until).Exact
		case jobs.SavedProgress:
			done, total := job.Progress()
			row.Text = number(int(done)) + " of " + number(int(total))
		default:
		}
		rows = append(rows, row)
	}
	return limitRows(f, rows, 2*rowsShown, "saved step", "dueq job show")
}

// resultRows returns the latest result of the job's key, if Redis still has it.
func (s *site) resultRows(ctx context.Context, f *frame, job jobs.Ref) []timelineRow {
	q := hidden.Open(s.c).Store.Whole(job.Queue).For(job.Key)
	result, at, err := q.LastResult(ctx, record.ID{Kind: job.Kind, Key: job.Key})
	if err == nil && !at.IsZero() {
		result, err = q.Codec().Decode(result)
	}
	f.alertIfFailed(err)
	if err != nil || at.IsZero() {
		return nil
	}
	return []timelineRow{{At: at, What: "result", Class: "done", Text: textfmt.ReadableJSON(string(result))}}
}
