package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// A gatherModel is one key whose job gathers. The items are numbers, counted from 1.
type gatherModel struct {
	t    *testing.T
	ctx  context.Context //nolint:containedctx // rapid calls the actions without one
	q    *Queue
	pool *Member

	last           int
	waiting, batch [][]byte
	run            *Delivery
	firstDue       time.Time // of the runs that have had the batch
	lastFirstDue   time.Time // of the job before
}

var gatherID = record.ID{Kind: "digest", Key: "7"}

func TestGatheringMatchesAModel(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		namespace := testredis.Namespace(t)
		m := &gatherModel{t: t, ctx: t.Context(), q: openQueue(t, namespace)}
		defer m.q.store.Close()
		m.q.store.Limits.Payload = 400
		m.pool = m.q.Join("pool", time.Hour, Profile{Concurrency: 1})
		rt.Repeat(rapid.StateMachineActions(m))
		m.cancel(rt)
		if left := testredis.Keys(t, namespace); slices.ContainsFunc(left, func(key string) bool { return bytes.Contains([]byte(key), []byte(":steps")) }) {
			rt.Fatalf("the cancelled job leaves %q", left)
		}
	})
}

// Call makes some calls in one batch, whose reply may be lost.
func (m *gatherModel) Call(t *rapid.T) {
	var entries []entry
	payloads := make([][]byte, rapid.IntRange(1, 3).Draw(t, "calls"))
	for i := range payloads {
		m.last++
		payloads[i] = fmt.Appendf(nil, "[%*d]", rapid.SampledFrom([]int{1, 1, 150}).Draw(t, "size"), m.last)
		job := Job{ID: gatherID, Record: record.Record{Payload: payloads[i], Settings: record.Settings{Gather: true, Debounce: &record.Debounce{}}}}
		job.Debounce.Quiet = someDelay.Draw(t, "quiet")
		entries = append(entries, newEntry(job, m.q.store.Limits))
		entries[i].option.RepeatsFor = time.Minute.Milliseconds()
	}
	receipts, err := m.q.sendEntries(m.ctx, entries)
	must(t, err)
	if rapid.Bool().Draw(t, "the reply is lost") {
		_, err = m.q.sendEntries(m.ctx, entries)
		must(t, err)
	}
	for i, payload := range payloads {
		fits := len(record.PackCalls(m.waiting...))-3+len(payload) <= m.q.store.Limits.Payload
		if fits == (receipts[i].Status == NoRoom) {
			t.Fatalf("the call fits: %t, and has the status %d", fits, receipts[i].Status)
		} else if fits {
			m.waiting = append(m.waiting, payload)
		}
	}
}

// Run makes the job due, whatever its state, and starts it.
func (m *gatherModel) Run(t *rapid.T) {
	if m.run != nil || len(m.waiting)+len(m.batch) == 0 {
		t.Skip()
	}
	time.Sleep(2 * time.Millisecond) // or a job could be due in the same millisecond as the one before
	_, _, err := m.q.Reschedule(m.ctx, []Target{{ID: gatherID}}, When{}, false)
	must(t, err)
	result, err := m.pool.Exchange(m.ctx, ExchangeRequest{Want: 1, Suspect: true})
	must(t, err)
	m.run = &result.Claimed[0]
	if m.batch == nil {
		m.batch, m.waiting, m.firstDue = m.waiting, nil, m.run.FirstDue()
	}
	calls, err := m.q.TakeGathered(m.ctx, m.run)
	must(t, err)
	if !bytes.Equal(calls, record.PackCalls(m.batch...)) || !m.run.FirstDue().Equal(m.firstDue) || m.firstDue.Equal(m.lastFirstDue) {
		t.Fatalf("the run has %q and the first due time %v, want %q and %v", calls, m.run.FirstDue(), m.batch, m.firstDue)
	}
}

func (m *gatherModel) End(t *rapid.T) {
	if m.run == nil {
		t.Skip()
	}
	outcomes := []record.Outcome{record.Done, record.Done, record.Failed, record.Dead, record.Snoozed, record.Released, record.Recovered}
	ack := &Ack{Of: m.run, Outcome: rapid.SampledFrom(outcomes).Draw(t, "outcome"), Delay: time.Hour, Cause: record.Permanent, Error: "no", End: time.Now()}
	var err error
	if m.run = nil; ack.Outcome == record.Recovered {
		testredis.Do(m.t, m.q.void, "ZADD", m.q.key(leasesKey), 1, m.pool.id)
		_, err = m.q.Recover(m.ctx, m.pool.id)
	} else {
		_, err = m.pool.Exchange(m.ctx, ExchangeRequest{Acks: []*Ack{ack}})
	}
	must(t, err)
	if ack.Outcome == record.Done {
		m.batch, m.lastFirstDue = nil, m.firstDue
	}
}

func (m *gatherModel) cancel(t *rapid.T) {
	_, err := m.q.Cancel(m.ctx, []Target{{ID: gatherID}}, false)
	must(t, err)
}

func (m *gatherModel) Check(t *rapid.T) {
	stored, err := m.q.Get(m.ctx, gatherID)
	audit, auditErr := m.q.Audit(m.ctx)
	must(t, errors.Join(err, auditErr))
	got := map[record.StepType][]byte{record.StepGathered: record.PackCalls(), record.StepBatch: record.PackCalls()}
	for _, job := range stored {
		for _, step := range job.Steps {
			got[step.Type] = step.Value
		}
	}
	if !bytes.Equal(got[record.StepGathered], record.PackCalls(m.waiting...)) || !bytes.Equal(got[record.StepBatch], record.PackCalls(m.batch...)) ||
		len(stored) != min(len(m.waiting)+len(m.batch), 1) || audit.Total() > 0 {
		t.Fatalf("%d jobs have %q, want %q and %q; the audit finds %v", len(stored), got, m.waiting, m.batch, audit.Counts)
	}
}
