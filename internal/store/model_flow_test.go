package store

import (
	"errors"
	"time"

	"github.com/gomodule/redigo/redis"
	"pgregory.net/rapid"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// The model's pause, limits, deadlines and recurring job.

type modelFlow struct {
	paused      bool
	concurrency int
	// The rate is so low that only the burst counts. Tokens are unknown until the first start.
	burst, tokens int
	counted       bool

	cron  *Cron
	fired record.ID
	ticks int
}

var (
	longPast     = time.UnixMilli(1)
	someDeadline = rapid.SampledFrom([]time.Time{{}, {}, longPast, time.UnixMilli(1 << 44)})
	modelCron    = Cron{Name: "c", Spec: "@every 1h", Kind: "a"}
)

func (j *modelJob) expired() bool { return j.deadline.Equal(longPast) }

func (m *model) PauseOrResume(t *rapid.T) {
	if m.plain {
		t.Skip()
	}
	switch rapid.IntRange(0, 5).Draw(t, "how") {
	case 0:
		must(t, m.q.ChangeFlow(m.ctx, FlowChange{PauseUntil: new(rapid.SampledFrom([]When{Forever, {In: time.Hour}}).Draw(t, "until"))}))
		m.flow.paused = true
	case 1:
		must(t, m.q.ChangeFlow(m.ctx, FlowChange{PauseUntil: new(When{At: longPast})})) // over already, and shortens none
	default:
		must(t, m.q.ChangeFlow(m.ctx, FlowChange{Resume: true}))
		m.flow.paused = false
	}
}

func (m *model) Limit(t *rapid.T) {
	if m.plain {
		t.Skip()
	}
	f := &m.flow
	f.concurrency, f.burst = rapid.IntRange(0, 3).Draw(t, "concurrency"), rapid.SampledFrom([]int{0, 0, 1, 4}).Draw(t, "burst")
	rate := Rate{Starts: 1, Per: maxRatePer, Burst: f.burst}
	if f.burst == 0 {
		rate, f.counted = Rate{}, false
	}
	must(t, m.q.ChangeFlow(m.ctx, FlowChange{Concurrency: &f.concurrency, Rate: &rate, Slack: new(rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "slack"))}))
}

// ScheduleAtCapacity gives the queue a capacity for the length of one call, which fits whole or not at all.
func (m *model) ScheduleAtCapacity(t *rapid.T) {
	waiting := m.count(func(j *modelJob) bool { return j.state == Scheduled || j.state == Ready })
	capacity, batch, added := max(waiting+rapid.IntRange(-1, 2).Draw(t, "room"), 1), []Job(nil), 0
	for _, id := range rapid.SliceOfNDistinct(someID, 1, 3, rapid.ID).Draw(t, "ids") {
		batch = append(batch, Job{ID: id, When: When{In: time.Hour}})
		if old := m.jobs[id]; old == nil && !m.taken[id] || old != nil && old.state == Dead && !old.keepsKey() {
			added++
		}
	}
	must(t, m.q.ChangeFlow(m.ctx, FlowChange{Capacity: &capacity}))
	receipts, err := m.q.Schedule(m.ctx, batch)
	must(t, m.q.ChangeFlow(m.ctx, FlowChange{Capacity: new(0)}))
	if isFull := added > 0 && waiting+added > capacity; isFull != errors.Is(err, ErrQueueFull) || isFull && len(receipts) > 0 || !isFull && err != nil {
		t.Fatalf("%d more jobs beside %d, with a capacity of %d: got %v, %v", added, waiting, capacity, receipts, err)
	}
	for i, receipt := range receipts {
		m.applySchedule(t, batch[i], receipt)
	}
}

func (f *modelFlow) available() int {
	if f.counted {
		return min(f.tokens, f.burst)
	}
	return f.burst
}

func (m *model) allowed(want int) int {
	f := &m.flow
	if f.paused {
		return 0
	}
	if f.burst > 0 {
		want = min(want, f.available())
	}
	if f.concurrency > 0 {
		room := f.concurrency
		for _, p := range m.pools {
			room -= len(p.held) // cancelled runs too
		}
		want = min(want, max(room, 0))
	}
	return want
}

