package store

import (
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"pgregory.net/rapid"
)

// Forward applies rows of an outbox. The first forwarder may have died with some applied, and thaws at the end:
// at once, and then after their marks may have gone. A row is older than every cancel, or newer.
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
		written := rapid.SampledFrom([]time.Time{longPast, record.LastDue, record.LastDue}).Draw(t, "written")
		rows[i] = Row{Mark: rand.Text(), Change: c, WrittenFrom: written, WrittenBy: written}
	}
	m.hasOutbox = true
	forward := func(rows []Row, readAt time.Time) (refused map[int]error, err error) {
		_, refused, err = m.q.Forward(m.ctx, rows, readAt)
		return refused, err
	}
	byFirst := rapid.IntRange(0, len(rows)).Draw(t, "applied by the first")
	refused, err := forward(rows[:byFirst], time.Now())
	must(t, err)
	if len(refused) > 0 { // it would have stored those as dead, and then no other forwarder would apply them
		rows = rows[:byFirst]
	} else {
		refused, err = forward(rows, time.Now())
	}
	var marks []string
	for _, row := range rows {
		marks = append(marks, row.Mark)
	}
	must(t, errors.Join(err, m.q.ForgetRows(m.ctx, marks)))
	if len(refused) == 0 {
		_, err = forward(rows, time.Now())
		must(t, err)
	}
	if _, err := forward(rows, time.Now().Add(-keepDeletedMarks)); !errors.Is(err, ErrRowsTooOld) {
		t.Fatalf("the forwarder that thawed got %v", err)
	}

	for i, row := range rows {
		switch row.Op {
		case OpSchedule:
			if m.isCancelled(&row) {
				continue
			}
			if status := m.store(row.Job, time.Time{}); (status == TagsRefused) != (refused[i] != nil) {
				t.Fatalf("row %d has the status %d, and was refused with %v", i, status, refused[i])
			}
		case OpSignal:
			m.signal(row.Job.ID, row.Signal, row.Job.Payload)
		case OpCancel:
			m.cancel(row.Job.ID, row.Interrupt)
		case OpReschedule:
			m.reschedule(row.Job.ID, row.Job.When.In, row.Force)
		}
	}
}

// isCancelled reports whether a row loses to a direct cancel.
func (m *model) isCancelled(row *Row) bool {
	isNamed := m.cancelled[row.Job.Field()] || slices.ContainsFunc(row.Job.Tags, func(tag string) bool { return m.cancelled[tag] })
	return isNamed && row.WrittenBy.Equal(longPast) && !row.Job.Dead
}
