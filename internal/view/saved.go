package view

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// A Saved is the shape of [jobs.Saved]. Its value is in the payload's fields.
type Saved struct {
	Type  jobs.SavedType `json:"type"`
	Name  string         `json:"name,omitempty"`
	At    time.Time      `json:"at"`
	Until time.Time      `json:"until,omitzero"`
	Bytes
}

// SavedOf returns the shapes of saved, or nil.
func SavedOf(saved []jobs.Saved) (shapes []Saved) {
	for _, s := range saved {
		shape := Saved{Type: s.Type, Name: s.Name, At: s.At.UTC(), Until: s.Until.UTC()}
		if len(s.Value) > 0 {
			shape.Bytes = BytesOf(s.Value)
		}
		shapes = append(shapes, shape)
	}
	return shapes
}

// SavedText returns the value of s for people to read.
func SavedText(s jobs.Saved) string {
	switch s.Type {
	case jobs.SavedWaitAny:
		return strings.ReplaceAll(string(s.Value), record.SignalSeparator, " or ")
	case jobs.SavedFirstSignal:
		return cmp.Or(string(s.Value), "timed out")
	case jobs.SavedGathered, jobs.SavedBatch:
		if items, err := record.JoinCalls(s.Value); err == nil {
			return textfmt.ReadableJSON(string(items))
		}
		return textfmt.Count(len(s.Value), "byte")
	default:
		return textfmt.ReadableJSON(string(s.Value))
	}
}

// A Tag is the shape of [jobs.TagCounts].
type Tag struct {
	Pending   int `json:"pending"`
	Done      int `json:"done"`
	Dead      int `json:"dead"`
	Cancelled int `json:"cancelled"`
	Waiting   int `json:"waiting"`
}

// An End is the shape of what [jobs.Await] returned. A job's result is in the fields of Bytes.
type End struct {
	// Outcome is done, dead, cancelled, replaced or gone; or pending, if the time to wait is over.
	Outcome string `json:"outcome"`
	Error   string `json:"error,omitempty"`
	Bytes
}

// EndOf returns the shape of what Await returned, or err itself if err does not describe how the
// job ended.
func EndOf(result []byte, err error) (End, error) {
	if err == nil && result != nil {
		return End{Outcome: "done", Bytes: BytesOf(result)}, nil
	} else if err == nil {
		return End{Outcome: "done"}, nil
	}
	for outcome, end := range map[string]error{"dead": jobs.ErrDead, "cancelled": jobs.ErrCancelled, "replaced": jobs.ErrReplaced, "gone": jobs.ErrOutcomeGone} {
		if errors.Is(err, end) {
			return End{Outcome: outcome, Error: err.Error()}, nil
		}
	}
	return End{}, err
}
