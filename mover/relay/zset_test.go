package relay_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay"
	"github.com/dueq-go/dueq/pool"
)

// fill adds n due members, each the pattern with its number.
func (s *setShop) fill(n int, pattern string) {
	var args []any
	for i := range n {
		args = append(args, 1000+i, fmt.Sprintf(pattern, i))
	}
	for chunk := range slices.Chunk(args, 2000) {
		s.do("ZADD", chunk...)
	}
}

// handleEachOnce has two relays and a pool work off a backlog of several steps.
func (s *setShop) handleEachOnce() {
	const n = 1200
	s.fill(n, "O%d")
	s.relay()
	s.relay()
	ran, seen := s.work(), map[string]bool{}
	for range n {
		seen[string(s.next(ran).Args)] = true
	}
	s.awaitSize(0)
	testredis.Eventually(s, "the queue is empty", func() bool { q := s.queue(); return q.Ready+q.Processing+q.Scheduled == 0 })
	if len(seen) != n || len(ran) > 0 {
		s.Errorf("%d different jobs ran and %d more, want %d", len(seen), len(ran), n)
	}
}

func TestZsetHandlesEachMemberOnce(t *testing.T) { newSetShop(t).handleEachOnce() }

func TestZsetScores(t *testing.T) {
	t.Parallel()
	const never = -1
	for _, tc := range []struct {
		score  string
		unit   relay.Unit
		offset time.Duration
		due    int64 // Unix ms; 0 is now
	}{
		{score: "1500000000", due: 1500000000_000},
		{score: "1500000000.123", due: 1500000000_123},
		{score: "1500000000.1231", due: 1500000000_124},
		{score: "1500000000123", due: 1500000000_123},
		{score: "1500000000123.2", due: 1500000000_124},
		{score: "1500000000", offset: time.Hour + time.Microsecond, due: 1500003600_001},
		{score: "1500000000000", offset: time.Hour, due: 1500003600_000},
		{score: "1500000000", offset: 200 * 365 * 24 * time.Hour, due: 7807200000_000},
		{score: "7000000000", due: 7000000000_000},
		{score: "7000000000000", due: 7000000000_000},
		{score: "999999999999", due: never},
		{score: "1500000000123456", due: never},
		{score: "1500000000123", unit: relay.UnitSeconds, due: never},
		{score: "1500000000", unit: relay.UnitSeconds, due: 1500000000_000},
		{score: "1500000000", unit: relay.UnitMilliseconds, due: 1500000000},
		{score: "20270502", due: never}, {score: "202705022055", due: never}, {score: "20270502205520", due: never}, {score: "1500000000123000000", due: never},
		{score: "20270502", unit: relay.UnitSeconds, due: 20270502_000},
		{score: "1500000000123456", unit: relay.UnitMicroseconds, due: 1500000000_124},
		{score: "1500000000123500000", unit: relay.UnitNanoseconds, due: 1500000000_124},
		{score: "7000000000000000000", unit: relay.UnitNanoseconds, due: 7000000000_000},
		{score: "inf", due: never},
		{score: "inf", unit: relay.UnitSeconds, due: never},
		{score: "-inf"}, {score: "-inf", unit: relay.UnitMilliseconds}, {score: "0"}, {score: "-5"},
	} {
		t.Run(fmt.Sprint(tc.score, tc.unit, "+", tc.offset), func(t *testing.T) {
			s := newSetShop(t)
			s.cfg.Unit, s.cfg.Offset = tc.unit, tc.offset
			s.do("ZADD", tc.score, "m")
			p := s.preview()
			want := map[int64]time.Time{0: p.Now, never: {}}[tc.due]
			if tc.due > 0 {
				want = time.UnixMilli(tc.due)
			}
			due := !want.IsZero() && !want.After(p.Now)
			if m := p.First[0]; !m.Due.Equal(want) || m.Key != "m@"+tc.score || (p.Due == 1) != due {
				t.Fatalf("want %v, got %+v", want, p)
			}
			inDoubt := tc.due == never && tc.unit == "" && tc.score != "inf"
			if strings.Contains(p.Doubt, tc.score) != inDoubt {
				t.Errorf("the doubt is %q", p.Doubt)
			}
			s.do("ZADD", "-inf", "witness")
			stop := s.relay()
			if inDoubt {
				s.awaitLog("stays in the set")
			}
			testredis.Eventually(t, "a step is done", func() bool { return s.queue().Ready > 0 })
			stop()
			if _, found, err := s.c.Get(t.Context(), p.First[0].Ref); err != nil || found != due || (s.do("ZCARD") == 0) != due {
				t.Errorf("due: %v, a job: %v (%v), members left: %d", due, found, err, s.do("ZCARD"))
			}
		})
	}
}

