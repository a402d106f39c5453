package store

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"
	"pgregory.net/rapid"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// The model's groups, debounced jobs and taken keys.

// One name begins the other, as the entries of their lines do.
var (
	modelGroups = []string{"g", "ga", longestKey}
	someGroup   = rapid.SampledFrom([]string{"g", "g", "g", "g", "g", "ga", longestKey})
)

// modelRate is so low that only its burst counts.
var modelRate = Rate{Starts: 1, Per: maxRatePer, Burst: 3}

type modelGroup struct {
	limits GroupLimits
	paused bool
	starts int // under a rate
}

func (m *model) forgetSettings() {
	m.groups, m.followed = map[string]*modelGroup{"": {}}, map[*Delivery]bool{}
	m.beside = modelBeside{afresh: map[*Delivery]bool{}, ended: map[string]*TagCounts{"t": {}, "ta": {}}}
	for _, tag := range mostTags {
		m.beside.ended[tag] = &TagCounts{}
	}
	for _, name := range modelGroups {
		m.groups[name] = &modelGroup{}
	}
}

func (m *model) drawExtension(t *rapid.T, job *Job) {
	if m.stepwise && rapid.IntRange(0, 2).Draw(t, "is plain") == 0 {
		return
	}
	if rapid.IntRange(0, 4).Draw(t, "has a group") > 0 {
		job.Group, job.Ordered = someGroup.Draw(t, "group"), rapid.Bool().Draw(t, "ordered")
		job.SkipDead = job.Ordered && rapid.IntRange(0, 3).Draw(t, "skip dead") == 0
	}
	job.Urgent = job.Urgent && !job.Ordered && rapid.Bool().Draw(t, "still urgent")
	switch rapid.IntRange(0, 5).Draw(t, "repeats") {
	case 0, 1:
		job.Debounce, job.Replace = &record.Debounce{Quiet: someDelay.Draw(t, "quiet")}, false
	case 2, 3:
		job.UniqueFor = time.Hour
	}
	if m.stepwise {
		drawTags(t, job)
	}
}

// These three actions are sequences that chance alone would seldom make.

func (m *model) Fill(t *rapid.T) {
	if !m.extended {
		t.Skip()
	}
	for range 3 {
		job := Job{ID: someID.Draw(t, "id")}
		m.drawExtension(t, &job)
		m.scheduleOne(t, job)
	}
	m.Claim(t)
}

// FollowUp makes a debounced call during a run, tries to claim it, and ends that run.
func (m *model) FollowUp(t *rapid.T) {
	p, run := m.drawRun(t)
	m.scheduleOne(t, Job{ID: run.ID, Record: record.Record{Settings: record.Settings{Debounce: &record.Debounce{}}}})
	m.exchange(t, p, nil, modelConcurrency)
	m.Check(t)
	m.exchange(t, p, []*Ack{{Of: run, Outcome: rapid.SampledFrom([]record.Outcome{record.Done, record.Failed}).Draw(t, "outcome")}}, 0)
}

// EndAndGoOn ends a run, schedules its key again and an ordered job of its group, and claims.
func (m *model) EndAndGoOn(t *rapid.T) {
	p, run := m.drawRun(t)
	m.exchange(t, p, []*Ack{{Of: run, Outcome: rapid.SampledFrom([]record.Outcome{record.Done, record.Failed, record.Dead}).Draw(t, "outcome"), Cause: record.Permanent, Delay: time.Hour}}, 0)
	for _, id := range []record.ID{run.ID, someID.Draw(t, "id")} {
		job := Job{ID: id, Replace: id != run.ID}
		job.Group, job.Ordered, job.UniqueFor = run.Group, run.Group != "", time.Hour
		m.scheduleOne(t, job)
	}
	m.exchange(t, p, nil, modelConcurrency)
}

func (m *model) drawRun(t *rapid.T) (*modelPool, *Delivery) {
	p := slices.MaxFunc(m.pools, func(a, b *modelPool) int { return len(a.held) - len(b.held) })
	if !m.extended || len(p.held) == 0 {
		t.Skip()
	}
	return p, p.held[rapid.IntRange(0, len(p.held)-1).Draw(t, "run")]
}

func (m *model) scheduleOne(t *rapid.T, job Job) {
	receipts, err := m.q.Schedule(m.ctx, []Job{job})
	must(t, err)
	m.applySchedule(t, job, receipts[0])
	m.Check(t)
}

