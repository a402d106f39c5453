package pages

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web/internal/access"
)

// A frame is what every page has around its subject.
type frame struct {
	Config
	// Caller is the name of who is signed in. The two after it say which actions to offer.
	Caller                 string
	MayProduce, MayOperate bool
	Title                  string
	// Here is the entry of the navigation that the page belongs to.
	Here string
	// Bare leaves out the navigation; Live makes the page refresh itself.
	Bare, Live bool
	Sought     string
	Notice     string
	Alerts     []alert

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

// An alert is a banner: something that needs a person.
type alert struct{ Title, Text string }

func (s *site) frame(r *http.Request) *frame {
	zone := viewerZone(r)
	caller := access.From(r.Context())
	return &frame{
		Config: s.cfg, Caller: caller.Name, MayProduce: caller.May(access.Produce) && !s.cfg.ReadOnly, MayOperate: caller.May(access.Operate) && !s.cfg.ReadOnly,
		Notice: notice(r.URL.Query(), zone), Now: time.Now().In(zone), status: http.StatusOK,
	}
}

// survey reads what every page shows, in time that does not grow with the jobs.
func (s *site) survey(ctx context.Context, r *http.Request, f *frame) error {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	// Read the lock and the queues concurrently: in a cluster, one of the two may be on a shard
	// that is down.
	var (
		lock    sync.WaitGroup
		lockErr error
	)
	lock.Go(func() { f.Leader, lockErr = s.admin.Leader(ctx) })
	seen, err := s.surveyor.get(ctx, refOf(r).Queue)
	lock.Wait()
	f.Queues = seen.queues
	f.LeaderUnknown, f.QueuesUnknown = lockErr != nil, err != nil
	if f.LeaderUnknown && f.QueuesUnknown {
		return lockErr
	}
	f.partial(cmp.Or(lockErr, err))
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

// alertOfFirst makes one banner of several that are alike.
func (f *frame) alertOfFirst(alerts []alert, several string) {
	switch len(alerts) {
	case 0:
	case 1:
		f.Alerts = append(f.Alerts, alerts[0])
	default:
		f.Alerts = append(f.Alerts, alert{number(len(alerts)) + " " + several, "The first: " + alerts[0].Text})
	}
}

// partial adds an alert that the page is incomplete, if err is not nil.
func (f *frame) partial(err error) {
	if err != nil {
		f.Alerts = append(f.Alerts, alert{"This page is incomplete.", err.Error()})
	}
}

// queue returns a queue as surveyed. One that was never used is empty.
func (f *frame) queue(name string) *admin.Queue {
	if i := slices.IndexFunc(f.Queues, func(q admin.Queue) bool { return q.Name == name }); i >= 0 {
		return &f.Queues[i]
	}
	return &admin.Queue{Name: name, Flow: admin.Flow{Now: f.Now}}
}

// depth counts a queue's jobs in some states.
func depth(q *admin.Queue, states ...jobs.State) (n int) {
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
		t := tab{Name: capital(string(state)), Link: link(string(state)), Current: f.Here == string(state)}
		for i := range f.Queues {
			t.Count += depth(&f.Queues[i], state)
		}
		tabs = append(tabs, t)
	}
	return tabs
}