func TestZsetLeavesMembersToTheProducerUntilDue(t *testing.T) {
	s := newSetShop(t)
	s.cfg.Offset = time.Hour
	now := s.preview().Now.Add(-time.Hour)
	soon, later := now.Add(500*time.Millisecond).UnixMilli(), now.Add(time.Hour)
	s.do("ZADD", later.Unix(), "cancelled", later.Unix(), "far in seconds", later.UnixMilli(), "far in ms", later.Unix(), "moved")
	s.do("ZADD", soon, "ms", float64(soon)/1000, "seconds")
	s.relay()
	ran := s.work()
	for range 2 {
		j := s.next(ran)
		if due := time.UnixMilli(soon).Add(time.Hour); !j.Due.Equal(due) || s.preview().Now.Before(due) {
			t.Errorf("%s ran, due at %v, want %v", j.Key, j.Due, due)
		}
	}
	if s.do("ZREM", "cancelled") != 1 || s.do("ZADD", 5, "moved") != 0 {
		t.Error("a member was taken before its time")
	}
	if j := s.next(ran); j.Key != "moved@5" {
		t.Errorf("%s ran", j.Key)
	}
	s.awaitSize(2)
}

func TestZsetTellsRepeatsFromOtherMembersWithTheSameID(t *testing.T) {
	s := newSetShop(t)
	s.relay()
	const a, b = `{"id":"7","v":"a"}`, `{"id":"7","v":"b"}`
	for i, step := range []struct {
		add   []any
		ready int
	}{
		{[]any{1000, a, 1000, b, 1000, "text"}, 3},
		{[]any{1000, a, 1000, b, 1000, "text"}, 3}, // as after a crash before the removal
		{[]any{2000, a}, 4},
		{[]any{2000, a}, 4},
		{[]any{2000, "text"}, 5},
		{[]any{1000, `{"id":"x@1"}`}, 6},
		{[]any{1, "x"}, 7},
	} {
		s.do("ZADD", step.add...)
		s.awaitSize(0)
		if s.queue().Ready != step.ready {
			t.Fatalf("after step %d, want %d jobs: %+v", i, step.ready, s.jobs(jobs.Ready))
		}
	}
	found, err := s.c.Find(t.Context(), "7")
	if err != nil || len(found.Jobs) != 3 || found.Jobs[0].Key != "7" || string(found.Jobs[0].Payload) != a {
		t.Errorf("found %+v, %v", found, err)
	}
}

func TestZsetOutlastsAFloodOfUnreadableMembers(t *testing.T) {
	s := newSetShop(t)
	const n = 1500
	var heard atomic.Int64
	s.cfg.OnEvent = func(e jobs.Event) {
		if e.Type == jobs.EventDead && e.Err != nil {
			heard.Add(1)
		}
	}
	s.fill(n, `{"cut":%d`)
	s.do("ZADD", 1_000_000, "O1")
	stop := s.relay()
	s.awaitSize(0)
	stop()
	if q, lines := s.queue(), s.logged("cannot be read"); q.Dead != n || q.Ready != 1 || heard.Load() != n || lines < 1 || lines > 3 {
		t.Errorf("%+v, %d events, %d warnings", q, heard.Load(), lines)
	}
}

func TestFindKnowsAnOrderByItsNumber(t *testing.T) {
	s := newSetShop(t)
	const order = `O[1]*\?`
	s.do("ZADD", 1000, order, 1000, order+"0", 1000, "x"+order, 1000, "O1xx")
	s.relay()
	s.awaitSize(0)
	if found, err := s.c.Find(t.Context(), order); err != nil || len(found.Jobs) != 1 || found.Jobs[0].Key != order+"@1000" {
		t.Errorf("found %+v, %v", found, err)
	}
	s.work()
	testredis.Eventually(t, "all have run", func() bool { q := s.queue(); return q.Ready+q.Processing == 0 })
	if found, err := s.c.Find(t.Context(), order); err != nil || len(found.Jobs) != 0 || len(found.History) != 1 || found.History[0].Key != order+"@1000" {
		t.Errorf("found %+v, %v", found, err)
	}
}

