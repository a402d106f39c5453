package main

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func TestLifeOfAJob(t *testing.T) {
	s := newShell(t)
	s.ok("(in 1d12h)", "schedule", "close", "--key", "42", "--in", "1d12h", "--payload", "first")
	s.ok("duplicate: kept", "schedule", "close", "--key", "42", "--payload", "second")
	s.ok("first", "job", "show", "close", "42")
	s.ok("replaced close 42", "schedule", "close", "--key", "42", "--replace", "--in", "1h",
		"--payload", "third", "--max-attempts", "3", "--header", "trace=a=b")
	s.ok("2097-05-02 20:55:20 ", "job", "reschedule", "close", "42", "--at", "2097-05-02 20:55:20")

	j := s.job("close", "42")
	if j.State != jobs.Scheduled || *j.Text != "third" || j.MaxAttempts != 3 || j.Headers["trace"] != "a=b" ||
		!j.Due.Equal(time.Date(2097, 5, 2, 20, 55, 20, 0, time.Local)) {
		t.Errorf("job = %+v", j)
	}
	s.ok("due in", "job", "find", "42")
	s.ok("which was scheduled", "job", "retry", "close", "42")
	s.ok("has no worker", "job", "find", "42")
	if q := read[[]admin.Queue](s, "queue", "list"); len(q) != 1 || q[0].Name != "default" || q[0].Ready != 1 || q[0].Scheduled != 0 {
		t.Errorf("queues = %+v", q)
	}
	s.ok("default", "queue", "list")

	s.ok("which was ready", "job", "cancel", "close", "42")
	s.ok("not found", "job", "cancel", "close", "42")
	s.expect(exitFailed, "last outcome was cancelled", "job", "show", "close", "42")
	s.ok("cancelled", "job", "find", "42")
	s.expect(exitFailed, "never scheduled", "job", "find", "43")
}

func TestJobInAnotherQueue(t *testing.T) {
	s := newShell(t)
	s.ok("created", "schedule", "close", "--key", "42", "--queue", "orders", "--in", "1h")
	const hint = "queue orders"
	s.ok("scheduled", "job", "show", "close", "42")
	s.ok(hint, "job", "reschedule", "close", "42", "--in", "1m")
	s.ok("", "job", "signal", "close", "42", "paid")
	s.ok(hint, "job", "retry", "close", "42")
	s.expect(exitFailed, "a job of kind close", "job", "show", "clsoe", "42", "--queue", "orders")
	s.expect(exitUsage, "orders", "job", "cancel", "close", "42", "--queue", "ordres")
	s.ok("created", "schedule", "other", "--queue", "mail")
	s.expect(exitFailed, "found in queue orders: give --queue orders", "job", "cancel", "close", "42", "--queue", "mail")

	s.ok("created", "schedule", "close", "--key", "42", "--queue", "mail", "--in", "1h")
	s.expect(exitUsage, "give --queue", "job", "cancel", "close", "42")
	s.ok("cancelled", "job", "cancel", "close", "42", "--queue", "mail")
	s.ok("cancelled close 42 in queue orders", "job", "cancel", "close", "42")
	s.ok("not found", "job", "cancel", "close", "42")
}

func TestRetryingAllScheduledJobsNeedsAFilter(t *testing.T) {
	s := newShell(t)
	s.env["DUEQ_KIND"] = "*" // which is meant for a worker
	s.ok("created", "schedule", "renew", "--key", "1", "--in", "365d")
	s.expect(exitUsage, "add a filter", "job", "retry", "--all", "--state", "scheduled")
	s.ok("retried 1 job", "job", "retry", "--all", "--state", "scheduled", "--kind", "renew")
}

