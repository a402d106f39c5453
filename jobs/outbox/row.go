package outbox

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// A row is the column job: the JSON of the HTTP API, with the job's queue.
type row struct {
	view.Ref
	At time.Time `json:"at,omitzero"`
	In string    `json:"in,omitempty"`

	view.Bytes
	Encoded     bool              `json:"encoded,omitempty"` // the payload has passed a codec
	Headers     map[string]string `json:"headers,omitempty"`
	Replace     bool              `json:"replace,omitempty"`
	MaxAttempts int               `json:"max_attempts,omitempty"`
	Urgent      bool              `json:"urgent,omitempty"`
	StartBy     time.Time         `json:"start_by,omitzero"`
	StartWithin string            `json:"start_within,omitempty"`
	view.Options

	Name      string `json:"name,omitempty"` // of a signal
	Interrupt bool   `json:"interrupt,omitempty"`
	Force     bool   `json:"force,omitempty"`
}

func jobText(c *store.Change, encoded bool) (string, error) {
	j := &c.Job
	r := row{
		Ref: view.Ref{Queue: c.Queue, Kind: j.Kind, Key: j.Key}, At: instant(j.When.At), In: view.DurationText(max(j.When.In, 0)),
		Headers: j.Headers, Replace: j.Replace, MaxAttempts: j.MaxAttempts, Urgent: j.Urgent,
		StartBy: instant(j.StartBy), StartWithin: view.DurationText(j.StartWithin), Interrupt: c.Interrupt, Force: c.Force, Name: c.Signal,
		Options: view.OptionsOf(&jobs.Info{
			Group: j.Group, Ordered: j.Ordered, Debounce: (*jobs.DebounceTimes)(j.Debounce), UniqueFor: j.UniqueFor,
			Tags: j.Tags, After: j.After, AfterTimeout: j.AfterTimeout,
		}),
	}
	switch {
	case c.Op == store.OpSchedule || c.Op == store.OpSignal:
		r.Bytes, r.Encoded = view.BytesOf(j.Payload), encoded
	case c.Op == store.OpReschedule && r.At.IsZero():
		r.In = cmp.Or(r.In, "0s")
	}
	text, err := json.Marshal(r)
	return string(text), err
}

// instant returns t as Redis would store it, where no time is before 1970. JSON cannot hold them all.
func instant(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return time.UnixMilli(record.CeilMillis(t)).UTC()
}
