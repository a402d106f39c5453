package main

import (
	"strings"
	"testing"
)

func TestVariablesOfOtherCommandsHideAndHurryNoJob(t *testing.T) {
	s := newShell(t)
	s.ok("created", "schedule", "order.close", "--key", "1042", "--in", "2d")
	due := s.job("order.close", "1042").Due

	s.env["DUEQ_STATE"] = "scheduled"
	s.ok("retried 0 jobs", "job", "retry", "--all")
	if got := s.job("order.close", "1042").Due; !got.Equal(due) {
		t.Errorf("the job is due %v, not %v", got, due)
	}

	s.env["DUEQ_KIND"] = "mail.*"
	s.ok("1042", "job", "list")
	if out := s.ok("nightly", "cron", "set", "nightly", "0 3 * * *", "--json"); strings.Contains(out, "mail.*") {
		t.Errorf("the recurring job took a worker's pattern as its kind: %s", out)
	}

	s.env["DUEQ_QUEUE"], s.env["DUEQ_FORMAT"] = "mail", "php"
	s.ok(`"key":"1042"`, "export")
}

func TestAWorkersListIsNoName(t *testing.T) {
	s := newShell(t)
	s.env["DUEQ_QUEUE"] = "mail,orders"
	for _, line := range []string{"schedule k", "cron set n @daily", "job cancel k 1", "import -", "relay zset z --dry-run", "relay sql --dry-run"} {
		s.expect(exitUsage, "DUEQ_QUEUE is a list", strings.Fields(line)...)
	}
	s.ok("in queue mail,", "schedule", "k", "--queue", "mail")

	s.env["DUEQ_QUEUE"], s.env["DUEQ_KIND"] = "", "mail.*"
	for _, line := range []string{"import -", "relay zset z --dry-run"} {
		s.expect(exitUsage, "DUEQ_KIND is a list or pattern", strings.Fields(line)...)
	}
}
