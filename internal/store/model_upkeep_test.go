package store

import (
	"errors"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"
	"pgregory.net/rapid"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// The model's leases, recoveries and sweeps.

// Recover looks at a pool that is alive, has died, or leaves.
func (m *model) Recover(t *rapid.T) {
	p := rapid.SampledFrom(m.pools).Draw(t, "pool")
	fate := rapid.SampledFrom([]string{"lives", "dies", "dies", "dies", "leaves"}).Draw(t, "fate")
	if fate == "dies" {
		testredis.Do(m.t, m.q.void, "ZADD", m.q.prefix+"leases", "XX", 1, p.id)
	}
	_, err := m.q.takeBack(m.ctx, p.id, fate == "leaves")
	must(t, err)
	if fate == "lives" {
		return
	}
	for _, d := range p.held {
		if j := m.jobs[d.ID]; j != nil && j.run == d {
			if fate == "dies" {
				j.crashes++
			}
			m.putBack(j)
			if j.crashes == crashLimit {
				j.die(record.Crashed)
			}
		} else {
			m.endDetached(d)
		}
	}
	p.held, p.spent, p.takenAway = nil, append(p.spent, p.held...), p.held
}

// Renew keeps a pool whose lease is over from being recovered, but does not bring back one that was.
func (m *model) Renew(t *rapid.T) {
	p := rapid.SampledFrom(m.pools).Draw(t, "pool")
	before, err := m.q.Pools(m.ctx)
	must(t, err)
	testredis.Do(m.t, m.q.void, "ZADD", m.q.key(leasesKey), "XX", 1, p.id)
	must(t, p.Renew(m.ctx))
	after, err := m.q.Pools(m.ctx)
	must(t, err)
	leases, _ := redis.Int(testredis.Do(m.t, m.q.void, "ZCARD", m.q.key(leasesKey)), nil)
	if leases != len(before) || slices.ContainsFunc(after, func(p Pool) bool { return p.Expired }) {
		t.Fatalf("the pools were %+v, and are %+v with %d leases", before, after, leases)
	}
}

// Churn replaces a ready job so often that a sweep has stale tickets to trim.
func (m *model) Churn(t *rapid.T) {
	if rapid.IntRange(0, 9).Draw(t, "seldom") > 0 || m.anyOverdue(false) {
		t.Skip()
	}
	job := Job{ID: someID.Draw(t, "id"), Replace: true}
	receipts, err := m.q.Schedule(m.ctx, slices.Repeat([]Job{job}, 110))
	must(t, err)
	for _, receipt := range receipts {
		m.applySchedule(t, job, receipt)
	}
	m.Trim(t)
	tickets, _ := redis.Strings(testredis.Do(m.t, m.q.void, "LRANGE", m.q.key(readyKey), 0, -1), nil)
	if n := len(slices.DeleteFunc(tickets, func(ticket string) bool { return ticket == "" })); n > len(m.jobs) { // an empty one wakes pools
		t.Fatalf("ready has %d tickets for %d jobs", n, len(m.jobs))
	}
}

// Remove is refused unless the queue is empty, and then forgets its settings and counters.
func (m *model) Remove(t *rapid.T) {
	pools, err := m.q.Pools(m.ctx)
	must(t, err)
	_, err = m.q.Remove(m.ctx)
	if inUse := len(m.jobs)+len(pools) > 0 || m.flow.cron != nil; inUse != errors.Is(err, ErrQueueInUse) {
		t.Fatalf("in use: %t, and got %v", inUse, err)
	} else if !inUse {
		must(t, err)
		must(t, m.q.ensureRegistered(m.ctx)) // as at the start of a game
		m.done, m.flow = 0, modelFlow{ticks: m.flow.ticks}
		m.forgetSettings()
		for id, s := range m.withResult { // a taken key still says that there was a result
			if !m.taken[id] {
				delete(m.withResult, id)
			} else if s != nil {
				s.result = nil
			}
		}
	}
}

func (m *model) Trim(t *rapid.T) {
	swept, err := m.q.Sweep(m.ctx, &Retention{History: 5, HistoryFor: time.Hour, DeadFor: time.Hour})
	must(t, err)
	goes := func(j *modelJob) bool { return j.state == Dead && !j.holdsLine && j.died.IsZero() }
	if swept.Trimmed != m.count(goes) || len(swept.Expired) > 0 {
		t.Fatalf("swept %+v", swept)
	}
	m.beside.historyTrimmed = true
	for id, j := range m.jobs {
		if goes(j) {
			delete(m.jobs, id)
			m.end(j, record.Replaced)
		}
	}
}

// TakeKey is what an import does with the key of a job that was done.
func (m *model) TakeKey(t *rapid.T) {
	if !m.extended || rapid.IntRange(0, 3).Draw(t, "seldom") > 0 {
		t.Skip()
	}
	id := someID.Draw(t, "id")
	must(t, m.q.TakeKeys(m.ctx, []TakenKey{{ID: id, Until: time.Now().Add(time.Hour)}}))
	if m.jobs[id] == nil && !m.taken[id] {
		m.taken[id] = true
		delete(m.withResult, id)
	}
}
