package store

import (
	"bytes"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/dueq-go/dueq/internal/record"
)

// The model's claims and acknowledgements.

func (m *model) Claim(t *rapid.T) {
	m.exchange(t, rapid.SampledFrom(m.pools).Draw(t, "pool"), nil, rapid.IntRange(0, modelConcurrency).Draw(t, "want"))
}

// Acknowledge ends one run in any way, or repeats the acknowledgement of an old one.
func (m *model) Acknowledge(t *rapid.T) {
	p := rapid.SampledFrom(m.pools).Draw(t, "pool")
	all := slices.Concat(p.held, p.spent[max(len(p.spent)-1, 0):])
	if len(all) == 0 {
		t.Skip()
	}
	ack := &Ack{
		Of: all[rapid.IntRange(0, len(all)-1).Draw(t, "delivery")], Outcome: record.Done,
		Delay: someDelay.Draw(t, "delay"), Cause: record.Permanent, Payload: somePayload.Draw(t, "payload"), End: time.Now(),
	}
	if !m.plain {
		ack.Outcome = rapid.SampledFrom([]record.Outcome{
			record.Done, record.Failed, record.Dead, record.Released, record.Snoozed, record.Again, record.PutOff,
		}).Draw(t, "outcome")
	}
	if ack.Outcome == record.PutOff { // a pool always says why
		ack.Error = "no handler"
	}
	if m.stepwise && rapid.Bool().Draw(t, "has a result") {
		ack.Result, ack.KeepResult = somePayload.Draw(t, "result"), time.Hour
	}
	want := 0
	if m.extended {
		want = rapid.IntRange(0, 2).Draw(t, "want")
	}
	m.exchange(t, p, []*Ack{ack}, want)
}

// Drain makes all that a pool holds done, and claims more in the same call.
func (m *model) Drain(t *rapid.T) {
	p := rapid.SampledFrom(m.pools).Draw(t, "pool")
	// Deliveries that a recovery took away are acknowledged in vain.
	var acks []*Ack
	for _, d := range slices.Concat(p.held, p.takenAway) {
		acks = append(acks, &Ack{Of: d, Outcome: record.Done})
	}
	p.takenAway = nil
	// A whole claim that has to be sent again still counts against a limit.
	want := 0
	if m.flow.concurrency == 0 && !m.extended {
		want = rapid.IntRange(0, modelConcurrency).Draw(t, "want")
	}
	m.exchange(t, p, acks, want)
}

func (m *model) exchange(t *rapid.T, p *modelPool, acks []*Ack, want int) {
	marks := make([]AckStatus, len(acks))
	for i, ack := range acks {
		ack.SavedStep = m.beside.afresh[ack.Of]
		marks[i] = m.acknowledge(p, ack)
	}
	request := ExchangeRequest{Acks: acks, Want: want, Suspect: rapid.Bool().Draw(t, "suspect"), Renew: m.extended && rapid.Bool().Draw(t, "renew")}
	request.Move = m.plain && len(acks) == 0 && rapid.Bool().Draw(t, "move")
	allowed := m.allowed(want)

	result, err := p.Exchange(m.ctx, request)
	must(t, err)
	if request.Move { // it may have been made, though the general script has answered
		stats, err := m.q.Stats(m.ctx)
		must(t, err)
		if stats.Waited(stats.NextDue) == 0 {
			m.noteMove()
		} else if result.Upcoming != nil {
			t.Fatal("a job is overdue after a move")
		}
	}
	available := m.count(func(j *modelJob) bool { return j.state == Ready && !j.suspect && !j.expired() })
	if request.Suspect {
		available += min(m.count(func(j *modelJob) bool { return j.state == Ready && j.suspect }), 1)
	}
	m.noteRelease(t, result.Dead)
	if len(result.Claimed) > allowed || !m.extended && len(result.Claimed) != min(allowed, available) {
		t.Fatalf("claimed %d of %d, with %d allowed", len(result.Claimed), available, allowed)
	}
	m.start(t, p, result.Claimed)
	m.checkClaim(t, request, allowed, &result)

	if resend := slices.DeleteFunc(slices.Clone(acks), func(a *Ack) bool { return a.Status != Resend }); len(resend) > 0 {
		_, err = p.Exchange(m.ctx, ExchangeRequest{Acks: resend})
		must(t, err)
	}
	for i, ack := range acks {
		if ack.Status != marks[i] {
			t.Fatalf("mark %c, want %c", ack.Status, marks[i])
		}
	}
}

func (m *model) start(t *rapid.T, p *modelPool, claimed []Delivery) {
	var apart []*Delivery
	for i := range claimed {
		if claimed[i].ExternalPayloadSize > 0 {
			apart = append(apart, &claimed[i])
		}
	}
	_, err := p.LoadPayloads(m.ctx, apart)
	must(t, err)
	for i := range claimed {
		d := &claimed[i]
		j := m.jobs[d.ID]
		if j == nil || j.state != Ready || j.expired() || d.Err != nil || !bytes.Equal(d.Payload, j.payload) {
			t.Fatalf("claimed %+v, which is %+v", d, j)
		}
		if why := m.whyNotStart(j); why != "" {
			t.Fatalf("claimed %v, though %s", d.ID, why)
		}
		m.countStart(j)
		j.state, j.run, j.hasRun, p.held = Processing, d, true, append(p.held, d)
	}
}

// acknowledge applies an outcome to the model, and returns the mark that it should get.
func (m *model) acknowledge(p *modelPool, ack *Ack) AckStatus {
	i := slices.Index(p.held, ack.Of)
	if i < 0 {
		return Refused
	}
	p.held, p.spent = slices.Delete(p.held, i, i+1), append(p.spent, ack.Of)
	j := m.jobs[ack.Of.ID]
	if j == nil || j.run != ack.Of {
		m.endDetached(ack.Of)
		if m.followed[ack.Of] && ack.Outcome == record.Done {
			m.done++
			return Applied
		}
		return Detached
	}
	m.apply(j, ack)
	return Applied
}

func (m *model) apply(j *modelJob, a *Ack) {
	switch a.Outcome {
	case record.Done:
		m.done++
		delete(m.jobs, a.Of.ID)
		m.finish(j, a)
		m.taken[a.Of.ID] = j.UniqueFor > 0
	case record.Dead:
		j.run, j.attempts, j.hasError = nil, j.attempts+1, false
		j.die(a.Cause)
	case record.Parked:
		m.park(j, a)
	case record.Released:
		m.putBack(j)
	case record.Again:
		m.done++
		m.finish(j, a)
		*j = modelJob{payload: a.Payload, headers: j.headers, urgent: j.urgent, Settings: record.Settings{Group: j.Group, Ordered: j.Ordered, SkipDead: j.SkipDead, UniqueFor: j.UniqueFor, Tags: j.Tags}}
		m.place(j, a.Delay)
	case record.Failed:
		j.attempts, j.hasError = j.attempts+1, true
		fallthrough
	default:
		m.place(j, a.Delay)
	}
}
