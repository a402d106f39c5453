package pages

import (
	"context"
	"fmt"
	"net/http"
	"slices"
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
	Paging  *paging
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

func (s *site) overview(_ context.Context, r *http.Request, f *frame) (any, error) {
	f.Title, f.Here = "Overview", "overview"
	p := overviewPage{frame: f}
	leader := f.Leader
	if f.LeaderUnknown {
		leader = "unknown" // which is not to say that none leads
	}
	for _, q := range f.Queues {
		p.Rows = append(p.Rows, queueRow{QueueInfo: q, Tone: lateness(q), Reasons: reasons(q, leader)})
		p.Due.DueInMinute += q.DueInMinute
		p.Due.DueInHour += q.DueInHour
		p.Due.DueInDay += q.DueInDay
	}
	p.Verdict = judge(p.Rows, len(f.Alerts) > 0)
	if f.QueuesUnknown {
		p.Verdict = verdict{bad, "The queues cannot be listed", "Whether jobs are late is unknown."}
	}
	// While all fit, they stay in the order of their names, so that no row moves under the pointer.
	if len(p.Rows) > rowsShown {
		slices.SortStableFunc(p.Rows, func(a, b queueRow) int { return b.urgency() - a.urgency() })
	}
	p.Rows, p.Paging = pageOf(r, "", p.Rows)
	for i := range p.Rows {
		row := &p.Rows[i]
		for _, state := range states {
			row.Counts = append(row.Counts, tab{Name: string(state), Link: link(string(state), "queue", row.Name), Count: depth(row.QueueInfo, state)})
		}
	}
	return p, nil
}

// urgency is higher the more a queue needs a look.
func (row *queueRow) urgency() int {
	has := func(tone string) bool {
		return slices.ContainsFunc(row.Reasons, func(r reason) bool { return r.Tone == tone })
	}
	signs := []bool{row.Tone == bad, row.Tone == warn, has(bad), has(warn), row.Dead > 0, row.Ready+row.Processing > 0, row.Scheduled > 0, true}
	return len(signs) - slices.Index(signs, true)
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
	rated := q.Rate.Starts > 0
	full := q.Concurrency > 0 && (q.Processing >= q.Concurrency || q.Limited && !rated)

	add(q.Paused && q.Resumes.IsZero(), warn, "paused")
	add(q.Paused && !q.Resumes.IsZero(), warn, "paused for another "+span(q.Resumes.Sub(q.Now)))
	add(leader == "" && q.Scheduled > 0, bad, "no mover")
	add(leader != "" && unmoved, warn, "the mover is behind")
	add(q.Workers == 0, toneIf(q.Scheduled+q.Ready+q.Processing > 0, bad), "no worker")
	add(q.Concurrency > 0, toneIf(waiting && full, warn), "limited to "+number(q.Concurrency)+" at a time")
	add(rated, toneIf(waiting && !full && q.Limited, warn), "limited to "+q.Rate.String())
	add(q.Suspects > 0, warn, count(q.Suspects, "suspect")+" of killing a worker, run one at a time")
	add(waiting && !full && !q.Limited && q.Ready > q.Suspects, warn, "workers are busy")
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