func (m *model) checkClaim(t *rapid.T, ask ExchangeRequest, allowed int, e *ExchangeResult) {
	if f := &m.flow; f.burst > 0 && len(e.Claimed) > 0 {
		f.tokens, f.counted = f.available()-len(e.Claimed), true
	}
	if heldBack := allowed < ask.Want && len(e.Claimed) == allowed; ask.Want > 0 && heldBack != (e.Wait > 0) {
		t.Fatalf("told to wait %s after claiming %d of %d, with %d allowed", e.Wait, len(e.Claimed), ask.Want, allowed)
	}
	urgentLeft := m.count(func(j *modelJob) bool { return j.state == Ready && j.urgent && !j.suspect && j.Group == "" })
	for _, d := range e.Claimed {
		if !d.Urgent && urgentLeft > 0 {
			t.Fatalf("%v went ahead of an urgent job", d.ID)
		}
	}
	if len(e.Claimed) < allowed && m.count(func(j *modelJob) bool { return j.state == Ready && j.expired() && j.Group == "" && !j.suspect }) > 0 {
		t.Fatal("an expired job's turn came, and it is not dead")
	}
	for id, j := range m.jobs {
		if len(e.Claimed) < allowed && j.state == Ready && m.whyNotStart(j) == "" && (!j.isSuspect() || !e.Suspects) {
			t.Fatalf("%v could start, and was not claimed: %+v", id, j)
		}
	}
}

func (m *model) checkFlow(t *rapid.T, got Flow) {
	if f := &m.flow; got.Paused != f.paused || got.Concurrency != f.concurrency || got.Rate.Burst != f.burst {
		t.Fatalf("flow %+v, want %+v", got, f)
	}
	if m.count(func(j *modelJob) bool { return j.state == Ready && j.urgent && !j.suspect && j.Group == "" }) > 0 {
		if n, _ := redis.Int(testredis.Do(m.t, m.q.void, "EXISTS", m.q.prefix+"ready", m.q.prefix+"processing"), nil); n == 0 {
			t.Fatal("an urgent job is ready, and nothing would wake an idle pool")
		}
	}
}

func (m *model) SetOrRemoveCron(t *rapid.T) {
	if m.plain {
		t.Skip()
	}
	if rapid.IntRange(0, 3).Draw(t, "how") == 0 {
		found, err := m.q.RemoveCron(m.ctx, modelCron.Name)
		must(t, err)
		if found != (m.flow.cron != nil) {
			t.Fatalf("found: %t", found)
		}
		m.flow.cron, m.flow.fired = nil, record.ID{}
		return
	}
	c := modelCron
	c.Payload, c.Urgent = somePayload.Draw(t, "payload"), rapid.Bool().Draw(t, "urgent")
	c.SkipMissed, c.SkipOverlap = rapid.Bool().Draw(t, "skip missed"), rapid.Bool().Draw(t, "skip overlap")
	if m.extended {
		c.Group, c.Ordered = someGroup.Draw(t, "group"), !c.Urgent
	}
	_, err := m.q.SetCron(m.ctx, c)
	must(t, err)
	m.flow.cron = &c
}

// Tick lets a tick come, and two leaders fire it.
func (m *model) Tick(t *rapid.T) {
	f := &m.flow
	if f.cron == nil {
		t.Skip()
	}
	f.ticks++
	at, missed := time.Now().Truncate(time.Second).Add(-time.Duration(f.ticks)*10*time.Second), rapid.Bool().Draw(t, "missed")
	testredis.Do(m.t, m.q.void, "ZADD", m.q.prefix+"ticks", at.UnixMilli(), f.cron.Name)
	now, due, err := m.q.readCrons(m.ctx, cronGetArgs{Due: true})
	must(t, err)
	up := Uptime{For: time.Hour}
	if missed {
		up = Uptime{}
	}
	first, err := m.q.fire(m.ctx, due, now, up)
	must(t, err)
	second, err := m.q.fire(m.ctx, due, now, up)
	must(t, err)

	last := m.jobs[f.fired]
	skip := missed && f.cron.SkipMissed || f.cron.SkipOverlap && last != nil && last.state != Dead
	if len(first) != 1 || first[0].Skipped != skip || len(second) > 0 {
		t.Fatalf("the leaders got %+v and %+v; skip: %t", first, second, skip)
	}
	if !skip {
		f.fired = f.cron.job(at).ID
		m.jobs[f.fired] = &modelJob{payload: f.cron.Payload, urgent: f.cron.Urgent, Settings: record.Settings{Group: f.cron.Group, Ordered: f.cron.Ordered}}
		m.place(m.jobs[f.fired], 0)
	}
}
