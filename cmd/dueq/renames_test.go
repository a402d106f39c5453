package main

import (
	"path/filepath"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestFormerNamesLastUntilTheyAreForgottenOnPurpose(t *testing.T) {
	const (
		former  = `{"setting":{"queue":"old","rename":{"kind":"renew","other_queue":"new","other_kind":"sub.renew","is_former":true}}}` + "\n"
		present = `{"setting":{"queue":"new","rename":{"kind":"sub.renew","other_queue":"old","other_kind":"renew"}}}` + "\n"
	)
	s, file := newShell(t), filepath.Join(t.TempDir(), "all.csv")
	s.feed(former+present, exitDone, "2 settings")
	s.ok("", "schedule", "sub.renew", "--queue", "new", "--key", "7", "--in", "1h")
	s.expect(exitFailed, "forget-names", "queue", "remove", "old")
	s.ok("", "export", "--output", file)

	s.env["DUEQ_NAMESPACE"] = testredis.Namespace(t)
	s.ok("1 created", "import", file)
	s.ok("sub.renew", "job", "show", "renew", "7", "--queue", "old")

	s.ok("has no other name now", "queue", "forget-names", "old", "renew")
	s.expect(exitFailed, "has no other name", "queue", "forget-names", "new", "sub.renew")
	s.expect(exitFailed, "no job", "job", "show", "renew", "7", "--queue", "old")
	s.ok("removed", "queue", "remove", "old")
	s.ok("", "job", "cancel", "sub.renew", "7")
	s.ok("removed", "queue", "remove", "new")
}
