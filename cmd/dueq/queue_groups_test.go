package main

import (
	"testing"

	"github.com/dueq-go/dueq/internal/admin"
)

func TestGroupsAreLimitedPausedAndListed(t *testing.T) {
	s := newShell(t)
	s.ok("no group of queue hooks", "queue", "groups", "hooks")
	s.ok("every group of queue hooks: 5/s with a burst of 1\n", "queue", "limit", "hooks", "--every-group", "--rate", "5/s", "--new")
	s.ok("5/s with a burst of 1, 2 at a time", "queue", "limit", "hooks", "--every-group", "--concurrency", "2")
	s.ok("group m7 of queue hooks: 5/s with a burst of 1, 9 at a time", "queue", "limit", "hooks", "--group", "m7", "--concurrency", "9")
	s.ok("7/s with a burst of 1, 9 at a time", "queue", "limit", "hooks", "--group", "m7", "--rate", "7/s")
	s.ok("7/s with a burst of 1, 2 at a time", "queue", "limit", "hooks", "--group", "m7", "--concurrency", "none")
	s.ok("queue hooks: not paused, no limits", "queue", "limit", "hooks")
	s.expect(exitUsage, "not both", "queue", "limit", "hooks", "--group", "m7", "--every-group")
	s.expect(exitUsage, "--group is empty", "queue", "pause", "hooks", "--group", "")

	s.ok("group m7 of queue hooks: paused for", "queue", "pause", "hooks", "--group", "m7", "--for", "1h")
	s.ok("created", "schedule", "hook", "--queue", "hooks", "--key", "1", "--group", "m7", "--ordered")
	s.ok("created", "schedule", "hook", "--queue", "hooks", "--key", "2", "--group", "m8", "--in", "1h")
	s.ok("is paused for another", "queue", "groups", "hooks")
	if got := read[admin.GroupList](s, "queue", "groups", "hooks").Groups; len(got) != 2 || got[0].Ready != 1 || !got[0].Paused || got[1].Scheduled != 1 {
		t.Errorf("groups = %+v", got)
	}
	s.ok("group m7 of queue hooks: 7/s", "queue", "resume", "hooks", "--group", "m7")
	s.ok("purged 1 job", "queue", "purge", "hooks", "--group", "m8")
	s.ok("m7", "job", "show", "hook", "1", "--queue", "hooks")
}

func TestDebounceAndUniqueFlags(t *testing.T) {
	s := newShell(t)
	s.needSh()
	s.expect(exitUsage, "has no key", "schedule", "k", "--debounce", "0s")
	s.expect(exitUsage, "give --debounce too", "schedule", "k", "--key", "1", "--debounce-most", "1m")
	s.expect(exitUsage, "no group to be ordered in", "schedule", "k", "--ordered")
	s.expect(exitUsage, "no total", "worker", "--exec", "true", "--weight", "default=2")
	s.ok("created", "schedule", "k", "--key", "1", "--debounce", "1h", "--payload", "old")
	s.ok("replaced", "schedule", "k", "--key", "1", "--debounce", "0", "--payload", "new")
	s.ok("created", "schedule", "k", "--key", "2", "--unique-for", "1d", "--group", "m 7")

	worker := s.start("worker", "--total", "2", "--weight", "default=3", "--exec", `echo "$DUEQ_JOB_KEY:$DUEQ_JOB_GROUP:$(cat)"`)
	worker.stdout.await(t, "1::new")
	worker.stdout.await(t, "2:m 7:")
	worker.stop()
	worker.wait()
	s.ok("is done, and keeps its key until", "schedule", "k", "--key", "2")
	s.ok("is done, and keeps its key until", "job", "find", "2")
}
