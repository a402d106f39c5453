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

	Kind string `json:"kind"`
	Payload
	Headers      map[string]string `json:"headers,omitempty"`
	MaxAttempts  int               `json:"max_attempts,omitempty"`
	Urgent       bool              `json:"urgent,omitempty"`
	StartWithin  float64           `json:"start_within_seconds,omitempty"`
	Group        string            `json:"group,omitempty"`
	Ordered      bool              `json:"ordered,omitempty"`
	Tags         []string          `json:"tags,omitempty"`
	After        string            `json:"after,omitempty"`
	AfterTimeout string            `json:"after_timeout,omitempty"`
	Error        string            `json:"error,omitempty"`
}

// CronOf returns the shape of c.
func CronOf(c jobs.CronInfo) Cron {
	return Cron{
		Queue: c.Job.Queue, Name: c.Name, Spec: c.Spec, Zone: c.Zone, SkipMissed: c.SkipMissed, SkipOverlap: c.SkipOverlap,
		Next: append([]time.Time{}, c.Next...), Kind: c.Job.Kind, Payload: payloadOf(c.Job.Payload, len(c.Job.Payload)),
		Headers: c.Job.Headers, MaxAttempts: c.Job.MaxAttempts, Urgent: c.Job.Urgent, Group: c.Job.Group, Ordered: c.Job.Ordered,
		Tags: c.Job.Tags, After: c.Job.After, AfterTimeout: DurationText(c.Job.AfterTimeout),
		StartWithin: c.Job.StartWithin.Seconds(), Revision: c.Revision, Error: errorText(c.Err),
	}
}
