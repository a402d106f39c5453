package store

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"pgregory.net/rapid"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestMain(m *testing.M) { testredis.Main(m) }

func openQueue(t *testing.T, namespace string) *Queue {
	t.Helper()
	log, _ := logtest.NewNullLogger()
	s, err := Open(Config{URL: testredis.URL(t), Namespace: namespace, Timeout: time.Minute, Limits: record.Limits{Payload: 1 << 20, Key: 512, Name: 200}, Log: log})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s.Queue("q")
}

// TestTransitionsMatchAModel plays random transitions against the real scripts
// and against a plain map. A failure prints the -rapid.seed that repeats it.
func TestTransitionsMatchAModel(t *testing.T) {
	t.Parallel()
	namespace := testredis.Namespace(t)
	s, games := openQueue(t, namespace).store, 0
	rapid.Check(t, func(rt *rapid.T) {
		games++
		m := &model{t: t, ctx: t.Context(), q: s.Queue(fmt.Sprint("q", games)), jobs: map[record.ID]*modelJob{}}
		for _, id := range []string{"a", "b"} {
			m.pools = append(m.pools, &modelPool{Member: m.q.Join(id, time.Hour, Profile{Concurrency: 5})})
		}
		rt.Repeat(rapid.StateMachineActions(m))
		m.empty(rt)
		for _, key := range testredis.Keys(t, namespace) {
			if name, ours := strings.CutPrefix(key, m.q.prefix); ours && name != "meta" && name != "history" {
				rt.Fatalf("the emptied queue leaves %s", key)
			}
		}
	})
}

type model struct {
	t     *testing.T
	ctx   context.Context //nolint:containedctx // rapid calls the actions without one
	q     *Queue
	jobs  map[record.ID]*modelJob
	pools []*modelPool
	done  int64
	flow  modelFlow
}

type modelJob struct {
	state             State
	overdue           bool // scheduled, and its time has come
	payload           []byte
	attempts, crashes int
	urgent            bool
	deadline          time.Time // long past, far off, or none
	suspect           bool      // ready in the list of suspects
	run               *Delivery // the one whose outcome counts
}

type modelPool struct {
	*Member
	held  []*Delivery
	spent []*Delivery // acknowledged, or taken away
}

var (
	someID = rapid.Custom(func(t *rapid.T) record.ID {
		return record.ID{Kind: rapid.SampledFrom([]string{"a", `b:\c`}).Draw(t, "kind"), Key: rapid.SampledFrom([]string{"1", "2\t", "订"}).Draw(t, "key")}
	})
	somePayload = rapid.Custom(func(t *rapid.T) []byte {
		return bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, rapid.SampledFrom([]int{0, 1, 100, record.MaxInlinePayload + 1}).Draw(t, "size"))
	})
	someDelay = rapid.SampledFrom([]time.Duration{0, 0, time.Hour})
)

