package main

import (
	"regexp"
	"testing"

	"github.com/dueq-go/dueq/internal/view"
)

func TestCronsComeInPagesAndByName(t *testing.T) {
	s := newShell(t)
	s.ok("set", "cron", "set", "first", "@daily")
	s.ok("set", "cron", "set", "second", "@hourly")
	s.ok("@hourly", "cron", "show", "second")
	s.expect(1, "no recurring job third", "cron", "show", "third")
	hint := s.expect(0, "", "cron", "list", "--limit", "1").stderr.String()
	cursor := regexp.MustCompile(`--cursor (\S+)`).FindStringSubmatch(hint)
	if cursor == nil {
		t.Fatalf("no cursor in %q", hint)
	}
	if rest := read[[]view.Cron](s, "cron", "list", "--cursor", cursor[1]); len(rest) != 1 || rest[0].Name != "second" {
		t.Errorf("the second page is %+v", rest)
	}
}

func TestACronIsFoundAndRun(t *testing.T) {
	s := newShell(t)
	s.expect(exitFailed, "no recurring job", "cron", "run", "report")
	s.ok("set", "cron", "set", "report", "@yearly")
	s.ok("is a recurring job", "job", "find", "report")
	s.ok("created report report@", "cron", "run", "report")
	s.ok("ready", "job", "find", "report")
}
