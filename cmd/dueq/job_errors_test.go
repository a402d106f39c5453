package main

import (
	"testing"

	"github.com/dueq-go/dueq/internal/selection"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
)

func TestJobErrors(t *testing.T) {
	s := newShell(t)
	s.needSh()
	s.ok("no dead or retrying jobs", "job", "errors")
	for _, text := range []string{"order 1 declined", "order 22 declined", "no route"} {
		s.ok("created", "schedule", "k", "--payload", text)
	}
	s.start("worker", "--exec", "cat >&2; exit 65")
	testredis.Eventually(t, "all are dead", func() bool { return len(read[[]view.Job](s, "job", "list", "--state", "dead")) == 3 })
	s.ok("order … declined", "job", "errors")
	s.ok("cancelled 2 jobs", "job", "cancel", "--all", "--error-id", read[selection.ErrorList](s, "job", "errors").Errors[0].ID)
}
