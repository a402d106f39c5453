package store

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"pgregory.net/rapid"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestMain(m *testing.M) { testredis.Main(m) }

func openQueue(t *testing.T, namespace string) *Queue {
	t.Helper()
	return openStore(t, testredis.URL(t), namespace).Queue("q")
}

func openStore(t *testing.T, url, namespace string) *Store {
	t.Helper()
	log, _ := logtest.NewNullLogger()
	s, err := Open(Config{URL: url, Namespace: namespace, Timeout: time.Minute, Replicas: conn.NoReplicas, Limits: record.Limits{Payload: 1 << 20, Key: 512, Name: 200}, Log: log})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// TestTransitionsMatchAModel plays random transitions against the real scripts
// and against a plain map. A failure prints the -rapid.seed that repeats it.
func TestTransitionsMatchAModel(t *testing.T) {
	t.Parallel()
	play(t, "plain", "mixed", "extended", "extended", "steps", "steps")
	for _, name := range []string{"schedule", "schedule_one", "cancel", "move", "exchange"} {
		for try := 0; fastRuns.counts[name] == 0 && !t.Failed(); try++ { // by chance the games may have had none of its calls
			if try == 3 {
				t.Fatalf("the fast path of %s was never taken", name)
			}
			play(t, "plain")
		}
	}
	t.Logf("fast paths compared: %v", fastRuns.counts)
}

// play checks games of the given sorts.
func play(t *testing.T, games ...string) {
	rapid.Check(t, func(rt *rapid.T) {
		namespace := testredis.Namespace(t) // of its own, since a tag spans all queues
		m := &model{t: t, ctx: t.Context(), q: openQueue(t, namespace).store.Queue(modelQueue), jobs: map[record.ID]*modelJob{}, withResult: map[record.ID]*modelScheduling{}}
		m.cancelled, m.taken = map[string]bool{}, map[record.ID]bool{}
		defer m.q.store.Close()
		must(rt, m.q.ensureRegistered(m.ctx)) // the model sends its jobs without this, and a tag is counted over the listed queues
		game := rapid.SampledFrom(games).Draw(rt, "game")
		m.plain, m.extended, m.stepwise = game == "plain", game == "extended" || game == "steps", game == "steps"
		m.large = rapid.IntRange(0, 24).Draw(rt, "has the largest jobs") == 12 // which make a game slow
		m.ctx = WithActor(m.ctx, rapid.SampledFrom([]string{"", "token test"}).Draw(rt, "actor"))
		m.forgetSettings()
		for _, id := range modelPools {
			m.pools = append(m.pools, &modelPool{Member: m.q.Join(id, time.Hour, Profile{Concurrency: modelConcurrency})})
		}
		rt.Repeat(rapid.StateMachineActions(m))
		m.empty(rt)
		for _, key := range testredis.Keys(t, namespace) {
			if name, ours := strings.CutPrefix(key, m.q.prefix); ours && !slices.Contains(lastingKeys, name) && !expires(t, key) {
				rt.Fatalf("the emptied queue leaves %s", key)
			}
		}
	})
}

// lastingKeys are settings, counters and what has a retention.
var lastingKeys = []string{"meta", "history", "history:long", "taken", "forwarded", "group:limits", "group:pauses", "group:rates", "tag:counts", "tag:kept", "tag:watched"}

func expires(t *testing.T, key string) bool {
	ms, _ := redis.Int64(testredis.Do(t, key, "PTTL", key), nil)
	return ms > 0
}

var modelPools = []string{"a", "b"}

const modelConcurrency = 5

type model struct {
	t     *testing.T
	ctx   context.Context //nolint:containedctx // rapid calls the actions without one
	q     *Queue
	jobs  map[record.ID]*modelJob
	pools []*modelPool
	done  int64
	flow  modelFlow
	// plain keeps a game to what the fast paths take, which a mixed one seldom meets.
	plain bool
	// extended gives most jobs a group, a debounce or UniqueFor.
	extended bool
	groups   map[string]*modelGroup // "" has the default limits
	taken    map[record.ID]bool
	// withResult has the keys whose last done job left one, and that job's scheduling if a receipt told it.
	withResult map[record.ID]*modelScheduling
	followed   map[*Delivery]bool // detached runs that count if they are done
	joins      int                // places given so far
	// stepwise also has steps, signals, tags and results.
	stepwise bool
	beside   modelBeside
	large    bool // it draws payloads and headers at their limits
	// cancelled has the ids and tags that an older row of an outbox loses to.
	cancelled map[string]bool
	hasOutbox bool
}

type modelJob struct {
	state             State
	overdue           bool // scheduled, and its time has come
	payload           []byte
	headers           map[string]string
	attempts, crashes int
	hasError          bool
	urgent            bool
	deadline          time.Time // long past, far off, or none
	died              time.Time // of a dead job that was imported with one
	suspect           bool      // ready in the list of suspects
	run               *Delivery // the one whose outcome counts

	record.Settings
	WaitsFor  string
	joined    int          // its place, or 0; those that one move takes share theirs
	place     record.Place // as last read
	hasRun    bool
	holdsLine bool      // if it is dead
	follows   *Delivery // the run that a debounced call came during
	parked    bool      // a claim has made it wait for that
	dueLater  bool      // by its record, whatever makeOverdue has done

	steps       map[string]record.Step // by field
	signals     []string               // in the order of their coming
	storedAfter string                 // the tag that its record says it waits for, which lasts until it has run
	ownDelay    time.Duration          // of a job that waits for a tag
	scheduling  *modelScheduling       // nil if nobody has its receipt
}

type modelPool struct {
	*Member
	held      []*Delivery
	spent     []*Delivery // acknowledged, or taken away
	takenAway []*Delivery // by the last recovery
}

// longestKey also serves as the longest tag and group.
var longestKey = strings.Repeat("订", record.DefaultMaxKey/3) + strings.Repeat("x", record.DefaultMaxKey%3)

var (
	someID = rapid.Custom(func(t *rapid.T) record.ID {
		return record.ID{Kind: rapid.SampledFrom([]string{"a", `b:\c`}).Draw(t, "kind"), Key: rapid.SampledFrom([]string{"1", "2\t", longestKey}).Draw(t, "key")}
	})
	somePayload = rapid.Custom(func(t *rapid.T) []byte {
		return bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, rapid.SampledFrom([]int{0, 1, 100, record.MaxInlinePayload, record.MaxInlinePayload + 1}).Draw(t, "size"))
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
	j.After, j.storedAfter, j.WaitsFor = "", "", ""
	j.state, j.overdue, j.suspect, j.run, j.parked, j.dueLater = Scheduled, false, false, nil, false, delay > 0
	if delay == 0 && j.Group != "" {
		m.joins++
		m.join(j)
	} else if delay == 0 {
		j.overdue = m.anyOverdue(j.urgent)
		if !j.overdue {
			j.state = Ready
		}
	}
}

func (m *model) putBack(j *modelJob) { j.state, j.suspect, j.run = Ready, j.crashes >= 2, nil }

func (m *model) drawJob(t *rapid.T) Job {
	job := Job{ID: someID.Draw(t, "id"), When: When{In: someDelay.Draw(t, "delay")}}
	job.Payload = somePayload.Draw(t, "payload")
	if m.plain {
		job.Payload = job.Payload[:min(len(job.Payload), 100)]
		return job
	}
	job.Urgent, job.Replace = rapid.Bool().Draw(t, "urgent"), rapid.Bool().Draw(t, "replace")
	job.StartBy = someDeadline.Draw(t, "deadline")
	if m.large && rapid.Bool().Draw(t, "is the largest") {
		job.Headers, job.Payload = largestHeaders, bytes.Repeat([]byte{'x'}, record.DefaultMaxPayload)
	}
	if m.extended {
		m.drawExtension(t, &job)
		if job.Debounce != nil || job.After != "" {
			return job
		}
	}
	if job.StartBy.IsZero() {
		job.StartWithin = rapid.SampledFrom([]time.Duration{0, 100 * time.Hour}).Draw(t, "start within")
	}
	if rapid.IntRange(0, 4).Draw(t, "an import of a dead job") == 0 {
		job.Dead, job.Cause, job.Attempts = true, record.Exhausted, 3
		job.Died = rapid.SampledFrom([]time.Time{{}, time.UnixMilli(1 << 40)}).Draw(t, "died")
	}
	return job
}

func (m *model) Schedule(t *rapid.T) {
	var (
		batch   []Job
		entries []entry
	)
	size := 1
	if m.plain {
		size = rapid.SampledFrom([]int{1, 2, 2, 6}).Draw(t, "batch")
	}
	for range size {
		job := m.drawJob(t)
		if len(batch) > 0 && rapid.IntRange(0, 3).Draw(t, "alike") > 0 {
			job.When = batch[0].When
		}
		batch, entries = append(batch, job), append(entries, newEntry(job, m.q.store.Limits))
	}
	receipts, err := m.q.sendEntries(m.ctx, entries)
	must(t, err)
	for i, job := range batch {
		m.applySchedule(t, job, receipts[i])
	}
	if !rapid.Bool().Draw(t, "the reply is lost") {
		return
	}
	again, err := m.q.sendEntries(m.ctx, entries)
	must(t, err)
	for i := range again {
		if (again[i].Status == Duplicate) != (receipts[i].Status == Duplicate) || again[i].Token.Origin != receipts[i].Token.Origin || !again[i].Due.Equal(receipts[i].Due) {
			t.Fatalf("the repeat got %v after %v", again, receipts)
		}
	}
}

func (m *model) applySchedule(t *rapid.T, job Job, receipt Receipt) {
	if want := m.store(job, receipt.Due); receipt.Status != want {
		t.Fatalf("status %d, want %d", receipt.Status, want)
	}
	m.keepReceipt(t, job.ID, receipt)
}

// keepsKey reports whether a dead job keeps its key.
func (j *modelJob) keepsKey() bool {
	return j.holdsLine || j.UniqueFor > 0 || slices.ContainsFunc(slices.Collect(maps.Values(j.steps)), func(s record.Step) bool { return s.Type != record.StepProgress })
}

func (m *model) store(job Job, due time.Time) Status {
	want, old, overrides := Created, m.jobs[job.ID], job.Replace || job.Debounce != nil
	switch {
	case old != nil && (overrides || old.state == Dead && !old.keepsKey()):
		want = Replaced
	case old != nil:
		want = Duplicate
	case m.taken[job.ID] && !overrides:
		want = Taken
	}
	if want == Duplicate && !old.joinTags(job.Tags) {
		want = TagsRefused
	}
	if want == Duplicate || want == Taken || want == TagsRefused {
		return want
	}
	delete(m.taken, job.ID)
	if old != nil {
		m.end(old, record.Replaced)
	}
	j := &modelJob{payload: job.Payload, headers: job.Headers, urgent: job.Urgent, deadline: job.StartBy, attempts: job.Attempts, died: job.Died, Settings: job.Settings}
	if job.StartWithin > 0 {
		j.deadline = due.Add(job.StartWithin)
	}
	m.jobs[job.ID] = j
	switch {
	case job.Dead:
		j.state, j.storedAfter = Dead, job.After
	case job.Debounce != nil:
		m.debounce(j, old, job.When.In+job.Debounce.Quiet)
	case job.After != "":
		m.place(j, time.Hour)
		j.After, j.storedAfter, j.ownDelay = job.After, job.After, job.When.In
	default:
		m.place(j, job.When.In)
	}
	return want
}

func (m *model) Cancel(t *rapid.T) {
	var (
		targets []Target
		want    []State
	)
	if m.extended && rapid.IntRange(0, 2).Draw(t, "seldom") > 0 { // or lines would stay short
		t.Skip()
	}
	interrupt := !m.plain && rapid.Bool().Draw(t, "interrupt")
	for _, id := range rapid.SliceOfN(someID, 1, 3).Draw(t, "ids") {
		targets, want = append(targets, Target{ID: id}), append(want, m.cancel(id, interrupt))
		m.cancelled[id.Field()] = m.cancelled[id.Field()] || m.hasOutbox || want[len(want)-1] == ""
	}
	was, err := m.q.Cancel(m.ctx, targets, interrupt)
	must(t, err)
	if !slices.Equal(was, want) {
		t.Fatalf("was %q, want %q", was, want)
	}
}

func (m *model) cancel(id record.ID, interrupt bool) (was State) {
	j := m.jobs[id]
	if j == nil {
		return ""
	}
	delete(m.jobs, id)
	m.end(j, record.Cancelled)
	if m.isUnderWay(j.follows) {
		m.followed[j.follows] = m.followed[j.follows] && !interrupt
		return Processing
	}
	return j.state
}

func (m *model) Reschedule(t *rapid.T) {
	id, delay, force := someID.Draw(t, "id"), someDelay.Draw(t, "delay"), rapid.Bool().Draw(t, "force")
	_, was, err := m.q.Reschedule(m.ctx, []Target{{ID: id}}, When{In: delay}, force)
	must(t, err)
	if want := m.reschedule(id, delay, force); was[0] != want {
		t.Fatalf("was %q, want %q", was[0], want)
	}
	if actor := actorOf(m.ctx); actor != "" && was[0] != "" && was[0] != LeftRunning {
		var last record.HistoryEntry
		must(t, m.q.History(m.ctx, "", func(e record.HistoryEntry) bool { last = e; return false }))
		if last.ID != id || last.By != actor || last.Outcome != record.Retried && (was[0] == Dead || last.Outcome != record.Rescheduled) {
			t.Fatalf("the history ends with %+v", last)
		}
	}
}

func (m *model) reschedule(id record.ID, delay time.Duration, force bool) (was State) {
	j := m.jobs[id]
	switch {
	case j == nil:
		return ""
	case j.state == Processing && !force:
		return LeftRunning
	case j.state == Dead:
		j.attempts, j.crashes, j.died = 0, 0, time.Time{}
	}
	if j.state == Dead && !j.holdsLine || j.state != Dead && delay > 0 && !j.hasRun {
		j.leaveLine()
	}
	if j.expired() {
		j.deadline = time.Time{}
	}
	was = j.state
	m.place(j, delay)
	return was
}

func (m *model) TimePasses(t *rapid.T) {
	id := someID.Draw(t, "id")
	if j := m.jobs[id]; j == nil || j.state != Scheduled {
		t.Skip()
	}
	m.makeOverdue(t, id)
}

// AllFallDue lets every scheduled job's time come, and the mover see that.
func (m *model) AllFallDue(t *rapid.T) {
	for id, j := range m.jobs {
		if j.state == Scheduled {
			m.makeOverdue(t, id)
		}
	}
	m.Move(t)
}

func (m *model) makeOverdue(t *rapid.T, id record.ID) {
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
	must(t, err)
	if moved != m.count(func(j *modelJob) bool { return j.overdue }) {
		t.Fatalf("moved %d", moved)
	}
	m.noteMove()
}

func (m *model) noteMove() {
	m.joins++
	for _, j := range m.jobs {
		if j.overdue {
			j.overdue, j.parked = false, false
			m.join(j)
		}
	}
}

// Pop is a BRPOPLPUSH whose pool may never follow it up.
func (m *model) Pop(*rapid.T) {
	testredis.Do(m.t, m.q.void, "RPOPLPUSH", m.q.prefix+"ready", m.q.prefix+"processing")
}

// Check runs after every transition.
func (m *model) Check(t *rapid.T) {
	stats, err := m.q.Stats(m.ctx)
	must(t, err)
	if stats.Totals["done"] != m.done {
		t.Fatalf("%d done, want %d", stats.Totals["done"], m.done)
	}
	m.checkFlow(t, stats.Flow)
	retrying := m.count(func(j *modelJob) bool {
		return (j.state == Scheduled || j.state == Ready) && j.attempts > 0 && j.hasError
	})
	if listed := m.list(t, Retrying); stats.Retrying != retrying || len(listed) != retrying {
		t.Fatalf("retrying: counted %d and listed %d, want %d", stats.Retrying, len(listed), retrying)
	}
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
				j.urgent != s.Urgent || !j.deadline.Equal(s.StartBy) || !bytes.Equal(j.payload, s.Payload) || !maps.Equal(j.headers, s.Headers) || !j.died.IsZero() && !j.died.Equal(s.Since) {
				t.Fatalf("stored %+v, want %+v", s, j)
			}
			j.checkExtension(t, &s.Stored)
			j.checkSteps(t, &s.Stored)
		}
	}
	m.checkGroups(t)
	m.checkTags(t)
	if audit, err := m.q.Audit(m.ctx); err != nil || audit.Total() > 0 {
		t.Fatalf("the audit finds %+v, %v", audit, err)
	}
	for _, p := range m.pools {
		held, _, err := p.Claimed(m.ctx)
		must(t, err)
		if len(held) != len(p.held) {
			t.Fatalf("%s holds %d, want %d", p.id, len(held), len(p.held))
		}
	}
}

func (m *model) list(t *rapid.T, state State) (all []Listed) {
	for at := (&Cursor{}); at != nil; {
		page, next, err := m.q.Whole().List(m.ctx, Selection{State: state}, *at)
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
	m.tendTags(t)
}
