package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/jobs"
)

func TestAQueueWithPartsGoesThroughAnExportWithItsSettings(t *testing.T) {
	from := newShell(t)
	const queue = "renewals{4}"
	for _, key := range []string{"1", "2", "3", "4", "5", "6"} {
		from.ok(key, "schedule", "renew", "--queue", queue, "--key", key, "--in", "1h")
	}
	from.ok("", "cron", "set", "nightly", "@daily", "--kind", "renew", "--queue", queue)
	limits := "queue renewals{4}: 10/s with a burst of 4, 9 at a time, 100ms of slack"
	from.ok(limits, "queue", "limit", queue, "--rate", "10/s", "--concurrency", "9", "--slack", "100ms")
	from.expect(2, "too little to divide among the 4 parts", "queue", "limit", queue, "--concurrency", "3")
	from.expect(2, "give 2 to 256", "schedule", "renew", "--queue", "renewals{300}")
	if list := from.ok(queue, "queue", "list"); strings.Count(list, "renewals") != 1 {
		t.Errorf("the list is\n%s", list)
	}
	from.ok("renewals{4/4}", "queue", "list", "--parts")

	file := filepath.Join(t.TempDir(), "jobs.jsonl")
	from.ok("", "export", "--output", file)
	t.Run("imported", func(t *testing.T) {
		to := newShell(t)
		to.ok("", "import", file)
		to.ok(limits, "queue", "limit", queue)
		to.ok(queue, "cron", "list")
		for _, key := range []string{"1", "2", "3", "4", "5", "6"} {
			to.ok("cancelled", "job", "cancel", "renew", key)
		}
	})
}

func TestAFileWithPartsIsAppliedOnce(t *testing.T) {
	s, file := newShell(t), filepath.Join(t.TempDir(), "dueq.yaml")
	apply := func(limit, want string) {
		s.ok(want, "apply", s.file(file, "queues:\n  renewals{4}:\n    limit: {"+limit+"}\n"))
	}
	apply("rate: 10/s, slack: 0.1s", "slack of queue renewals{4}")
	if again := s.ok("", "apply", file); strings.Contains(again, "renewals") {
		t.Errorf("applied again, it says %q", again)
	}
	apply("rate: 10/s", "slack of queue renewals{4}")
	if limits := s.ok("10/s", "queue", "limit", "renewals{4}"); strings.Contains(limits, "slack") {
		t.Errorf("the limits are %q", limits)
	}
}

func TestAPauseThatReachedOnePartIsNotShownAsAPause(t *testing.T) {
	s := newShell(t)
	const queue = "renewals{4}"
	s.ok("", "schedule", "renew", "--queue", queue, "--in", "1h")
	c, err := jobs.Open(t.Context(), s.env["DUEQ_REDIS"], jobs.Config{Namespace: s.env["DUEQ_NAMESPACE"]})
	testkit.Must(t, err)
	defer c.Close()
	testkit.Must(t, hidden.Open(c).Store.Whole(queue).First().ChangeFlow(t.Context(), store.FlowChange{PauseUntil: &store.Forever}))
	s.ok(`"paused": false`, "queue", "list", "--json")
	doctor := func() string { return s.expect(exitFailed, "no mover", "doctor").stdout.String() }
	if said := doctor(); !strings.Contains(said, "only 1 of its 4 parts are paused") {
		t.Errorf("the doctor says\n%s", said)
	}
	s.ok("", "queue", "resume", queue)
	if said := doctor(); strings.Contains(said, "parts are paused") {
		t.Errorf("after a resume the doctor says\n%s", said)
	}
	s.ok("", "queue", "pause", queue)
	s.ok(`"paused": true`, "queue", "list", "--json")
}
