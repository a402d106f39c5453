package jobstest_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

func (s *stage) wantTag(tag string, want jobs.TagCounts) {
	s.Helper()
	if got, err := s.Client.Tag(s.Context(), tag); got != want || err != nil {
		s.Errorf("the tag %s has %+v, want %+v: %v", tag, got, want, err)
	}
}

func TestASummaryComesAfterEveryEnd(t *testing.T) {
	s := newStage(t)
	member := jobs.Tag("campaign")
	s.scripts["dies"] = []func() error{func() error { return jobs.Permanent(errors.New("no")) }}
	s.scripts["retries"] = []func() error{failFor(time.Hour), func() error { s.add("added", time.Hour, member); return nil }}
	s.scripts["added"] = []func() error{func() error {
		_, err := step.Cancel(t.Context(), s.Client, "cancelled")
		return err
	}}
	s.add("dies", 0, member)
	s.add("retries", time.Second, member)
	s.add("cancelled", 10*time.Hour, member)
	s.add("summary", 0, jobs.After("campaign", 0), jobs.Tag("chain"))
	s.add("last", 0, jobs.After("chain", 0))
	s.add("at its own time", 5*time.Hour, jobs.After("campaign", 0))
	s.add("at its timeout", 0, jobs.After("campaign", 30*time.Minute))
	s.add("no members", time.Minute, jobs.After("unused", 0))
	s.wantTag("campaign", jobs.TagCounts{Pending: 3, Waiting: 3})
	s.plays("0s dies", "1s retries", "1m0s no members", "30m0s at its timeout", "1h0m1s retries",
		"2h0m1s added", "2h0m1s summary", "2h0m1s last", "5h0m0s at its own time")
	s.wantTag("campaign", jobs.TagCounts{Done: 2, Dead: 1, Cancelled: 1})
}

func TestTagsThatCannotWorkAreRefused(t *testing.T) {
	s := newStage(t)
	for want, opts := range map[string][]jobs.Option{
		"over the limit of 8": {jobs.Tag(strings.Split("123456789", "")...)},
		"empty":               {jobs.Tag("")},
		"wait for itself":     {jobs.Tag("a"), jobs.After("a", 0)},
		"each sets its time":  {jobs.Key("k"), jobs.Debounce(0, 0), jobs.After("a", 0)},
		"wait for one tag":    {jobs.After("a", 0), jobs.After("b", 0)},
		"positive time":       {jobs.After("a", -1)},
	} {
		if _, err := step.Schedule(t.Context(), s.Client, "", opts...); !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
	s.plays()
}
