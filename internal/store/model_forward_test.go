package store

import (
	"crypto/rand"
	"errors"
	"time"

	"pgregory.net/rapid"
)

// Forward applies rows of an outbox. The first forwarder may have died with some applied, and thaws at the end.
func (m *model) Forward(t *rapid.T) {
	rows := make([]Row, rapid.IntRange(1, 4).Draw(t, "rows"))
	for i := range rows {
		c := Change{Op: rapid.SampledFrom([]Op{OpSchedule, OpSchedule, OpCancel, OpReschedule}).Draw(t, "op"), Queue: m.q.Name, Job: m.drawJob(t)}
		if i > 0 && rapid.Bool().Draw(t, "the same key") {
			c.Job.ID = rows[0].Job.ID
		}
		// Within one stretch of schedules, Redis takes all old jobs out before it puts the new ones in.
		// That changes only whether a due job waits for the mover, which the model could not tell.
		if len(rows) > 1 {
			m.Move(t)
		}
		c.Job.StartWithin, c.Interrupt, c.Force = 0, rapid.Bool().Draw(t, "interrupt"), rapid.Bool().Draw(t, "force")
		if c.Op != OpSchedule {
			c.Job = Job{ID: c.Job.ID, When: c.Job.When}
		}
		if m.stepwise && c.Op == OpCancel && rapid.Bool().Draw(t, "a signal instead") {
			c.Op, c.Signal, c.Job.Payload = OpSignal, someName.Draw(t, "name"), somePayload.Draw(t, "value")
		}
		rows[i] = Row{Mark: rand.Text(), Change: c}
	}
	first, second := m.q.store.Forwarder("outbox"), m.q.store.Forwarder("outbox")
	_, err := first.Hold(m.ctx, rows)
	must(t, errors.Join(err, first.Apply(m.ctx, rows[:rapid.IntRange(0, len(rows)).Draw(t, "applied by the first")])))
	_, err = second.Hold(m.ctx, rows)
	must(t, errors.Join(err, second.Apply(m.ctx, rows), second.Forget(m.ctx, rows)))
	if err := first.Apply(m.ctx, rows); !errors.Is(err, ErrOvertaken) {
		t.Fatalf("the forwarder that thawed got %v", err)
	}

	for _, row := range rows {
		switch row.Op {
		case OpSchedule:
			m.store(row.Job, time.Time{})
		case OpSignal:
			m.signal(row.Job.ID, row.Signal, row.Job.Payload)
		case OpCancel:
			m.cancel(row.Job.ID, row.Interrupt)
		case OpReschedule:
			m.reschedule(row.Job.ID, row.Job.When.In, row.Force)
		}
	}
}
