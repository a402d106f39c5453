package view

import "github.com/dueq-go/dueq/jobs"

// An ErrorSummary is the shape of [jobs.ErrorSummary].
type ErrorSummary struct {
	ID       string `json:"id"`
	Kind     string `json:"kind"`
	Error    string `json:"error"`
	Dead     int    `json:"dead"`
	Retrying int    `json:"retrying"`
	Key      string `json:"key"`
}

// An ErrorList is the shape of [jobs.ErrorList].
type ErrorList struct {
	Errors  []ErrorSummary `json:"errors"`
	Others  int            `json:"others,omitempty"`
	Sampled bool           `json:"sampled,omitempty"`
}

// ErrorListOf returns the shape of l.
func ErrorListOf(l jobs.ErrorList) ErrorList {
	return ErrorList{Errors: Each(l.Errors, func(e jobs.ErrorSummary) ErrorSummary { return ErrorSummary(e) }), Others: l.Others, Sampled: l.Sampled}
}