func TestFindLooksAtTheFrontOfALargeQueue(t *testing.T) {
	testredis.NeedReal(t)
	s := newSetShop(t)
	entries := make([]jobs.Entry[int], 130_000)
	for i := range entries {
		entries[i] = jobs.Entry[int]{At: time.Now().Add(time.Hour)}
	}
	_, err := jobs.Define[int]("other", jobs.Queue("q")).ScheduleMany(t.Context(), s.c, entries)
	s.check(err)
	s.relay()
	s.fill(40, "O1@%d")
	s.fill(40, `{"@%d`)
	s.awaitSize(0)
	for _, name := range []string{"O1", `{"`} {
		if found, err := s.c.Find(t.Context(), name); err != nil || len(found.Jobs) != 40 {
			t.Errorf("%s: found %d of 40, %v", name, len(found.Jobs), err)
		}
	}
}

func TestPreviewChangesNothing(t *testing.T) {
	s := newSetShop(t)
	s.fill(3, "due%d")
	s.do("ZADD", 1500000000000, "due in ms")
	for i := range 20 {
		s.do("ZADD", 7000000000+i, fmt.Sprint("later", i))
	}
	p := s.preview()
	if p.Waiting != 24 || p.Due != 4 || len(p.First) != 10 || string(p.First[3].Member) != "due in ms" || string(p.First[4].Member) != "later0" {
		t.Errorf("%+v", p)
	}
	if keys := testredis.Keys(t, s.namespace); len(keys) != 1 || s.do("ZCARD") != 24 {
		t.Errorf("keys: %q", keys)
	}
}

func TestZsetRefusesWrongSettings(t *testing.T) {
	s := newSetShop(t)
	for want, cfg := range map[string]relay.ZsetConfig{
		"key is empty":    {},
		"--queue":         {Key: "{shop}:delay"},
		"--kind":          {Key: "a\nb", Queue: "q"},
		"has a brace":     {Key: "z", Queue: "{q}"},
		"format":          {Key: "z", Format: "xml"},
		"unit":            {Key: "z", Unit: "h"},
		"negative":        {Key: "z", Offset: -1},
		"empty part":      {Key: "z", KeyFrom: "args."},
		"no fields":       {Key: "z", KeyFrom: "id", Format: relay.FormatText},
		"lease":           {Key: "z", Lease: time.Millisecond},
		"part of a queue": {Key: s.namespace + ":{q}:scheduled", Queue: "q"},
	} {
		if err := relay.Zset(t.Context(), s.c, cfg); !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	s.do("LPUSH", "x")
	if _, err := relay.PreviewZset(t.Context(), s.c, s.cfg); err == nil || !strings.Contains(err.Error(), "not a sorted set") {
		t.Errorf("for a list: %v", err)
	}
}

func TestZsetKeepsToASmallKeyLimit(t *testing.T) {
	t.Parallel()
	const limit = 74
	s := openSetShop(t, testredis.URL(t), jobs.Config{MaxKey: limit})
	id := strings.Repeat("x", limit)
	s.do("ZADD", "-1.2345678901234567e-300", id, "-1.2345678901234567e-300", `{"id":"`+id+`"}`, "-1.2345678901234567e-300", `{"id": "`+id+`"}`)
	s.relay()
	s.awaitSize(0)
	if ready := s.jobs(jobs.Ready); len(ready) != 3 { // reading a job checks its key
		t.Errorf("%+v", ready)
	}
}

// A batch that only some parts took would be repeated, and its stored jobs would run again.
func TestMembersRunOnceInAQueueWhosePartsFillUp(t *testing.T) {
	s := newSetShop(t)
	s.cfg.Queue = "q{4}"
	s.check(s.c.SetCapacity(s.Context(), s.cfg.Queue, 200))
	for i := range 300 {
		s.do("ZADD", time.Now().Unix()-1, fmt.Sprint("member", i))
	}
	var (
		r    jobs.Registry
		runs atomic.Int64
	)
	r.HandleMatch("*", func(context.Context, *jobs.Job[[]byte]) error { runs.Add(1); return nil }, jobs.Queue(s.cfg.Queue))
	s.background(func(ctx context.Context) error { return pool.Run(ctx, s.c, &r, pool.Config{WithMover: true}) })
	s.relay()
	s.awaitSize(0)
	testredis.Eventually(t, "the queue is empty", func() bool {
		q, err := admin.New(s.c).Queue(s.Context(), s.cfg.Queue)
		return err == nil && q.Scheduled+q.Ready+q.Processing == 0
	})
	if runs.Load() != 300 {
		t.Errorf("300 members ran %d times", runs.Load())
	}
}
