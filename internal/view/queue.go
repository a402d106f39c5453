package view

import (
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// A Queue is the shape of [jobs.QueueInfo].
type Queue struct {
	Name       string `json:"name"`
	Scheduled  int    `json:"scheduled"`
	Ready      int    `json:"ready"`
	Processing int    `json:"processing"`
	Dead       int    `json:"dead"`
	Workers    int    `json:"workers"`
	Suspects   int    `json:"suspects,omitempty"`

	WaitingGroups int `json:"waiting_groups,omitempty"`
	HeldGroups    int `json:"held_groups,omitempty"`

	LateIsBound   bool      `json:"late_is_bound,omitempty"`
	Late          float64   `json:"late_seconds"`
	OldestRunning float64   `json:"oldest_running_seconds"`
	NextDue       time.Time `json:"next_due,omitzero"`
	DueInMinute   int       `json:"due_in_minute"`
	DueInHour     int       `json:"due_in_hour"`
	DueInDay      int       `json:"due_in_day"`

	Paused      bool      `json:"paused"`
	Resumes     time.Time `json:"resumes,omitzero"`
	Rate        string    `json:"rate,omitempty"`
	Burst       int       `json:"burst,omitempty"`
	Concurrency int       `json:"concurrency,omitempty"`
	Limited     bool      `json:"limited,omitempty"`

	Totals map[jobs.EventType]int64 `json:"totals,omitzero"`
	Error  string                   `json:"error,omitempty"`
}

// QueueOf returns the shape of q.
func QueueOf(q jobs.QueueInfo) Queue {
	return Queue{
		Name: q.Name, Scheduled: q.Scheduled, Ready: q.Ready, Processing: q.Processing, Dead: q.Dead, Workers: q.Workers,
		WaitingGroups: q.WaitingGroups, HeldGroups: q.HeldGroups, LateIsBound: q.LateIsBound,
		Late: q.Late.Seconds(), OldestRunning: q.OldestRunning.Seconds(), NextDue: q.NextDue.UTC(),
		DueInMinute: q.DueInMinute, DueInHour: q.DueInHour, DueInDay: q.DueInDay,
		Paused: q.Paused, Resumes: q.Resumes.UTC(), Rate: rateText(q.Rate), Burst: q.Rate.Burst, Concurrency: q.Concurrency,
		Suspects: q.Suspects, Limited: q.Limited, Totals: q.Totals, Error: errorText(q.Err),
	}
}

func rateText(r jobs.Rate) string {
	if r.Starts == 0 {
		return ""
	}
	return r.String()
}

// A Worker is the shape of [jobs.WorkerInfo].
type Worker struct {
	ID          string    `json:"id"`
	Queue       string    `json:"queue"`
	Host        string    `json:"host"`
	PID         int       `json:"pid"`
	Started     time.Time `json:"started"`
	Concurrency int       `json:"concurrency"`
	Kinds       []string  `json:"kinds"`
	Processing  int       `json:"processing"`
	LeaseEnds   time.Time `json:"lease_ends"`
	Expired     bool      `json:"expired"`
	Version     string    `json:"version,omitempty"`
}

// WorkerOf returns the shape of w.
func WorkerOf(w jobs.WorkerInfo) Worker {
	return Worker{
		ID: w.ID, Queue: w.Queue, Host: w.Host, PID: w.PID, Started: w.Started.UTC(), Concurrency: w.Concurrency,
		Kinds: append([]string{}, w.Kinds...), Processing: w.Processing, LeaseEnds: w.LeaseEnds.UTC(), Expired: w.Expired,
		Version: w.Version,
	}
}