func (m *model) LimitGroup(t *rapid.T) {
	if !m.extended {
		t.Skip()
	}
	name := rapid.SampledFrom(append([]string{""}, modelGroups...)).Draw(t, "group")
	limits := GroupLimits{Concurrency: rapid.IntRange(0, 2).Draw(t, "concurrency"), Rate: rapid.SampledFrom([]Rate{{}, {}, modelRate}).Draw(t, "rate")}
	change := FlowChange{Concurrency: &limits.Concurrency, Rate: &limits.Rate}
	switch was := m.groups[name].limits; rapid.IntRange(0, 2).Draw(t, "left as it is") {
	case 1:
		change.Rate, limits.Rate = nil, was.Rate
	case 2:
		change.Concurrency, limits.Concurrency = nil, was.Concurrency
	}
	change.Group = &name
	must(t, m.q.ChangeFlow(m.ctx, change))
	m.groups[name].limits = limits
}

func (m *model) PauseOrResumeGroup(t *rapid.T) {
	if !m.extended {
		t.Skip()
	}
	name, pause := someGroup.Draw(t, "group"), rapid.IntRange(0, 2).Draw(t, "how") == 0
	if pause {
		must(t, m.q.ChangeFlow(m.ctx, FlowChange{Group: new(name), PauseUntil: new(rapid.SampledFrom([]When{Forever, {In: time.Hour}}).Draw(t, "until"))}))
	} else {
		must(t, m.q.ChangeFlow(m.ctx, FlowChange{Group: new(name), Resume: true}))
	}
	m.groups[name].paused = pause
}

// join makes a job ready. One of a group that has no place gets the last.
func (m *model) join(j *modelJob) {
	j.state = Ready
	if j.Group != "" && j.joined == 0 {
		j.joined = m.joins
	}
}

func (j *modelJob) leaveLine() { j.joined, j.place = 0, record.Place{} }

func (j *modelJob) isSuspect() bool {
	if j.Group == "" {
		return j.suspect
	}
	return j.crashes >= SuspectCrashes
}

// isBefore compares places. Among the jobs of one move, it goes by what Redis chose.
func (j *modelJob) isBefore(other *modelJob) bool {
	return cmp.Or(j.joined-other.joined, cmp.Compare(j.place.Joined, other.place.Joined)) < 0
}

func (m *model) isUnderWay(run *Delivery) bool {
	return slices.ContainsFunc(m.pools, func(p *modelPool) bool { return slices.Contains(p.held, run) })
}

// runsOf returns a group's runs, also those of jobs that are gone.
func (m *model) runsOf(group string) (runs []*Delivery) {
	for _, p := range m.pools {
		for _, d := range p.held {
			if d.Group == group {
				runs = append(runs, d)
			}
		}
	}
	return runs
}

func (m *model) limitsOf(group string) GroupLimits {
	own, fallback := m.groups[group].limits, m.groups[""].limits
	return GroupLimits{Concurrency: cmp.Or(own.Concurrency, fallback.Concurrency), Rate: cmp.Or(own.Rate, fallback.Rate)}
}

func (m *model) countStart(j *modelJob) {
	if j.Group != "" && m.limitsOf(j.Group).Rate.Starts > 0 {
		m.groups[j.Group].starts++
	}
}

// whyNotStart returns the rule that keeps a ready job from starting, or "".
func (m *model) whyNotStart(j *modelJob) string {
	if m.isUnderWay(j.follows) {
		return "the run that it follows is under way"
	}
	if j.Group == "" {
		return ""
	}
	g, limits, runs := m.groups[j.Group], m.limitsOf(j.Group), m.runsOf(j.Group)
	switch {
	case g.paused:
		return "its group is paused"
	case limits.Concurrency > 0 && len(runs) >= limits.Concurrency:
		return "its group is at its concurrency"
	case limits.Rate.Starts > 0 && g.starts >= limits.Rate.Burst:
		return "its group has used its rate"
	case len(runs) > 0 && j.Ordered, slices.ContainsFunc(runs, func(d *Delivery) bool { return d.Ordered }):
		return "an ordered job would overlap another"
	case m.count(func(other *modelJob) bool { return other != j && other.Group == j.Group && other.holdsBack(j) }) > 0:
		return "another is ahead of it in its line"
	}
	return ""
}

// holdsBack reports whether j must start or end before a ready job of its group can start.
func (j *modelJob) holdsBack(ready *modelJob) bool {
	switch {
	case j.state == Ready && j.urgent != ready.urgent:
		return j.urgent
	case j.state == Ready:
		return j.isBefore(ready)
	case j.state == Scheduled && j.joined > 0, j.state == Dead && j.holdsLine:
		return !ready.urgent && (j.Ordered || ready.Ordered) && j.isBefore(ready)
	}
	return false
}

