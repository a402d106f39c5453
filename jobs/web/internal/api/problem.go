package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// A Code names a sort of problem, for programs to act on.
type Code string

// The codes with which package web refuses a request before it reaches the API.
var (
	Unauthorized = newCode("unauthorized", http.StatusUnauthorized)
	Forbidden    = newCode("forbidden", http.StatusForbidden)
	WrongHost    = newCode("wrong_host", http.StatusForbidden)
	CrossOrigin  = newCode("cross_origin", http.StatusForbidden)
	ReadOnly     = newCode("read_only", http.StatusForbidden)
)

var (
	invalid        = newCode("invalid", http.StatusBadRequest)
	noRoute        = newCode("no_route", http.StatusNotFound)
	notFound       = newCode("not_found", http.StatusNotFound)
	wrongMethod    = newCode("wrong_method", http.StatusMethodNotAllowed)
	conflict       = newCode("conflict", http.StatusConflict)
	changed        = newCode("changed", http.StatusConflict)
	tooLarge       = newCode("too_large", http.StatusRequestEntityTooLarge)
	queueFull      = newCode("queue_full", http.StatusTooManyRequests)
	unavailable    = newCode("unavailable", http.StatusServiceUnavailable)
	notStored      = newCode("not_stored", http.StatusServiceUnavailable)
	outcomeUnknown = newCode("outcome_unknown", http.StatusGatewayTimeout)
	incomplete     = newCode("incomplete", http.StatusGatewayTimeout)
)

var statuses = map[Code]int{}

func newCode(code Code, status int) Code {
	statuses[code] = status
	return code
}

// Status returns the HTTP status that goes with c.
func (c Code) Status() int { return statuses[c] }

// A problemError is an error in the shape of RFC 9457.
type problemError struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   Code   `json:"code"`
	Detail string `json:"detail"`

	// What a call on many jobs had done when it failed.
	Receipts      []view.Receipt       `json:"receipts,omitempty"`
	LaterReceipts map[int]view.Receipt `json:"later_receipts,omitempty"`
	Count         int                  `json:"count,omitempty"`
}

func (p *problemError) Error() string { return p.Detail }

func problemf(code Code, format string, args ...any) *problemError {
	return &problemError{Title: http.StatusText(code.Status()), Status: code.Status(), Code: code, Detail: fmt.Sprintf(format, args...)}
}

// problemOf classifies an error by what its caller can do about it.
func problemOf(err error) *problemError {
	if p, ok := errors.AsType[*problemError](err); ok {
		return p
	}
	code := unavailable
	switch {
	case errors.Is(err, admin.ErrNoSuchQueue):
		return problemf(notFound, `%v, or give "new": true if it has had no job or worker yet`, err)
	case errors.Is(err, jobs.ErrOutcomeUnknown):
		code = outcomeUnknown
	case errors.Is(err, jobs.ErrInvalid):
		code = invalid
	case errors.Is(err, record.ErrUnreadable) && errors.Is(err, jobs.ErrNotStored), record.RefusalOfOneJob(err) != nil:
		code = conflict
	case errors.Is(err, jobs.ErrQueueFull):
		code = queueFull
	case errors.Is(err, jobs.ErrNotStored):
		code = notStored
	}
	return problemf(code, "%v", err)
}

// afterChanges records that n changes were made before the failure. If n is above 0 the code becomes
// incomplete, so that not_stored always means that nothing was changed.
func (p *problemError) afterChanges(n int) *problemError {
	p.Count = n
	if n > 0 {
		p.Code, p.Status, p.Title = incomplete, incomplete.Status(), http.StatusText(incomplete.Status())
		p.Detail = fmt.Sprintf("only a part was done (%d confirmed); then: %s", n, p.Detail)
	}
	return p
}

func (p *problemError) write(w http.ResponseWriter) {
	if p.Status == http.StatusServiceUnavailable || p.Status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, p.Status, "application/problem+json", p)
}

// Refuse answers with a problem.
func Refuse(w http.ResponseWriter, code Code, detail string) { problemf(code, "%s", detail).write(w) }
