package view

import (
	"math"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

// Settings is the shape of [jobs.Settings].
type Settings struct {
	Headers      map[string]string `json:"headers,omitempty"`
	MaxAttempts  int               `json:"max_attempts,omitempty"`
	Timeout      string            `json:"timeout,omitempty"`
	Urgent       bool              `json:"urgent,omitempty"`
	StartBy      time.Time         `json:"start_by,omitzero"`
	StartWithin  string            `json:"start_within,omitempty"`
	Group        string            `json:"group,omitempty"`
	Ordered      bool              `json:"ordered,omitempty"`
	SkipDead     bool              `json:"skip_dead,omitempty"`
	Debounce     string            `json:"debounce,omitempty"`
	DebounceMost string            `json:"debounce_most,omitempty"`
	Gather       bool              `json:"gather,omitempty"`
	UniqueFor    string            `json:"unique_for,omitempty"`
	Tags         []string          `json:"tags,omitempty"`
	After        string            `json:"after,omitempty"`
	AfterTimeout string            `json:"after_timeout,omitempty"`
}

// SettingsOf returns the shape of s.
func SettingsOf(s jobs.Settings) Settings {
	shape := Settings{
		Headers: s.Headers, MaxAttempts: s.MaxAttempts, Timeout: DurationText(s.Timeout), Urgent: s.Urgent,
		StartBy: storedTime(s.StartBy), StartWithin: DurationText(s.StartWithin),
		Group: s.Group, Ordered: s.Ordered, SkipDead: s.SkipDead, Gather: s.Gather, UniqueFor: DurationText(s.UniqueFor),
		Tags: s.Tags, After: s.After, AfterTimeout: DurationText(s.AfterTimeout),
	}
	if d := s.Debounce; d != nil {
		shape.Debounce, shape.DebounceMost = d.Quiet.String(), DurationText(d.Most)
	}
	return shape
}

// noDebounce stands for a debounce that is not given, since 0 is a valid quiet time.
const noDebounce time.Duration = math.MinInt64

// readSettings fills in s. It passes the settings' fields to read, which must read the input into
// them.
func readSettings(s *jobs.Settings, read func(input.Fields) error) error {
	debounce := jobs.DebounceTimes{Quiet: noDebounce}
	err := read(input.Fields{
		"headers":       input.Headers(&s.Headers),
		"max_attempts":  input.Number(&s.MaxAttempts, 1, record.MaxAttempts),
		"timeout":       input.PositiveDuration(&s.Timeout),
		"urgent":        input.Bool(&s.Urgent),
		"group":         input.Key(&s.Group),
		"ordered":       input.Bool(&s.Ordered),
		"skip_dead":     input.Bool(&s.SkipDead),
		"debounce":      input.Duration(&debounce.Quiet),
		"debounce_most": input.Duration(&debounce.Most),
		"gather":        input.Bool(&s.Gather),
		"unique_for":    input.PositiveDuration(&s.UniqueFor),
		"tags":          input.Keys(&s.Tags, record.MaxTags),
		"after":         input.Key(&s.After),
		"after_timeout": input.PositiveDuration(&s.AfterTimeout),
	}.With(input.OneOf(input.Fields{"start_within": input.PositiveDuration(&s.StartWithin), "start_by": input.Instant(&s.StartBy)})))
	if debounce.Quiet != noDebounce {
		s.Debounce = &debounce
	} else if err == nil && debounce.Most != 0 {
		err = record.Invalid(`debounce_most belongs to a debounce: give "debounce" too`)
	}
	return err
}

// DurationText returns d exactly, or "" for 0.
func DurationText(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}

// storedTime returns t as Redis would store it, where no time is before 1970. JSON cannot represent
// every time.Time.
func storedTime(t time.Time) time.Time {
	if t.IsZero() {
		return t.UTC()
	}
	return time.UnixMilli(record.CeilMillis(t)).UTC()
}
