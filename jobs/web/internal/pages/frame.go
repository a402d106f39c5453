package pages

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web/internal/access"
)

// A frame is the part that all pages share: the navigation, notices, alerts and the queues' state.
type frame struct {
	Config
	// Caller is the name of the token that is signed in.
	Caller string
	// MayProduce and MayOperate say which actions to offer.
	MayProduce, MayOperate bool
	Title                  string
	// NavEntry is the entry of the navigation that the page belongs to.
	NavEntry string
	// HideNav leaves out the navigation. Live makes the page refresh itself.
	HideNav, Live bool
	SearchText    string
	Notice        string
	Alerts        []alert

	// Now is in the viewer's zone, and on Redis's clock if there is a queue to ask.
	Now    time.Time
	Queues []admin.Queue
	// SurveyAge is how old Queues is, if it was not read for this page.
	SurveyAge time.Duration
	// findings say why jobs wait or fail, by queue.
	findings map[string][]doctor.Finding
	Leader   string
	// These say that the movers' lock, or the list of queues, could not be read.
	LeaderUnknown, QueuesUnknown bool

	status int
}

// An alert is a banner about something that needs attention.
type alert struct{ Title, Text string }

func (s *site) frame(r *http.Request) *frame {
	zone := viewerZone(r)
	caller := access.From(r.Context())
	return &frame{
		Config: s.cfg, Caller: caller.Name, MayProduce: caller.May(access.Produce) && !s.cfg.ReadOnly, MayOperate: caller.May(access.Operate) && !s.cfg.ReadOnly,
		Notice: notice(r.URL.Query(), zone), Now: time.Now().In(zone), status: http.StatusOK,
	}
}

// survey reads the leader and the queues into f. Its cost does not grow with the number of jobs.
func (s *site) survey(ctx context.Context, r *http.Request, f *frame) error {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	// Read the movers' lock and the queues concurrently: in a cluster, one of the two may be on a
	// shard that is down.
	var (
		reading sync.WaitGroup
		lockErr error
	)
	reading.Go(func() { f.Leader, lockErr = s.admin.Leader(ctx) })
	seen, err := s.surveyCache.get(ctx, refOf(r).Queue)
	reading.Wait()
	f.Queues = seen.queues
	f.LeaderUnknown, f.QueuesUnknown = lockErr != nil, err != nil
	if f.LeaderUnknown && f.QueuesUnknown {
		return lockErr
	}
	f.alertIfFailed(cmp.Or(lockErr, err))
	if f.Leader == "" && !f.LeaderUnknown {
		f.Alerts = append(f.Alerts, alert{"No mover leads.", "Scheduled jobs do not become ready, and cron does not fire. Start `dueq mover`"})
	}
	f.findings = map[string][]doctor.Finding{}
	for _, d := range seen.found {
		f.findings[d.Queue] = append(f.findings[d.Queue], d)
	}
	var unread, unserved, relays []alert
	for _, q := range f.Queues {
		if q.Err != nil {
			unread = append(unread, alert{"A queue cannot be read.", q.Err.Error()})
			continue
		}
		f.Now = q.Now.In(f.Now.Location())
		if i := slices.IndexFunc(f.findings[q.Name], func(d doctor.Finding) bool { return d.Check == "workers" }); i >= 0 {
			unserved = append(unserved, alert{"Queue " + clip(48, q.Name) + " has no worker.", capital(f.findings[q.Name][i].Remedy)})
		}
	}
	if !seen.now.IsZero() {
		f.Now, f.SurveyAge = seen.now.In(f.Now.Location()), time.Since(seen.began)
	}
	for _, d := range f.findings[""] {
		if d.Status != doctor.SeverityOK {
			relays = append(relays, alert{"A relay needs a look.", capital(d.Seen)})
		}
	}
	f.alertOfFirst(unread, "queues cannot be read.")
	f.alertOfFirst(unserved, "queues have no worker.")
	f.alertOfFirst(relays, "relays need a look.")
	return nil
}

