package view

import (
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// A Group is the shape of [jobs.GroupInfo].
type Group struct {
	Queue      string `json:"queue"`
	Name       string `json:"name"`
	Scheduled  int    `json:"scheduled"`
	Ready      int    `json:"ready"`
	Processing int    `json:"processing"`
	Why        string `json:"why,omitempty"`

	Paused      bool      `json:"paused"`
	Resumes     time.Time `json:"resumes,omitzero"`
	Rate        string    `json:"rate,omitempty"`
	Burst       int       `json:"burst,omitempty"`
	Concurrency int       `json:"concurrency,omitempty"`
}

// GroupOf returns the shape of g.
func GroupOf(g jobs.GroupInfo) Group {
	return Group{
		Queue: g.Queue, Name: g.Name, Scheduled: g.Scheduled, Ready: g.Ready, Processing: g.Processing, Why: g.Why,
		Paused: g.Paused, Resumes: g.Resumes.UTC(), Rate: rateText(g.Limits.Rate), Burst: g.Limits.Rate.Burst, Concurrency: g.Limits.Concurrency,
	}
}

// A GroupList is the shape of [jobs.GroupList].
type GroupList struct {
	Groups  []Group `json:"groups"`
	Sampled int     `json:"sampled,omitempty"`
}

// GroupListOf returns the shape of l.
func GroupListOf(l jobs.GroupList) GroupList {
	return GroupList{Groups: Each(l.Groups, GroupOf), Sampled: l.Sampled}
}
