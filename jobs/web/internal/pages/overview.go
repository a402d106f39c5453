package pages

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// A queue is late from lateAfter, and badly so from veryLateAfter.
const (
	lateAfter     = time.Second
	veryLateAfter = time.Minute
)

// Tones, as style.css names them.
const (
	good = "good"
	warn = "warn"
	bad  = "bad"
)

type overviewPage struct {
	*frame
	Rows    []queueRow
	Verdict verdict
	Due     jobs.QueueInfo // the sums
}

type queueRow struct {
	jobs.QueueInfo
	Tone    string
	Reasons []reason
	Counts  []tab
}

// A reason is a thing that holds a queue back, or would.
type reason struct{ Tone, Text string }

// A verdict answers "are jobs late, and why?".
type verdict struct{ Tone, Title, Text string }

func (s *site) overview(_ context.Context, _ *http.Request, f *frame) (any, error) {
	f.Title, f.Here = "Overview", "overview"
	p := overviewPage{frame: f}
	for _, q := range f.Queues {
		row := queueRow{QueueInfo: q, Tone: lateness(q), Reasons: reasons(q, f.Leader)}
		for _, state := range states {
			row.Counts = append(row.Counts, tab{Name: string(state), Link: link(string(state), "queue", q.Name), Count: depth(q, state)})
		}
		p.Rows = append(p.Rows, row)
		p.Due.DueInMinute += q.DueInMinute
		p.Due.DueInHour += q.DueInHour
		p.Due.DueInDay += q.DueInDay
	}
	p.Verdict = judge(p.Rows, len(f.Alerts) > 0)
	return p, nil
}

func lateness(q jobs.QueueInfo) string {
	switch {
	case q.Late >= veryLateAfter || q.Err != nil:
		return bad
	case q.Late >= lateAfter:
		return warn
	default:
		return good
	}
}

// reasons gives every cause that holds, since mending one of two changes nothing.
func reasons(q jobs.QueueInfo, leader string) []reason {
	if q.Err != nil {
		return []reason{{bad, "cannot be read"}}
	}
	var all []reason
	add := func(holds bool, tone, text string) {
		if holds {
			all = append(all, reason{tone, text})
		}
	}
	toneIf := func(holds bool, tone string) string {
		if holds {
			return tone
		}
		return ""
	}
	unmoved := !q.NextDue.IsZero() && q.Now.Sub(q.NextDue) >= lateAfter
	waiting := q.Late >= lateAfter && q.Ready > 0 && !q.Paused && q.Workers > 0
	full := q.Concurrency > 0 && q.Processing >= q.Concurrency
	rated := q.Rate.Starts > 0

	add(q.Paused && q.Resumes.IsZero(), warn, "paused")
	add(q.Paused && !q.Resumes.IsZero(), warn, "paused for another "+span(q.Resumes.Sub(q.Now)))
	add(leader == "" && q.Scheduled > 0, bad, "no mover")
	add(leader != "" && unmoved, warn, "the mover is behind")
	add(q.Workers == 0, toneIf(q.Scheduled+q.Ready+q.Processing > 0, bad), "no worker")
	add(q.Concurrency > 0, toneIf(waiting && full, warn), "limited to "+number(q.Concurrency)+" at a time")
	add(rated, toneIf(waiting && !full, warn), "limited to "+q.Rate.String())
	add(waiting && !full && !rated, warn, "workers are busy")
	return all
}

func judge(rows []queueRow, alerts bool) verdict {
	var worst queueRow
	late := 0
	for _, row := range rows {
		if row.Err != nil {
			return verdict{bad, "Queue " + clip(48, row.Name) + " cannot be read", "Whether its jobs are late is unknown."}
		}
		if row.Late >= lateAfter {
			late++
		}
		if row.Late > worst.Late {
			worst = row
		}
	}
	switch {
	case len(rows) == 0:
		return verdict{"", "No queues yet", "A queue appears with its first job or worker."}
	case late == 0 && alerts:
		return verdict{warn, "Nothing is late yet", "Jobs will be late unless the fault above is mended."}
	case late == 0:
		return verdict{good, "All jobs are on time", "No due job has waited as long as a second."}
	}
	var causes []string
	for _, r := range worst.Reasons {
		if r.Tone != "" {
			causes = append(causes, r.Text)
		}
	}
	var text string
	if len(causes) > 0 {
		text = capital(strings.Join(causes, ", ")) + ". "
	}
	if worst.Ready > 0 {
		text += count(worst.Ready, "job") + " ready and waiting. "
	}
	if late > 1 {
		text += fmt.Sprintf("%d of %d queues are late.", late, len(rows))
	}
	return verdict{worst.Tone, "Queue " + clip(48, worst.Name) + " is " + span(worst.Late) + " late", strings.TrimSpace(text)}
}