// alertOfFirst adds one alert in place of several similar alerts. It gives their number, followed
// by the words in several, and the text of the first.
func (f *frame) alertOfFirst(alerts []alert, several string) {
	if len(alerts) > 1 {
		alerts = []alert{{number(len(alerts)) + " " + several, "The first: " + alerts[0].Text}}
	}
	f.Alerts = append(f.Alerts, alerts...)
}

// alertIncomplete adds an alert that says why the page is incomplete.
func (f *frame) alertIncomplete(why string) {
	f.Alerts = append(f.Alerts, alert{"This page is incomplete.", why})
}

// alertIfFailed is alertIncomplete for a read that may have failed.
func (f *frame) alertIfFailed(err error) {
	if err != nil {
		f.alertIncomplete(err.Error())
	}
}

// alertOfGaps is alertIncomplete for the places that a search could not read.
func (f *frame) alertOfGaps(gaps []jobs.Gap) {
	const shown = 5
	for _, gap := range gaps[:min(len(gaps), shown)] {
		f.alertIncomplete(capital(gap.String()))
	}
}

// limitRows returns the first most rows. If there are more, it adds an alert that names the command
// that shows them all.
func limitRows[T any](f *frame, rows []T, most int, noun, command string) []T {
	if len(rows) > most {
		f.alertIncomplete("It shows " + number(most) + " of " + count(len(rows), noun) + ": `" + command + "` has all.")
	}
	return rows[:min(len(rows), most)]
}

// queue returns a queue as surveyed. A queue that was never used is empty.
func (f *frame) queue(name string) *admin.Queue {
	if i := slices.IndexFunc(f.Queues, func(q admin.Queue) bool { return q.Name == name }); i >= 0 {
		return &f.Queues[i]
	}
	return &admin.Queue{Name: name, Flow: admin.Flow{Now: f.Now}}
}

// countJobs counts a queue's jobs in some states.
func countJobs(q *admin.Queue, states ...jobs.State) (n int) {
	for _, state := range states {
		switch state {
		case jobs.Scheduled:
			n += q.Scheduled
		case jobs.Ready:
			n += q.Ready
		case jobs.Processing:
			n += q.Processing
		case jobs.Retrying:
			n += q.Retrying
		default:
			n += q.Dead
		}
	}
	return n
}

// A tab is a link with a count.
type tab struct {
	Name, Link string
	Count      int
	Current    bool
}

// States returns the navigation's four states and the retrying jobs, counted over all queues.
func (f *frame) States() []tab {
	var tabs []tab
	for _, state := range states {
		t := tab{Name: capital(string(state)), Link: link(string(state)), Current: f.NavEntry == string(state)}
		for i := range f.Queues {
			t.Count += countJobs(&f.Queues[i], state)
		}
		tabs = append(tabs, t)
	}
	return tabs
}

// rowsShown is how many queues, workers or recurring jobs a page has.
const rowsShown = 50

// A paging is the navigation between pages of rows that are all in memory, but too many for one
// page.
type paging struct {
	From, To, Total int
	Previous, Next  string
}

// pageOf returns the rows of the page that r asks for, or of the nearest one.
// The paging is nil if all rows fit.
func pageOf[T any](r *http.Request, address string, rows []T) ([]T, *paging) {
	if len(rows) <= rowsShown {
		return rows, nil
	}
	last := (len(rows) + rowsShown - 1) / rowsShown
	n, _ := strconv.Atoi(r.URL.Query().Get("page")) // anything else is the first
	n = min(max(n, 1), last)
	p := &paging{From: (n-1)*rowsShown + 1, To: min(n*rowsShown, len(rows)), Total: len(rows)}
	if n > 1 {
		p.Previous = link(address, "page", strconv.Itoa(n-1))
	}
	if n < last {
		p.Next = link(address, "page", strconv.Itoa(n+1))
	}
	return rows[p.From-1 : p.To], p
}
