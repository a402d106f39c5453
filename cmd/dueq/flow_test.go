package main

import (
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/view"
)

func TestPauseAndLimit(t *testing.T) {
	s := newShell(t)
	s.env["DUEQ_CONCURRENCY"] = "20"
	s.ok("paused", "queue", "pause", "sms", "--new")
	s.ok("queue sms: paused\n", "queue", "pause", "sms", "--for", "1m")
	s.ok("created", "schedule", "send", "--queue", "sms", "--key", "1")
	s.ok("the queue is paused", "job", "find", "1")
	s.ok("not paused, no limits", "queue", "resume", "sms")
	s.ok("paused for 1", "queue", "pause", "sms", "--for", "100m")

	s.ok("100/s with a burst of 1\n", "queue", "limit", "sms", "--rate", "100/s")
	s.ok("5/10m with a burst of 3, 2 at a time", "queue", "limit", "sms", "--rate", "5/10m", "--burst", "3", "--concurrency", "2")
	if q := read[[]admin.Queue](s, "queue", "list")[0]; !q.Paused || q.Resumes.IsZero() || q.Rate != "5/10m" || q.Burst != 3 || q.Concurrency != 2 {
		t.Errorf("queue = %+v", q)
	}
	s.expect(exitUsage, "as in 100/s", "queue", "limit", "sms", "--rate", "fast", "--concurrency", "9")
	s.expect(exitUsage, "or none", "queue", "limit", "sms", "--rate", "9/s", "--concurrency", "0")
	s.expect(exitUsage, "give the rate too", "queue", "limit", "sms", "--burst", "3")
	s.ok("5/10m with a burst of 3, 2 at a time", "queue", "list")
	s.ok("queue sms: 5/10m with a burst of 3, 2 at a time", "queue", "resume", "sms")
	s.ok("queue sms: 2 at a time", "queue", "limit", "sms", "--rate", "none")
	s.ok("no limits", "queue", "limit", "sms", "--concurrency", "none")
}

func TestUrgentAndDeadline(t *testing.T) {
	s := newShell(t)
	s.ok("created", "schedule", "code", "--key", "1", "--in", "1h", "--urgent", "--start-within", "5m")
	if j := s.job("code", "1"); !j.Urgent || j.StartBy.Sub(j.Due) != 5*time.Minute {
		t.Errorf("job = %+v", j)
	}
	s.ok("start by", "job", "show", "code", "1")
	s.expect(exitUsage, "could never run", "schedule", "code", "--at", "2097-01-02", "--start-by", "2097-01-01")
}

func TestCron(t *testing.T) {
	s := newShell(t)
	s.ok("no recurring jobs", "cron", "list")
	s.ok("03:30:00 +09:00", "cron", "set", "nightly", "30 3 * * *", "--kind", "report", "--zone", "Asia/Tokyo", "--queue", "mail", "--payload", "p", "--skip-overlap")
	c := read[[]view.Cron](s, "cron", "list")[0]
	if c.Kind != "report" || *c.Text != "p" || !c.SkipOverlap || c.SkipMissed || len(c.Next) != 3 || c.Next[2].Sub(c.Next[0]) != 48*time.Hour {
		t.Errorf("cron = %+v", c)
	}
	s.ok("Asia/Tokyo", "cron", "list")
	s.expect(exitUsage, "never fires", "cron", "set", "x", "0 0 30 2 *")
	s.expect(exitUsage, "needs quotes", "cron", "set", "x", "@every", "5s")
	s.expect(exitFailed, "give --queue mail", "cron", "remove", "nightly")
	s.ok("removed", "cron", "remove", "nightly", "--queue", "mail")
	s.ok("no recurring jobs", "cron", "list")
}
