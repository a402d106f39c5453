package store

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// These are the cases that the model leaves out: time, a clock that goes back, and the first release.

// A stage is one queue, on which a test takes each step by hand.
type stage struct {
	*testing.T
	q *Queue
}

var (
	ordered   = record.Extension{Group: "g", Ordered: true}
	debounced = record.Extension{Debounce: &record.Debounce{}}
)

func newStage(t *testing.T) stage {
	t.Parallel()
	return stage{t, openQueue(t, testredis.Namespace(t))}
}

func (s stage) add(key string, when When, e record.Extension) {
	s.Helper()
	schedule(s.T, s.q, Job{ID: record.ID{Kind: "k", Key: key}, When: when, Record: record.Record{Extension: e}})
}

func (s stage) exchange(pool string, acks ...*Ack) []Delivery {
	s.Helper()
	result, err := s.q.Join(pool, time.Hour, Profile{Concurrency: 50}).Exchange(s.Context(), ExchangeRequest{Want: 50, Acks: acks, Renew: true})
	if err != nil {
		s.Fatal(err)
	}
	return result.Claimed
}

func (s stage) starts(want ...string) {
	s.Helper()
	var got []string
	for _, d := range slices.Concat(s.exchange("last"), s.exchange("last")) {
		got = append(got, d.Key)
	}
	if !slices.Equal(got, want) {
		s.Errorf("%q started, want %q", got, want)
	}
}

// released runs a script of the first release.
func (s stage) released(name string, args ...any) any {
	s.Helper()
	show := func(file string) string {
		text, err := exec.Command("git", "show", "74ff487:internal/store/"+file+".lua").Output()
		if err != nil {
			s.Skipf("this needs git and the released commit: %v", err)
		}
		return string(text)
	}
	script := regexp.MustCompile(`(?m)^--include .*$`).ReplaceAllStringFunc(show(name), func(line string) (text string) {
		for _, file := range strings.Fields(line)[1:] {
			text += show("shared/" + file)
		}
		return text
	})
	return testredis.Do(s.T, s.q.void, "EVAL", append([]any{script, 1, s.q.void}, args...)...)
}

func (s stage) releasedRecovers(pool string) {
	testredis.Do(s.T, s.q.void, "ZADD", s.q.key(leasesKey), 1, pool)
	s.released("recover", pool, record.NewStamp(), "0")
}

// fallDue waits until the first scheduled job is due.
func (s stage) fallDue() {
	s.Helper()
	testredis.Eventually(s, "the job is due", func() bool {
		stats, err := s.q.Stats(s.Context())
		return err == nil && !stats.NextDue.After(stats.Now)
	})
}

var soon = When{In: time.Millisecond}

func TestAnOrderedJobThatTheFirstReleaseRecoversKeepsItsPlace(t *testing.T) {
	s := newStage(t)
	s.add("1", When{}, ordered)
	s.exchange("a")
	s.releasedRecovers("a")
	s.exchange("b")
	s.add("2", soon, ordered)
	s.fallDue()
	s.released("move", 1000)
	s.releasedRecovers("b") // which makes it a suspect, and these exchanges take none
	s.starts()
}

func TestAnOrderedJobThatTheFirstReleaseHoldsKeepsItsPlace(t *testing.T) {
	s := newStage(t)
	s.add("1", When{}, ordered)
	s.add("2", When{}, ordered)
	s.exchange("a")
	s.releasedRecovers("a")
	s.released("exchange", "old", "1 3600000 x", 3600000, record.NewStamp(), 5, 0, 0, "")
	s.starts()
	s.releasedRecovers("old")
	s.starts()
}

func TestRunsThatTheFirstReleaseLeavesHoldUpNoGroup(t *testing.T) {
	s := newStage(t)
	for i := range 30 {
		s.add(fmt.Sprint(i), When{}, record.Extension{Group: "g"})
	}
	s.add("behind", When{}, ordered)
	for _, d := range s.exchange("a") {
		s.released("cancel", 0, 0, d.Field(), "")
	}
	s.releasedRecovers("a")
	s.starts("behind")
}

func TestADelayedJobStaysBehindAReadyOneAfterTheClockHasGoneBack(t *testing.T) {
	s := newStage(t)
	testredis.Do(t, s.q.void, "HSET", s.q.key(metaKey), "last joined", time.Now().Add(time.Hour).UnixMicro())
	s.add("ready", When{}, ordered)
	s.add("delayed", When{In: time.Minute}, ordered)
	s.starts("ready")
}

func TestAFollowUpPastItsDeadlineStillKeepsRunsApart(t *testing.T) {
	s := newStage(t)
	s.add("k", When{}, debounced)
	s.exchange("a")
	schedule(t, s.q, Job{ID: record.ID{Kind: "k", Key: "k"}, Record: record.Record{Extension: debounced, StartBy: longPast}})
	s.starts()
	s.add("k", When{}, debounced)
	s.starts()
}

func TestAnOrderedFollowUpHoldsBackItsLineWhileItWaits(t *testing.T) {
	s := newStage(t)
	s.add("k", When{}, debounced)
	s.exchange("a")
	s.add("k", When{}, record.Extension{Group: "g", Ordered: true, Debounce: debounced.Debounce})
	s.add("behind", When{}, record.Extension{Group: "g"})
	s.starts()
}

func TestANewPayloadHasAnotherFirstDueTimeThanOneThatHasRun(t *testing.T) {
	s := newStage(t)
	s.add("k", When{At: longPast}, debounced)
	s.exchange("a")
	if _, err := s.q.takeBack(t.Context(), "a", true); err != nil {
		t.Fatal(err)
	}
	s.add("k", When{}, debounced)
	if got := s.exchange("b")[0].FirstDue(); got.Equal(longPast) {
		t.Errorf("it was first due at %s, as the run before", got)
	}
}
