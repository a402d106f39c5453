package relay

import (
	"errors"
	"time"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
)

func refOf(queue string, j store.Job) jobs.Ref {
	return jobs.Ref{Queue: queue, Kind: j.Kind, Key: j.Key}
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
