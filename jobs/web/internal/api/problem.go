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

// The codes of requests that are turned away before they reach the API.
const (
	Unauthorized Code = "unauthorized"
	Forbidden    Code = "forbidden"
	WrongHost    Code = "wrong_host"
	CrossOrigin  Code = "cross_origin"
	ReadOnly     Code = "read_only"
)

const (
	invalid        Code = "invalid"
	noRoute        Code = "no_route"
	notFound       Code = "not_found"
	wrongMethod    Code = "wrong_method"
	conflict       Code = "conflict"
	changed        Code = "changed"
	tooLarge       Code = "too_large"
	queueFull      Code = "queue_full"
	unavailable    Code = "unavailable"
	notStored      Code = "not_stored"
	outcomeUnknown Code = "outcome_unknown"
	incomplete     Code = "incomplete"
)

var statuses = map[Code]int{
	invalid:        http.StatusBadRequest,
	Unauthorized:   http.StatusUnauthorized,
	Forbidden:      http.StatusForbidden,
	WrongHost:      http.StatusForbidden,
	CrossOrigin:    http.StatusForbidden,
	ReadOnly:       http.StatusForbidden,
	noRoute:        http.StatusNotFound,
	notFound:       http.StatusNotFound,
	wrongMethod:    http.StatusMethodNotAllowed,
	conflict:       http.StatusConflict,
	changed:        http.StatusConflict,
	tooLarge:       http.StatusRequestEntityTooLarge,
	queueFull:      http.StatusTooManyRequests,
	unavailable:    http.StatusServiceUnavailable,
	notStored:      http.StatusServiceUnavailable,
	outcomeUnknown: http.StatusGatewayTimeout,
	incomplete:     http.StatusGatewayTimeout,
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

// after notes that n changes were made before the one that failed, so that not_stored always means
// that nothing was changed.
func (p *problemError) after(n int) *problemError {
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
