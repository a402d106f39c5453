package record

import (
	"cmp"
	"slices"
	"time"
	"unicode/utf8"
)

// Settings say how one job is to be run. Requests, stored jobs and recurring jobs all have them.
// Each is set by the option of package jobs that has its name.
type Settings struct {
	Headers map[string]string
	// MaxAttempts is 0 unless the job has a limit of its own.
	MaxAttempts int
	// Timeout is 0 unless the job has one of its own.
	Timeout time.Duration
	Urgent  bool
	// StartBy is the deadline, or zero. StartWithin gives the deadline as a time after the job is due,
	// and becomes StartBy when the job is stored.
	StartBy     time.Time
	StartWithin time.Duration
	Group       string
	Ordered     bool
	SkipDead    bool
	Debounce    *Debounce
	Gather      bool
	UniqueFor   time.Duration
	Tags        []string
	// After is the tag that the job waits for. While the job waits, its due time is AfterTimeout
	// past its own time.
	After        string
	AfterTimeout time.Duration
}

// CronSettings are Settings as a recurring job stores them. Go code converts between the two types,
// so their fields cannot drift apart.
type CronSettings struct {
	Headers      map[string]string `json:"headers,omitempty"`
	MaxAttempts  int               `json:"max_attempts,omitempty"`
	Timeout      time.Duration     `json:"timeout_ns,omitempty"`
	Urgent       bool              `json:"urgent,omitempty"`
	StartBy      time.Time         `json:"-"`
	StartWithin  time.Duration     `json:"start_within_ns,omitempty"`
	Group        string            `json:"group,omitempty"`
	Ordered      bool              `json:"ordered,omitempty"`
	SkipDead     bool              `json:"skip_dead,omitempty"`
	Debounce     *Debounce         `json:"-"`
	Gather       bool              `json:"-"`
	UniqueFor    time.Duration     `json:"-"`
	Tags         []string          `json:"tags,omitempty"`
	After        string            `json:"after,omitempty"`
	AfterTimeout time.Duration     `json:"after_timeout_ns,omitempty"`
}

// A Debounce has the durations of a debounced job: its quiet time, and the longest that it may be
// postponed. A Most of 0 means no limit.
type Debounce struct{ Quiet, Most time.Duration }

// MaxSpan bounds the times of Timeout, Debounce, UniqueFor, After and waits.
const MaxSpan = 10 * 366 * 24 * time.Hour

// Successor returns the record of the job that follows r under its key. It has the new
// payload, and r's settings except for those that decided when r was to start.
func (r *Record) Successor(payload []byte) Record {
	next := Record{Settings: r.Settings, Payload: payload}
	next.StartBy, next.Debounce, next.Gather, next.After, next.AfterTimeout = time.Time{}, nil, false, "", 0
	return next
}

// CheckRecord checks the fields of a record that a caller gives.
func (l Limits) CheckRecord(r *Record) error {
	if min(r.MaxAttempts, r.Attempts) < 0 || max(r.MaxAttempts, r.Attempts) > MaxAttempts {
		return Invalid("the number of attempts is out of range: give 1 to %d", MaxAttempts)
	}
	if r.Timeout < 0 || r.Timeout > MaxSpan {
		return Invalid("the timeout is %s: give a positive one of up to ten years", r.Timeout)
	}
	return cmp.Or(r.checkHeaders(), r.checkDeadline(), r.checkKeyUse(), l.checkGroup(&r.Settings), l.checkTags(&r.Settings), l.CheckPayload(r.Payload))
}

func (s *Settings) checkHeaders() error {
	size := 0
	for name, value := range s.Headers {
		size += len(name) + len(value)
		if name == "" || !utf8.ValidString(name) || !utf8.ValidString(value) {
			return Invalid("the header %q has no name or is not UTF-8: use text", name)
		}
	}
	if size > MaxHeaderBytes {
		return Invalid("the headers have %d bytes, over the limit of %d: move the data to the payload", size, MaxHeaderBytes)
	}
	return nil
}

func (s *Settings) checkDeadline() error {
	switch {
	case s.StartWithin == 0:
	case s.After != "":
		return Invalid("the job is to run after a tag, so it has no due time yet to count a deadline from: give the deadline as a time")
	case !s.StartBy.IsZero():
		return Invalid("the deadline is given both as a time and as a delay: give one")
	case s.StartWithin < time.Millisecond:
		return Invalid("the job is to start within %s: give a millisecond or more", s.StartWithin)
	}
	return nil
}

// checkKeyUse checks the settings that say what a later call with the same key does.
func (s *Settings) checkKeyUse() error {
	switch d := s.Debounce; {
	case s.UniqueFor < 0 || s.UniqueFor > MaxSpan:
		return Invalid("the key is to stay taken for %s: give a positive time of up to ten years", s.UniqueFor)
	case d == nil && s.Gather:
		return Invalid("the job is to gather calls, but is not debounced, so nothing says how long for: debounce it")
	case d == nil:
	case s.Gather && (s.StartWithin != 0 || !s.StartBy.IsZero()):
		return Invalid("the job gathers calls and has a deadline, at which the items of later calls would expire too: choose one")
	case s.UniqueFor > 0:
		return Invalid("the job is both debounced and unique for a time, so a later call would have to run and be dropped: choose one")
	case min(d.Quiet, d.Most) < 0 || max(d.Quiet, d.Most) > MaxSpan:
		return Invalid("the debounce times are %s and %s: give 0 to ten years", d.Quiet, d.Most)
	case cmp.Or(d.Most, d.Quiet) < d.Quiet:
		return Invalid("the job is debounced by %s, but by %s at most: give a bound that is not shorter, or 0 for none", d.Quiet, d.Most)
	}
	return nil
}

func (l Limits) checkGroup(s *Settings) error {
	switch {
	case s.Ordered && s.Group == "":
		return Invalid("the job is ordered, but has no group to be ordered in: give one")
	case s.SkipDead && !s.Ordered:
		return Invalid("the job is to be skipped when dead, but is not ordered, so nothing would wait for it: make it ordered, or leave that out")
	case s.Ordered && s.Urgent:
		return Invalid("the job is both urgent and ordered, so it would have to pass jobs and wait for them: choose one")
	case s.Group != "":
		return l.CheckGroup(s.Group)
	}
	return nil
}

func (l Limits) checkTags(s *Settings) error {
	switch {
	case len(s.Tags) > MaxTags:
		return Invalid("the job has %d tags, over the limit of %d: give fewer", len(s.Tags), MaxTags)
	case s.After == "" && s.AfterTimeout != 0:
		return Invalid("the job has a timeout for a tag to wait for, but no such tag: give one")
	case s.AfterTimeout < 0 || s.AfterTimeout > MaxSpan:
		return Invalid("the job is to wait %s for its tag: give a positive time of up to ten years", s.AfterTimeout)
	case s.After != "" && s.Debounce != nil:
		return Invalid("the job is both debounced and after a tag, and each sets its time: choose one")
	case s.After != "" && slices.Contains(s.Tags, s.After):
		return Invalid("the job is to run after the tag %q, which it has itself, so it would wait for itself: give it another", s.After)
	}
	for _, tag := range s.Tags {
		if err := l.CheckTag(tag); err != nil {
			return err
		}
	}
	if s.After != "" {
		return l.CheckTag(s.After)
	}
	return nil
}
