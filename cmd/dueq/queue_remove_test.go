package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestOnlyAnEmptyQueueIsRemoved(t *testing.T) {
	s := newShell(t)
	for _, slip := range [][]string{{"pause", "mial"}, {"resume", "mial"}, {"limit", "mial", "--rate", "1/s"}, {"purge", "mial", "--all"}} {
		s.expect(exitFailed, `there is no queue "mial"`, append([]string{"queue"}, slip...)...)
	}
	if keys := testredis.Keys(t, s.env["DUEQ_NAMESPACE"]); len(keys) > 0 {
		t.Errorf("the slips made %q", keys)
	}
	s.ok("paused", "queue", "pause", "mial", "--new")
	s.ok("created", "schedule", "k", "--queue", "old", "--in", "1h")
	s.ok("", "cron", "set", "nightly", "@daily", "--kind", "k", "--queue", "old")

	s.expect(exitFailed, "jobs: 1, recurring jobs: 1, workers: 0", "queue", "remove", "old")
	s.ok("", "queue", "purge", "old", "--all")
	s.expect(exitFailed, "jobs: 0, recurring jobs: 1", "queue", "remove", "old")
	s.ok("", "cron", "remove", "nightly", "--queue", "old")
	for _, queue := range []string{"old", "mial"} {
		s.ok("removed the queue "+queue, "queue", "remove", queue)
		s.expect(exitFailed, "there is no queue", "queue", "remove", queue)
		if listing := s.ok("", "queue", "list"); strings.Contains(listing, queue+" ") {
			t.Errorf("still listed:\n%s", listing)
		}
	}
	if keys := testredis.Keys(t, s.env["DUEQ_NAMESPACE"]); !slices.Equal(keys, []string{s.env["DUEQ_NAMESPACE"] + ":activity"}) {
		t.Errorf("left %q", keys)
	}
}
