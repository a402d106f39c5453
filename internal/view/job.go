package view

import (
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// A Ref is the shape of [jobs.Ref].
type Ref struct {
	Queue string `json:"queue"`
	Kind  string `json:"kind"`
	Key   string `json:"key"`
}

// A Job is the shape of [jobs.Info].
type Job struct {
	Ref
	State    jobs.State `json:"state"`
	Why      string     `json:"why,omitempty"`
	Revision string     `json:"revision,omitempty"`
	Due      time.Time  `json:"due"`
	// FirstDue is left out while it is the same as Due.
	FirstDue time.Time `json:"first_due,omitzero"`

	Settings
	Place    string  `json:"place,omitempty"`
	WaitsFor string  `json:"waits_for,omitempty"`
	Saved    []Saved `json:"saved,omitempty"`
	HasSaved bool    `json:"has_saved,omitempty"`

	Payload
	Original []byte `json:"original_base64,omitempty"`

	Attempts int    `json:"attempts"`
	Crashes  int    `json:"crashes"`
	Error    string `json:"error,omitempty"`

	Worker string     `json:"worker,omitempty"`
	Start  time.Time  `json:"start,omitzero"`
	Cause  jobs.Cause `json:"cause,omitempty"`
	Died   time.Time  `json:"died,omitzero"`
}

// JobOf returns the shape of j.
func JobOf(j jobs.Info) Job {
	if j.FirstDue.Equal(j.Due) {
		j.FirstDue = time.Time{}
	}
	return Job{
		Ref: Ref(j.Ref), State: j.State, Revision: j.Revision, Due: j.Due.UTC(), FirstDue: j.FirstDue.UTC(),
		Settings: SettingsOf(j.Settings), Place: j.Place, WaitsFor: j.WaitsFor, Saved: SavedOf(j.Saved), HasSaved: j.HasSaved,
		Payload:  payloadOf(j.Payload, j.PayloadSize),
		Attempts: j.Attempts, Crashes: j.Crashes, Error: j.Error,
		Worker: j.Worker, Start: j.Start.UTC(), Cause: j.Cause, Died: j.Died.UTC(), Original: j.Original,
	}
}

// An Event is the shape of a job's [jobs.Event].
type Event struct {
	Ref
	Outcome jobs.EventType `json:"outcome"`
	Ignored bool           `json:"ignored,omitempty"`
	Due     time.Time      `json:"due,omitzero"`
	Start   time.Time      `json:"start,omitzero"`
	End     time.Time      `json:"end,omitzero"`
	Attempt int            `json:"attempt,omitempty"`
	Worker  string         `json:"worker,omitempty"`
	By      string         `json:"by,omitempty"`
	Error   string         `json:"error,omitempty"`
}

// EventOf returns the shape of e.
func EventOf(e jobs.Event) Event {
	return Event{
		Ref: Ref(e.Ref), Outcome: e.Type, Ignored: e.Ignored, Due: e.Due.UTC(), Start: e.Start.UTC(), End: e.End.UTC(),
		Attempt: e.Attempt, Worker: e.Worker, By: e.By, Error: errorText(e.Err),
	}
}

// Findings is the shape of [jobs.Findings].
type Findings struct {
	Jobs    []Job      `json:"jobs"`
	History []Event    `json:"history"`
	Taken   []TakenKey `json:"taken,omitempty"`
	Crons   []Cron     `json:"cron,omitempty"`
	Gaps    []Gap      `json:"gaps,omitempty"`
}

// A TakenKey is the shape of [jobs.TakenKey].
type TakenKey struct {
	Ref
	Until time.Time `json:"until"`
}

// A Gap is the shape of [jobs.Gap].
type Gap struct {
	Queues []string `json:"queues,omitempty"`
	Why    string   `json:"why"`
}

// FindingsOf returns the shape of f.
func FindingsOf(f jobs.Findings) Findings {
	gaps := Each(f.Gaps, func(g jobs.Gap) Gap { return Gap(g) })
	taken := Each(f.Taken, func(k jobs.TakenKey) TakenKey { return TakenKey{Ref: Ref(k.Ref), Until: k.Until.UTC()} })
	found := Each(f.Jobs, func(j jobs.FoundJob) Job {
		shape := JobOf(j.Info)
		shape.Why = j.Why
		return shape
	})
	return Findings{Jobs: found, History: Each(f.History, EventOf), Taken: taken, Crons: Each(f.Crons, CronOf), Gaps: gaps}
}

// A Receipt is the shape of [jobs.Receipt].
type Receipt struct {
	Ref
	Status     jobs.Status `json:"status"`
	Due        time.Time   `json:"due"`
	TakenUntil time.Time   `json:"taken_until,omitzero"`
	Token      string      `json:"token,omitempty"`
}

// ReceiptOf returns the shape of r.
func ReceiptOf(r jobs.Receipt) Receipt {
	return Receipt{Ref: Ref(r.Ref), Status: r.Status, Due: r.Due.UTC(), TakenUntil: r.TakenUntil.UTC(), Token: r.Token}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// A Cron is the shape of [jobs.CronInfo]. Its next ticks are in its own zone.
type Cron struct {
	Queue       string      `json:"queue"`
	Name        string      `json:"name"`
	Spec        string      `json:"spec"`
	Zone        string      `json:"zone"`
	SkipMissed  bool        `json:"skip_missed"`
	SkipOverlap bool        `json:"skip_overlap"`
	Next        []time.Time `json:"next"`
	Revision    string      `json:"revision"`
	Paused      bool        `json:"paused"`
	Missed      int         `json:"missed"`
	Skipped     int         `json:"skipped"`

	Kind string `json:"kind"`
	Payload
	Settings
	StartWithinSeconds float64 `json:"start_within_seconds,omitempty"`
	Error              string  `json:"error,omitempty"`
}

// CronOf returns the shape of c.
func CronOf(c jobs.CronInfo) Cron {
	return Cron{
		Queue: c.Job.Queue, Name: c.Name, Spec: c.Spec, Zone: c.Zone, SkipMissed: c.SkipMissed, SkipOverlap: c.SkipOverlap,
		Next: append([]time.Time{}, c.Next...), Kind: c.Job.Kind, Payload: payloadOf(c.Job.Payload, len(c.Job.Payload)),
		Settings: SettingsOf(c.Job.Settings), StartWithinSeconds: c.Job.StartWithin.Seconds(), Revision: c.Revision, Error: errorText(c.Err),
		Paused: c.Paused, Missed: c.Missed, Skipped: c.Skipped,
	}
}
