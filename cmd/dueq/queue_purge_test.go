package main

import "testing"

func TestPurge(t *testing.T) {
	s := newShell(t)
	for _, key := range []string{"eu-1", "eu-2", "us-1"} {
		s.ok("", "schedule", "mail.send", "--queue", "mail", "--key", key, "--at", "2100-01-01")
		s.ok("", "schedule", "report", "--queue", "mail", "--key", key)
		s.ok("", "schedule", "report", "--key", key)
	}
	for want, filter := range map[string][]string{
		"6 jobs": {},
		"4 jobs": {"--key-prefix", "eu-"},
		"3 jobs": {"--from", "2099-01-01"},
		"2 jobs": {"--kind", "mail.*", "--key-prefix", "eu-"},
		"1 job":  {"--state", "ready", "--to", "2099-01-01", "--key-prefix", "us"},
		"0 jobs": {"--error", "timeout"},
	} {
		s.ok("would purge "+want+" in queue mail", append([]string{"queue", "purge", "mail", "--dry-run"}, filter...)...)
	}
	s.ok("purged 3 jobs", "queue", "purge", "mail", "--kind", "report")
	s.ok("purged 3 jobs", "queue", "purge", "mail", "--all")
	s.ok("would purge 3 jobs", "queue", "purge", "default", "--dry-run")
	s.start("queue", "purge", "mial", "--all").stderr.await(t, "check its spelling")
}

func TestNoVariableEmptiesAQueue(t *testing.T) {
	s := newShell(t)
	s.ok("", "schedule", "k", "--key", "1")
	s.env["DUEQ_ALL"], s.env["DUEQ_KIND"], s.env["DUEQ_STATE"] = "true", "*", "scheduled"
	s.expect(exitUsage, "--all if you mean it", "queue", "purge", "default")
	s.expect(exitUsage, "--all if you mean it", "queue", "purge", "default", "--kind", "*")
	s.expect(exitUsage, "--key-prefix is empty", "queue", "purge", "default", "--key-prefix", "")
	s.expect(exitUsage, "queue name is empty", "queue", "purge", "", "--all")
	for _, verb := range []string{"groups", "limit", "pause", "resume", "remove"} {
		s.expect(exitUsage, "queue name is empty", "queue", verb, "")
	}
	s.expect(exitUsage, "--all needs a filter", "job", "cancel", "--all")
	s.expect(exitUsage, "missing KIND and KEY", "job", "cancel")
	s.expect(exitUsage, "missing KIND and KEY", "job", "retry")
	s.ok("which was ready", "job", "cancel", "k", "1")
}
