package pages

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// A frame is what every page has around its subject.
type frame struct {
	Config
	Title, Root string
	// Here is the entry of the navigation that the page belongs to.
	Here string
	// Bare leaves out the navigation; Live makes the page refresh itself.
	Bare, Live bool
	Sought     string
	Notice     string
	Alerts     []alert

	// Now is on Redis's clock if there is a queue to ask.
	Now    time.Time
	Queues []jobs.QueueInfo
	Leader string
	// These say that the movers' lock, or the list of queues, could not be read.
	LeaderUnknown, QueuesUnknown bool

	status int
}

// An alert is a banner: something that needs a person.
type alert struct{ Title, Text, Command string }

func (s *site) frame(r *http.Request) *frame {
	return &frame{Config: s.cfg, Root: root(r), Notice: notice(r.URL.Query()), Now: time.Now(), status: http.StatusOK}
}

// surveyTimeout is how long a page waits before it says that Redis is away.
const surveyTimeout = 3 * time.Second

// survey reads what every page shows, in time that does not grow with the jobs.
func (s *site) survey(ctx context.Context, f *frame) (err error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	// Side by side: in a cluster, one of the two may be on a shard that is down.
	var (
		lock    sync.WaitGroup
		lockErr error
	)
	lock.Go(func() { f.Leader, lockErr = s.c.Leader(ctx) })
	f.Queues, err = s.c.Queues(ctx)
	lock.Wait()
	f.LeaderUnknown, f.QueuesUnknown = lockErr != nil, err != nil
	if f.LeaderUnknown && f.QueuesUnknown {
		return lockErr
	}
	f.partial(cmp.Or(lockErr, err))
	if f.Leader == "" && !f.LeaderUnknown {
		f.Alerts = append(f.Alerts, alert{"No mover leads.", "Scheduled jobs do not become ready, and cron does not fire. Start", "dueq mover"})
	}
	var (
		unserved []string
		unread   []error
	)
	for _, q := range f.Queues {
		if q.Err != nil {
			unread = append(unread, q.Err)
			continue
		}
		f.Now = q.Now
		// Names are never removed, so an empty queue may just be out of use.
		if q.Workers == 0 && q.Scheduled+q.Ready+q.Processing > 0 {
			unserved = append(unserved, clip(48, q.Name))
		}
	}
	switch len(unread) {
	case 0:
	case 1:
		f.Alerts = append(f.Alerts, alert{Title: "A queue cannot be read.", Text: unread[0].Error()})
	default:
		f.Alerts = append(f.Alerts, alert{Title: number(len(unread)) + " queues cannot be read.", Text: "The first: " + unread[0].Error()})
	}
	switch len(unserved) {
	case 0:
	case 1:
		f.Alerts = append(f.Alerts, alert{"Queue " + unserved[0] + " has no worker.", "Its jobs cannot run. Start your worker, or", "dueq worker"})
	default:
		title := fmt.Sprintf("%d queues have no worker: %s.", len(unserved), clip(200, strings.Join(unserved, ", ")))
		f.Alerts = append(f.Alerts, alert{title, "Their jobs cannot run. Start your workers, or", "dueq worker"})
	}
	return nil
}

// queue returns a queue as surveyed. One that was never used is empty.
func (f *frame) queue(name string) jobs.QueueInfo {
	if i := slices.IndexFunc(f.Queues, func(q jobs.QueueInfo) bool { return q.Name == name }); i >= 0 {
		return f.Queues[i]
	}
	return jobs.QueueInfo{Name: name, Now: f.Now}
}

func depth(q jobs.QueueInfo, state jobs.State) int {
	return map[jobs.State]int{jobs.Scheduled: q.Scheduled, jobs.Ready: q.Ready, jobs.Processing: q.Processing, jobs.Dead: q.Dead}[state]
}

// A tab is a link with a count.
type tab struct {
	Name, Link string
	Count      int
	Current    bool
}

// States returns the navigation's four states, counted over all queues.
func (f *frame) States() []tab {
	var tabs []tab
	for _, state := range states {
		t := tab{Name: capital(string(state)), Link: f.Root + string(state), Current: f.Here == string(state)}
		for _, q := range f.Queues {
			t.Count += depth(q, state)
		}
		tabs = append(tabs, t)
	}
	return tabs
}

// Counters is the chart's next sample. Every page carries one, so that the chart
// has no gap after a look at a job.
func (f *frame) Counters() (string, error) {
	type counter struct {
		Queue  string `json:"queue"`
		At     int64  `json:"at"`
		Done   int64  `json:"done"`
		Failed int64  `json:"failed"`
		PutOff int64  `json:"put_off"`
	}
	counters := []counter{}
	for _, q := range f.Queues {
		if q.Err == nil {
			failed := q.Totals[jobs.EventFailed] + q.Totals[jobs.EventDead]
			counters = append(counters, counter{q.Name, q.Now.UnixMilli(), q.Totals[jobs.EventDone], failed, q.Totals[jobs.EventPutOff]})
		}
	}
	if len(counters) > rowsShown {
		// The name changes with the number of queues, so the chart takes no step from one that comes or goes.
		sum := counter{Queue: fmt.Sprintf("{%d queues}", len(counters)), At: counters[0].At}
		for _, c := range counters {
			sum.Done, sum.Failed, sum.PutOff = sum.Done+c.Done, sum.Failed+c.Failed, sum.PutOff+c.PutOff
		}
		counters = []counter{sum}
	}
	text, err := json.Marshal(counters)
	return string(text), err
}