func TestPayloadsSurvive(t *testing.T) {
	s := newShell(t)
	for i, payload := range []string{
		"", `{"id": 1234567890123456789, "x":[], "a":"<&>"}` + "\n", "\x00\xff\xfe", "\x7f\u009b\U000e0001", strings.Repeat("订", 300_000),
	} {
		key := strconv.Itoa(i)
		s.stdin = strings.NewReader(payload)
		s.ok("created", "schedule", "k", "--key", key, "--payload-file", "-")
		j := s.job("k", key)
		got := string(j.Base64)
		if j.Text != nil {
			got = *j.Text
		}
		if raw := s.ok("", "job", "show", "k", key, "--raw"); got != payload || raw != payload {
			t.Errorf("%.40q came back as %.40q in JSON and %.40q raw", payload, got, raw)
		}
	}
	for _, j := range read[[]view.Job](s, "job", "list", "--key-prefix", "4") {
		if j.Text != nil || j.Size != 900_000 {
			t.Errorf("a listing has a payload for a job of %d bytes", j.Size)
		}
	}
}

func TestJobTextCannotDriveTheTerminal(t *testing.T) {
	s := newShell(t)
	const text = "a\x1b[2J\r\u009b\u202e\nb"
	for _, args := range [][]string{
		{"schedule", "k", "--key", text, "--payload", text + "\xff", "--header", text + "=" + text},
		{"job", "show", "k", text},
		{"job", "show", "k", text, "--json"},
		{"job", "list"},
		{"job", "cancel", "k", text},
		{"job", "find", text, "--json"},
	} {
		if out := s.ok("[2J", args...); strings.ContainsAny(out, "\x1b\r\u009b\u202e") || !utf8.ValidString(out) || strings.Contains(out, "\nb") {
			t.Errorf("%s printed %q", args[:2], out)
		}
	}
	s.expect(exitFailed, `a\x1b[2J\r\u009b\u202e\nb`, "job", "show", "k", text)
}

func TestListAndBulkChanges(t *testing.T) {
	s := newShell(t)
	for _, noun := range []string{"job", "queue", "worker"} {
		s.ok("[]", noun, "list", "--json")
		s.ok("no ", noun, "list")
	}
	for i, kind := range []string{"mail.a", "close", "mail.b", "close"} {
		s.ok("created", "schedule", kind, "--key", strconv.Itoa(i), "--in", strconv.Itoa(9-i)+"h")
	}
	expectKeys := func(want string, args ...string) {
		t.Helper()
		got := view.Each(read[[]view.Job](s, append([]string{"job", "list"}, args...)...), func(j view.Job) string { return j.Key })
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("job list %s = %s, want %s", args, got, want)
		}
	}
	expectKeys("3 2 1 0", "--state", "scheduled")
	expectKeys("2 0", "--state", "scheduled", "--kind", "mail.*")
	hint := strings.Fields(s.expect(exitDone, "close", "job", "list", "--state", "scheduled", "--limit", "3").stderr.String())
	expectKeys("0", "--state", "scheduled", "--cursor", hint[len(hint)-1])

	s.ok("would cancel 2 jobs", "job", "cancel", "--all", "--kind", "mail.*", "--dry-run")
	s.ok("cancelled 2 jobs", "job", "cancel", "--all", "--kind", "mail.*")
	s.ok("retried 0 jobs", "job", "retry", "--all")
	s.ok("retried 1 job ", "job", "retry", "--all", "--state", "scheduled", "--key-prefix", "3")
	expectKeys("3", "--state", "ready")
	expectKeys("1", "--state", "scheduled")
}

func TestWhatIsNotFoundNamesTheQueueThatHadIt(t *testing.T) {
	s := newShell(t)
	s.ok("created", "schedule", "close", "--queue", "orders", "--key", "42", "--in", "1h")
	s.ok("cancelled", "job", "cancel", "close", "42")
	s.expect(exitFailed, "no job close 42 in queue orders: its last outcome was cancelled", "job", "show", "close", "42")

	s.ok("set nightly", "cron", "set", "nightly", "@daily", "--zone", "UTC", "--queue", "orders")
	for _, verb := range []string{"show", "run", "pause", "resume", "remove"} {
		s.expect(exitFailed, "give --queue orders", "cron", verb, "nightly")
	}
}
