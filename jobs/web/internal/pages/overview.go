package pages

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/selection"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// lateAfter is how long a due job waits before its queue is shown as late.
const lateAfter = time.Second

// Tones, as style.css names them.
const (
	good = "good"
	warn = "warn"
	bad  = "bad"
)

type overviewPage struct {
	*frame
	Rows    []*queueRow
	Paging  *paging
	Verdict verdict
	Due     admin.Queue // the sums
	Charts  []chart
}

// A queueRow is a queue, and what the doctor says of why its jobs wait or fail.
type queueRow struct {
	*admin.Queue
	Findings []doctor.Finding // the worst first
	Button   pauseButton
}

// A verdict answers "are jobs on time and succeeding, and if not, why?".
type verdict struct {
	Tone, Title, Text string
	// Link leads to the cause, under the words LinkText.
	Link, LinkText string
	// failing is the queue whose errors are the cause, if there is such a queue.
	failing string
	// isDying says that the cause is among that queue's dead jobs, not its retrying jobs.
	isDying bool
}

func (f *frame) row(q *admin.Queue) *queueRow {
	row := &queueRow{Queue: q, Findings: f.findings[q.Name]}
	slices.SortStableFunc(row.Findings, func(a, b doctor.Finding) int { return cmp.Compare(toneOf(a), toneOf(b)) })
	return row
}

// toneOf never returns good: even a finding that is no fault is a reason why jobs wait.
func toneOf(d doctor.Finding) string {
	if d.Status == doctor.SeverityProblem {
		return bad
	}
	return warn
}

func (s *site) overview(ctx context.Context, r *http.Request, f *frame) (any, error) {
	f.Title, f.NavEntry = "Overview", "overview"
	p := overviewPage{frame: f}
	for i := range f.Queues {
		q := &f.Queues[i]
		p.Rows = append(p.Rows, f.row(q))
		p.Due.DueInMinute += q.DueInMinute
		p.Due.DueInHour += q.DueInHour
		p.Due.DueInDay += q.DueInDay
	}
	byUrgency := slices.Clone(p.Rows)
	slices.SortStableFunc(byUrgency, func(a, b *queueRow) int { return b.urgency() - a.urgency() })
	p.Verdict = overallVerdict(byUrgency, len(f.Alerts) > 0)
	if queue := p.Verdict.failing; queue != "" {
		p.Verdict.Text += s.commonestError(ctx, queue, p.Verdict.isDying)
	}
	if f.QueuesUnknown {
		p.Verdict = verdict{Tone: bad, Title: "The queues cannot be listed", Text: "Whether jobs are late is unknown."}
	}
	// If all queues fit on one page, they stay in the order of their names.
	if len(p.Rows) > rowsShown {
		p.Rows = byUrgency
	}
	p.Rows, p.Paging = pageOf(r, "", p.Rows)
	var readable []string
	for _, row := range p.Rows {
		row.Button = newPauseButton(r, row.Name, "", row.Flow)
		if row.Err == nil {
			readable = append(readable, row.Name)
		}
	}
	p.Charts = s.charts(ctx, f, readable, store.LastHour)
	return p, nil
}

// commonestError returns a sentence about the commonest error among a queue's dead or retrying
// jobs, or "".
func (s *site) commonestError(ctx context.Context, queue string, ofDead bool) string {
	const sample = 100
	list, _ := s.admin.Errors(ctx, queue, sample) // after an error the verdict lacks only this sentence
	if len(list.Errors) == 0 {
		return ""
	}
	most := slices.MaxFunc(list.Errors, func(a, b selection.ErrorSummary) int {
		if ofDead {
			return a.Dead - b.Dead
		}
		return a.Retrying - b.Retrying
	})
	return " The commonest error: `" + strings.ReplaceAll(errorLine(160, most.Error), "`", "'") + "`"
}

// Tone returns the tone of the queue's worst finding.
func (row *queueRow) Tone() string {
	switch {
	case row.Err != nil:
		return bad
	case len(row.Findings) > 0:
		return toneOf(row.Findings[0])
	default:
		return good
	}
}

// IsLate reports whether a due job has waited long enough to show.
func (row *queueRow) IsLate() bool { return row.Late.Duration() >= lateAfter }