func must(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (m *model) count(match func(*modelJob) bool) (n int) {
	for _, j := range m.jobs {
		if match(j) {
			n++
		}
	}
	return n
}

func (m *model) anyOverdue(urgent bool) bool {
	return m.count(func(j *modelJob) bool { return j.overdue && j.urgent == urgent }) > 0
}

// place is where a job goes for a delay: a due one does not overtake those of its lane that wait for the mover.
func (m *model) place(j *modelJob, delay time.Duration) {
	j.state, j.overdue, j.suspect, j.run = Scheduled, false, false, nil
	if delay == 0 {
		if j.overdue = m.anyOverdue(j.urgent); !j.overdue {
			j.state = Ready
		}
	}
}

func (m *model) putBack(j *modelJob) { j.state, j.suspect, j.run = Ready, j.crashes >= 2, nil }

func (m *model) Schedule(t *rapid.T) {
	job := Job{
		ID: someID.Draw(t, "id"), Record: record.Record{Payload: somePayload.Draw(t, "payload"), Urgent: rapid.Bool().Draw(t, "urgent"), StartBy: someDeadline.Draw(t, "deadline")},
		When: When{In: someDelay.Draw(t, "delay")}, Replace: rapid.Bool().Draw(t, "replace"),
	}
	want := Created
	if old := m.jobs[job.ID]; old != nil {
		if want = Duplicate; job.Replace || old.state == Dead {
			want = Replaced
		}
	}
	entries := []entry{newEntry(job)}
	receipts, err := m.q.send(m.ctx, entries, 0)
	if must(t, err); receipts[0].Status != want {
		t.Fatalf("status %d, want %d", receipts[0].Status, want)
	}
	if want == Duplicate {
		return
	}
	m.jobs[job.ID] = &modelJob{payload: job.Payload, urgent: job.Urgent, deadline: job.StartBy}
	m.place(m.jobs[job.ID], job.When.In)
	if rapid.Bool().Draw(t, "the reply is lost") {
		entries[0].ticket = record.Repeated(entries[0].ticket)
		if receipts, err = m.q.send(m.ctx, entries, 0); err != nil || receipts[0].Status == Duplicate {
			t.Fatalf("the repeat got %v, %v", receipts, err)
		}
	}
}

func (m *model) Cancel(t *rapid.T) {
	id, want := someID.Draw(t, "id"), State("")
	if j := m.jobs[id]; j != nil {
		want = j.state
	}
	was, err := m.q.Cancel(m.ctx, []Target{{ID: id}}, rapid.Bool().Draw(t, "interrupt"))
	if must(t, err); was[0] != want {
		t.Fatalf("was %q, want %q", was[0], want)
	}
	delete(m.jobs, id)
}

func (m *model) Reschedule(t *rapid.T) {
	id, delay, force := someID.Draw(t, "id"), someDelay.Draw(t, "delay"), rapid.Bool().Draw(t, "force")
	_, was, err := m.q.Reschedule(m.ctx, []Target{{ID: id}}, When{In: delay}, force)
	must(t, err)
	want := State("")
	if j := m.jobs[id]; j != nil && j.state == Processing && !force {
		want = LeftRunning
	} else if j != nil {
		if want = j.state; want == Dead {
			j.attempts, j.crashes = 0, 0
		}
		if j.expired() {
			j.deadline = time.Time{}
		}
		m.place(j, delay)
	}
	if was[0] != want {
		t.Fatalf("was %q, want %q", was[0], want)
	}
}

func (m *model) TimePasses(t *rapid.T) {
	id := someID.Draw(t, "id")
	if j := m.jobs[id]; j == nil || j.state != Scheduled {
		t.Skip()
	}
	stored, err := m.q.Get(m.ctx, id)
	must(t, err)
	key := m.q.prefix + "scheduled"
	if stored[0].Urgent {
		key += ":urgent"
	}
	testredis.Do(m.t, key, "ZADD", key, "XX", 1, string(stored[0].raw[1:record.DueAt])+id.Field())
	m.jobs[id].overdue = true
}

func (m *model) Move(t *rapid.T) {
	moved, _, err := m.q.Move(m.ctx)
	if must(t, err); moved != m.count(func(j *modelJob) bool { return j.overdue }) {
		t.Fatalf("moved %d", moved)
	}
	for _, j := range m.jobs {
		if j.overdue {
			j.state, j.overdue = Ready, false
		}
	}
}

// Pop is a BRPOPLPUSH whose pool may never follow it up.
func (m *model) Pop(*rapid.T) {
	testredis.Do(m.t, m.q.void, "RPOPLPUSH", m.q.prefix+"ready", m.q.prefix+"processing")
}

func (m *model) Claim(t *rapid.T) {
	p := rapid.SampledFrom(m.pools).Draw(t, "pool")
	ask := ExchangeRequest{Want: rapid.IntRange(0, 3).Draw(t, "want"), Suspect: rapid.Bool().Draw(t, "suspect")}
	available := m.count(func(j *modelJob) bool { return j.state == Ready && !j.suspect && !j.expired() })
	if ask.Suspect {
		available += min(m.count(func(j *modelJob) bool { return j.state == Ready && j.suspect }), 1)
	}
	allowed := m.allowed(ask.Want)
	e, err := p.Exchange(m.ctx, ask)
	if must(t, err); len(e.Claimed) != min(allowed, available) {
		t.Fatalf("claimed %d of %d, with %d allowed", len(e.Claimed), available, allowed)
	}
	defer m.checkClaim(t, ask, allowed, &e)
	_, err = p.LoadPayloads(m.ctx, e.Claimed)
	must(t, err)
	for i := range e.Claimed {
		d := &e.Claimed[i]
		j := m.jobs[d.ID]
		if j == nil || j.state != Ready || j.expired() || d.Err != nil || !bytes.Equal(d.Payload, j.payload) {
			t.Fatalf("claimed %+v, which is %+v", d, j)
		}
		j.state, j.run, p.held = Processing, d, append(p.held, d)
	}
}

func (m *model) Acknowledge(t *rapid.T) {
	p := rapid.SampledFrom(m.pools).Draw(t, "pool")
	all := slices.Concat(p.held, p.spent[max(len(p.spent)-1, 0):])
	if len(all) == 0 {
		t.Skip()
	}
	d := all[rapid.IntRange(0, len(all)-1).Draw(t, "delivery")]
	ack := &Ack{
		Of: d, Outcome: rapid.SampledFrom([]record.Outcome{record.Done, record.Failed, record.Dead, record.Released, record.Snoozed, record.Again, record.PutOff}).Draw(t, "outcome"),
		Delay: someDelay.Draw(t, "delay"), Cause: record.Permanent, Payload: somePayload.Draw(t, "payload"), End: time.Now(),
	}
	j, want := m.jobs[d.ID], Refused
	if i := slices.Index(p.held, d); i >= 0 {
		p.held, p.spent = slices.Delete(p.held, i, i+1), append(p.spent, d)
		if want = Detached; j != nil && j.run == d {
			want = Applied
			m.apply(j, ack)
		}
	}
	e, err := p.Exchange(m.ctx, ExchangeRequest{Acks: []*Ack{ack}})
	if err == nil && e.Mark(0) == Resend {
		e, err = p.Exchange(m.ctx, ExchangeRequest{Acks: []*Ack{ack}})
	}
	if must(t, err); e.Mark(0) != want {
		t.Fatalf("mark %c, want %c", e.Mark(0), want)
	}
}

func (m *model) apply(j *modelJob, a *Ack) {
	switch a.Outcome {
	case record.Done:
		m.done++
		delete(m.jobs, a.Of.ID)
	case record.Dead:
		j.state, j.run, j.attempts = Dead, nil, j.attempts+1
	case record.Released:
		m.putBack(j)
	case record.Again:
		m.done++
		*j = modelJob{payload: a.Payload, urgent: j.urgent}
		m.place(j, a.Delay)
	case record.Failed:
		j.attempts++
		fallthrough
	default:
		m.place(j, a.Delay)
	}
}

// Recover looks at a pool that is alive, has died, or leaves.
func (m *model) Recover(t *rapid.T) {
	p := rapid.SampledFrom(m.pools).Draw(t, "pool")
	fate := rapid.SampledFrom([]string{"lives", "dies", "dies", "dies", "leaves"}).Draw(t, "fate")
	if fate == "dies" {
		testredis.Do(m.t, m.q.void, "ZADD", m.q.prefix+"leases", "XX", 1, p.id)
	}
	_, err := m.q.takeBack(m.ctx, p.id, fate == "leaves")
	if must(t, err); fate == "lives" {
		return
	}
	for _, d := range p.held {
		if j := m.jobs[d.ID]; j != nil && j.run == d {
			if fate == "dies" {
				j.crashes++
			}
			if m.putBack(j); j.crashes == maxCrashes {
				j.state = Dead
			}
		}
	}
	p.held, p.spent = nil, append(p.spent, p.held...)
}

func (m *model) Trim(t *rapid.T) {
	swept, err := m.q.Sweep(m.ctx, time.Hour, Retention{History: 5, HistoryFor: time.Hour, DeadFor: time.Hour})
	if must(t, err); swept.Trimmed != m.count(func(j *modelJob) bool { return j.state == Dead }) || len(swept.Expired) > 0 {
		t.Fatalf("swept %+v", swept)
	}
	maps.DeleteFunc(m.jobs, func(_ record.ID, j *modelJob) bool { return j.state == Dead })
}

// Check runs after every transition.
func (m *model) Check(t *rapid.T) {
	stats, err := m.q.Stats(m.ctx)
	if must(t, err); stats.Totals["done"] != m.done {
		t.Fatalf("%d done, want %d", stats.Totals["done"], m.done)
	}
	m.checkFlow(t, stats.Flow)
	for state, n := range map[State]int{Scheduled: stats.Scheduled, Ready: stats.Ready, Processing: stats.Processing, Dead: stats.Dead} {
		listed := m.list(t, state)
		if want := m.count(func(j *modelJob) bool { return j.state == state }); n != want || len(listed) != want {
			t.Fatalf("%s: counted %d and listed %d, want %d", state, n, len(listed), want)
		}
		for _, s := range listed {
			_, err := m.q.LoadPayload(m.ctx, &s.Stored)
			must(t, err)
			j := m.jobs[s.ID]
			if j == nil || j.state != state || j.attempts != s.Attempts || j.crashes != s.Crashes ||
				j.urgent != s.Urgent || !j.deadline.Equal(s.StartBy) || !bytes.Equal(j.payload, s.Payload) {
				t.Fatalf("stored %+v, want %+v", s, j)
			}
		}
	}
	for _, p := range m.pools {
		held, _, err := p.Held(m.ctx)
		if must(t, err); len(held) != len(p.held) {
			t.Fatalf("%s holds %d, want %d", p.id, len(held), len(p.held))
		}
	}
}

func (m *model) list(t *rapid.T, state State) (all []Listed) {
	for at := (&Cursor{}); at != nil; {
		page, next, err := m.q.List(m.ctx, state, *at)
		must(t, err)
		all, at = append(all, page...), next
	}
	return all
}

func (m *model) empty(t *rapid.T) {
	_, err := m.q.RemoveCron(m.ctx, modelCron.Name)
	must(t, err)
	for id := range m.jobs {
		_, err := m.q.Cancel(m.ctx, []Target{{ID: id}}, false)
		must(t, err)
	}
	for _, p := range m.pools {
		must(t, p.Leave(m.ctx))
	}
}
