package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// offers returns the words that a shell is offered at the end of line.
func (s *shell) offers(line string) string {
	s.t.Helper()
	lines := strings.Split(strings.TrimSpace(s.ok(":", append([]string{"__complete"}, strings.Split(line, " ")...)...)), "\n")
	return strings.Join(lines[:len(lines)-1], " ")
}

func TestCompletion(t *testing.T) {
	s := newShell(t)
	for _, queue := range []string{"mail", "marketing", "orders", "m$(x)"} {
		s.ok("", "cron", "set", "nightly-"+queue, "@daily", "--kind", "k", "--queue", queue)
	}
	for line, want := range map[string]string{
		"job list --state ":                 "scheduled ready processing dead retrying",
		"job retry --state ":                "dead retrying scheduled",
		"worker --log-format ":              "text json",
		"worker --queue m":                  "mail marketing",
		"queue purge ":                      "mail marketing orders",
		"queue pause o":                     "orders",
		"queue pause orders ":               "",
		"queue pause --namespace unused o":  "",
		"cron remove --queue mail ":         "nightly-mail",
		"cron set --queue orders nightly-o": "nightly-orders",
	} {
		if got := s.offers(line); got != want {
			t.Errorf("%q offers %q, want %q", line, got, want)
		}
	}
	for shell := range loadCompletion {
		s.ok("__complete", "completion", shell)
	}
	s.expect(exitUsage, "unknown command", "completion", "csh")

	for _, url := range []string{fmt.Sprint("127.0.0.1:", testredis.FreePort(t)), "junk://"} {
		s.env["DUEQ_REDIS"] = url
		if got := s.offers("queue pause "); got != "" {
			t.Errorf("%s offers %q", url, got)
		}
	}
}

func TestCompletionGivesUpOnASilentRedis(t *testing.T) {
	s := newShell(t)
	server := testredis.Start(t)
	server.Freeze()
	s.env["DUEQ_REDIS"], s.env["DUEQ_REDIS_TIMEOUT"] = server.URL(), "1d"
	if got := s.offers("queue pause "); got != "" {
		t.Errorf("offers %q", got)
	}
}