// debounce places j, which a debounced call has made of old. That may be nil.
func (m *model) debounce(j, old *modelJob, delay time.Duration) {
	if old == nil || old.state == Dead {
		m.place(j, delay)
		return
	}
	j.follows = old.follows
	if old.state == Processing {
		j.follows, m.followed[old.run] = old.run, true
		m.dropReceipt(old) // the follow-up takes the place of its retry
	}
	isDue := old.state == Ready || old.overdue
	if isDue && delay == 0 && j.urgent == old.urgent && j.Group == old.Group && j.Ordered == old.Ordered {
		j.state, j.overdue, j.suspect, j.joined, j.place.Joined = old.state, old.overdue, old.suspect, old.joined, old.place.Joined
		if j.Group != "" {
			m.place(j, 0)
		}
		j.dueLater = old.dueLater && !old.hasRun
		return
	}
	m.place(j, delay)
}

// noteRelease takes note of the jobs whose turn came in a claim, and that had expired or must wait for a run.
func (m *model) noteRelease(t *rapid.T, dead []Moved) {
	for _, b := range dead {
		j := m.jobs[b.ID]
		if j == nil || j.state != Ready || !j.expired() || b.Cause != record.Expired {
			t.Fatalf("found dead %+v, which is %+v", b, j)
		}
		j.die(record.Expired)
	}
	for id, j := range m.jobs {
		if j.state == Ready && m.isUnderWay(j.follows) {
			stored, err := m.q.Describe(m.ctx, id)
			must(t, err)
			if stored[0].State == Scheduled {
				j.state, j.suspect, j.parked = Scheduled, false, true
			}
		}
	}
}

// endDetached lets the follow-up of a run go on.
func (m *model) endDetached(run *Delivery) {
	if j := m.jobs[run.ID]; j != nil && j.follows == run && j.parked && !j.overdue && !j.dueLater {
		m.place(j, 0)
	}
}

// checkExtension compares a job with its record, and wants it to keep its place for as long as the model does.
func (j *modelJob) checkExtension(t *rapid.T, s *Stored) {
	if s.Group != j.Group || s.Ordered != j.Ordered || s.SkipDead != j.SkipDead || s.UniqueFor != j.UniqueFor || !reflect.DeepEqual(s.Debounce, j.Debounce) {
		t.Fatalf("stored %+v, want %+v", s.Settings, j.Settings)
	}
	if j.place.Joined > 0 && s.Place != (record.Place{Joined: j.place.Joined, Birth: cmp.Or(j.place.Birth, s.Place.Birth)}) {
		t.Fatalf("%v has moved from %v to %v", s.ID, j.place, s.Place)
	}
	if j.joined > 0 {
		j.place = s.Place
	}
}

func (m *model) checkGroups(t *rapid.T) {
	if !m.extended {
		return
	}
	groups, err := m.q.Groups(m.ctx, modelGroups...)
	must(t, err)
	for _, g := range groups {
		waiting := m.count(func(j *modelJob) bool { return j.Group == g.Name && (j.state == Ready || j.state == Scheduled) })
		limits := GroupLimits{Concurrency: g.Flow.Concurrency, Rate: g.Flow.Rate}
		if g.Ready+g.Scheduled != waiting || g.Running != len(m.runsOf(g.Name)) || g.Flow.Paused != m.groups[g.Name].paused || limits != m.limitsOf(g.Name) {
			t.Fatalf("read %+v, want %d waiting, %d running and %+v", g, waiting, len(m.runsOf(g.Name)), m.groups[g.Name])
		}
	}
	stats, err := m.q.Stats(m.ctx)
	must(t, err)
	holders, err := m.q.DeadInLine(m.ctx, 100)
	must(t, err)
	if want := m.count(func(j *modelJob) bool { return j.state == Dead && j.holdsLine }); stats.DeadInLine != want || len(holders) != want {
		t.Fatalf("%d dead jobs are said to hold their line and %d are listed, want %d", stats.DeadInLine, len(holders), want)
	}
	wakes, _ := redis.Bool(testredis.Do(m.t, m.q.void, "EXISTS", m.q.key(readyKey), m.q.key(processingKey)), nil)
	for id, j := range m.jobs {
		if j.Group != "" && j.state == Ready && !j.isSuspect() && m.whyNotStart(j) == "" && !wakes {
			t.Fatalf("%v could start, and nothing would wake an idle pool", id)
		}
	}
}
