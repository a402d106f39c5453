package view

import "github.com/dueq-go/dueq/jobs"

// A Diagnosis is the shape of [jobs.Diagnosis].
type Diagnosis struct {
	Check   string        `json:"check"`
	Status  jobs.Severity `json:"status"`
	Server  string        `json:"server,omitempty"`
	Queue   string        `json:"queue,omitempty"`
	Seen    string        `json:"seen"`
	Remedy  string        `json:"remedy,omitempty"`
	Sampled bool          `json:"sampled,omitempty"`
	Brief   string        `json:"brief,omitempty"`
}

// DiagnosisOf returns the shape of d.
func DiagnosisOf(d jobs.Diagnosis) Diagnosis { return Diagnosis(d) }
