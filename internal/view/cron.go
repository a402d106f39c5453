package view

import (
	"time"

	"github.com/dueq-go/dueq/jobs"
)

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