// IsHeldUp reports whether jobs whose time has come do not run. That includes jobs that are put
// off, stuck, or in a held group, which do not count as late.
func (row *queueRow) IsHeldUp() bool {
	return slices.ContainsFunc(row.Findings, func(d doctor.Finding) bool {
		return !d.IsAboutFailures() && (row.Ready > 0 || d.Check != "paused" && d.Check != "workers" && d.Check != "handlers")
	})
}

// A badge is a short text in a tone's colour.
type badge struct{ Tone, Text string }

// Reasons gives every cause that applies, since fixing only one of two causes changes nothing.
func (row *queueRow) Reasons() (reasons []badge) {
	for _, d := range row.Findings {
		if !slices.ContainsFunc(reasons, func(r badge) bool { return r.Text == d.Brief }) {
			reasons = append(reasons, badge{toneOf(d), d.Brief})
		}
	}
	return reasons
}

// Counts links to the queue's jobs in each state.
func (row *queueRow) Counts() (counts []tab) {
	for _, state := range states {
		counts = append(counts, tab{Name: string(state), Link: link(string(state), "queue", row.Name), Count: countJobs(row.Queue, state)})
	}
	return counts
}

// urgency is higher the more a queue needs attention.
func (row *queueRow) urgency() int {
	tone := row.Tone()
	signs := [...]bool{row.Err != nil, tone == bad, row.IsLate(), row.IsHeldUp(), tone == warn, row.Dead > 0, row.Ready+row.Processing > 0, row.Scheduled > 0, true}
	return len(signs) - slices.Index(signs[:], true)
}

// overallVerdict returns the overview's verdict. The rows must be sorted with the most urgent
// first. Among the most urgent queues, the verdict is about the queue that is furthest behind.
func overallVerdict(rows []*queueRow, alerts bool) verdict {
	if len(rows) == 0 {
		return verdict{Title: "No queues yet", Text: "A queue appears with its first job or worker."}
	}
	worst, troubled := rows[0], 0
	for _, row := range rows {
		if row.Tone() != good {
			troubled++
		}
		if row.Late > worst.Late && row.urgency() == worst.urgency() {
			worst = row
		}
	}
	name := "Queue " + clip(48, worst.Name)
	switch {
	case worst.Err != nil:
		return verdict{Tone: bad, Title: name + " cannot be read", Text: "Whether its jobs are late is unknown."}
	case troubled == 0 && alerts:
		return verdict{Tone: warn, Title: "Nothing is late yet", Text: "Jobs will be late unless the fault above is mended."}
	case troubled == 0:
		return healthyVerdict(rows)
	}
	first := worst.Findings[0]
	v := verdict{
		Tone: worst.Tone(), Title: name + ": " + clip(80, first.Brief), Text: capital(clip(300, textfmt.FirstLine(first.Seen))) + ".",
		Link: link("queue", "queue", worst.Name), LinkText: "See the queue",
	}
	switch {
	case first.IsAboutFailures():
		v.Link, v.LinkText, v.failing, first.Remedy = link("errors", "queue", worst.Name), "See the errors", worst.Name, ""
		v.isDying = first.Check == "dying"
	case first.Check == "handlers":
		v.Link, v.LinkText = link("workers"), "See its output"
	case worst.IsLate():
		v.Title = name + " is " + duration(worst.Late.Duration()) + " late"
	}
	if first.Remedy != "" {
		v.Text += " " + capital(first.Remedy) + "."
	}
	if troubled > 1 {
		v.Text += fmt.Sprintf(" %s of %s queues need a look.", number(troubled), number(len(rows)))
	}
	return v
}

// healthyVerdict is the verdict if no queue has a finding. It still mentions jobs that failed
// earlier.
func healthyVerdict(rows []*queueRow) verdict {
	v := verdict{Tone: good, Title: "All jobs are on time", Text: "No due job has waited as long as a second, and none has died lately."}
	var retrying, dead int
	for _, row := range rows {
		retrying, dead = retrying+row.Retrying, dead+row.Dead
	}
	if retrying+dead > 0 {
		v.Link, v.LinkText = link("errors"), number(retrying)+" retrying, and "+number(dead)+" dead from earlier"
	}
	return v
}
