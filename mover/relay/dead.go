package relay

import (
	"errors"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
	"github.com/sirupsen/logrus"
)

func refOf(queue string, j store.Job) jobs.Ref {
	return jobs.Ref{Queue: record.WholeName(queue), Kind: j.Kind, Key: j.Key}
}

// whyDead returns why an entry's job is dead from the start, or nil.
func whyDead(j store.Job) error {
	if !j.Dead {
		return nil
	}
	return errors.New(j.Error)
}

func deadEvent(queue string, j store.Job, now time.Time) jobs.Event {
	return jobs.Event{Type: jobs.EventDead, Ref: refOf(queue, j), Due: j.When.At, End: now, Err: whyDead(j)}
}

// unreadableKind is the kind of a dead job whose row does not give one.
const unreadableKind = "unreadable"

// reportDeadRows logs one line for a batch, however many of its rows went to dead.
func reportDeadRows(s *store.Store, events *report.Events[jobs.Event], dead []jobs.Event) {
	if len(dead) == 0 {
		return
	}
	for _, e := range dead {
		events.Add(e)
	}
	last := dead[len(dead)-1]
	s.Log.WithFields(logrus.Fields{"count": len(dead), "queue": last.Queue, "key": last.Key}).
		WithError(last.Err).Warn("rows that cannot be jobs went to dead")
}
