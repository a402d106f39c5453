package input

import (
	"encoding/json"
	"errors"
	"math"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/jobs"
)

// MaxBytes limits the JSON that holds a payload of the given limit. It fits one
// with every byte written as \u0000, and comes to 8 MiB by default.
func MaxBytes(maxPayload int) int { return 6*maxPayload + 2<<20 }

// JobFields are those that a job to schedule and a recurring job share.
func JobFields(r *jobs.Request, maxPayload int) Fields {
	return Fields{
		"kind": Text(&r.Kind), "urgent": Bool(&r.Urgent), "group": Key(&r.Group), "ordered": Bool(&r.Ordered),
		"headers": headers(&r.Headers), "max_attempts": Number(&r.MaxAttempts, 1, record.MaxAttempts),
		"tags": tags(&r.Tags), "after": Key(&r.After), "after_timeout": Length(&r.AfterTimeout),
	}.With(payload(&r.Payload, maxPayload))
}

// noDebounce stands for a debounce that is not given, since 0 is one.
const noDebounce time.Duration = math.MinInt64

// Request reads a job to schedule into r, by giving its fields to read.
func Request(r *jobs.Request, maxPayload int, read func(Fields) error) error {
	debounce := jobs.DebounceTimes{Quiet: noDebounce}
	err := read(JobFields(r, maxPayload).
		With(Fields{"key": Key(&r.Key), "replace": Bool(&r.Replace), "unique_for": Length(&r.UniqueFor)}).
		With(Fields{"debounce": Duration(&debounce.Quiet), "debounce_most": Duration(&debounce.Most)}).
		With(OneOf(Fields{"in": Duration(&r.In), "at": Instant(&r.At)})).
		With(OneOf(Fields{"start_within": Length(&r.StartWithin), "start_by": Instant(&r.StartBy)})))
	if debounce.Quiet != noDebounce {
		r.Debounce = &debounce
	} else if err == nil && debounce.Most != 0 {
		err = record.Invalid(`debounce_most belongs to a debounce: give "debounce" too`)
	}
	return err
}

// A NewTime is the body of a reschedule.
type NewTime struct {
	In    time.Duration
	At    time.Time
	Force bool
	// Given is false if it has neither in nor at.
	Given bool
}

// Fields returns those that fill in t.
func (t *NewTime) Fields() Fields {
	given := func(read Field) Field {
		return func(value json.RawMessage) error {
			t.Given = true
			return read(value)
		}
	}
	return OneOf(Fields{"in": given(Duration(&t.In)), "at": given(Instant(&t.At))}).With(Fields{"force": Bool(&t.Force)})
}

func tags(p *[]string) Field {
	return func(array json.RawMessage) error {
		err := List(record.MaxTags, func(value json.RawMessage) error {
			*p = append(*p, "")
			return Key(&(*p)[len(*p)-1])(value)
		})(array)
		if _, ok := errors.AsType[*TooLargeError](err); ok {
			return record.Invalid("there are over the limit of %d: give fewer", record.MaxTags)
		}
		return err
	}
}

// SignalFields are those of a signal.
func SignalFields(name *string, value *[]byte) Fields {
	return Fields{"name": Text(name)}.With(payload(value, record.MaxStepBytes))
}
