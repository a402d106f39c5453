package mover

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
)

// The leader audits queues as doctor --repair does. A requested audit is one that a sweep has asked
// for, and starts at once. The routine audit goes through all queues slowly, all the time.
const (
	// After each call, requested audits rest this many times as long as the call took. So together
	// they use a quarter of the time.
	restPerAuditCall = 3
	// auditGap is the least time between two requested audits of a queue, since a script may fail
	// at every call.
	auditGap = 2 * time.Second

	// The routine audit rests restPerRoutineCall times as long as its last call took, but makes one
	// to ten calls a second. It audits a queue again after routineRest.
	restPerRoutineCall = 200
	routineRest        = 10 * time.Minute
)

// requestAudit schedules an audit of the queue, at least auditGap after the last. A sweep calls it.
func (q *queueTasks) requestAudit() {
	at := time.Now()
	if last := q.audited.Load(); last != nil && at.Before(last.Add(auditGap)) {
		at = last.Add(auditGap)
	}
	q.audits.runBy(at)
}

func (q *queueTasks) audit(ctx context.Context) time.Time {
	err := q.repair(ctx, q.queue, q.paceRequestedAudit)
	q.audits.report(err)
	q.audited.Store(new(time.Now()))
	if err != nil {
		return time.Now().Add(auditGap)
	}
	return time.Time{}
}

// paceRequestedAudit lets the audits of all queues take turns, a call each.
func (t *term) paceRequestedAudit(ctx context.Context, call func() error) error {
	select {
	case t.auditTurn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	began := time.Now()
	err := call()
	time.AfterFunc(min(restPerAuditCall*time.Since(began), time.Second), func() { <-t.auditTurn })
	return err
}

// auditRoutinely audits every queue in turn, to find damage that no sweep is told of: damage by a
// failed script whose caller died before reporting the error, or by an earlier version.
func (t *term) auditRoutinely(ctx context.Context) {
	var took time.Duration
	pace := func(ctx context.Context, call func() error) error {
		if !wait.Sleep(ctx, min(max(restPerRoutineCall*took, 100*time.Millisecond), time.Second), nil) {
			return ctx.Err()
		}
		began := time.Now()
		err := call()
		took = time.Since(began)
		return err
	}
	due := map[string]time.Time{} // a queue that is new to this leader is due at once
	for wait.Sleep(ctx, t.period(), nil) {
		next := map[string]time.Time{}
		for _, name := range t.directory.names() {
			if time.Now().Before(due[name]) {
				next[name] = due[name]
				continue
			}
			err := t.repair(ctx, t.store.Queue(name), pace)
			if ctx.Err() != nil {
				return
			}
			next[name] = time.Now().Add(routineRest)
			if err != nil { // the queue's sweeps fail too, and log why
				t.store.Log.WithField("queue", name).WithError(err).Debug("cannot audit the queue")
				next[name] = time.Now().Add(10 * t.period())
			}
		}
		due = next
	}
}

// repair audits a queue, and logs and counts what the audit mends.
func (t *term) repair(ctx context.Context, q *store.Queue, pace store.Pace) error {
	mended, err := q.Repair(ctx, pace)
	if n := mended.Total(); n > 0 {
		fields := logrus.Fields{"queue": q.Name}
		for fault, count := range mended.Counts {
			fields[string(fault)] = count
		}
		t.logs.mended.Add(n, fields)
		t.events.Add(jobs.Event{Type: jobs.EventMended, Ref: jobs.Ref{Queue: q.Whole().Name}, Count: n})
		t.wake(q.Name, false)
	}
	return err
}
