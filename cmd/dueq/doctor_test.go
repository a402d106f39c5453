package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestDoctor(t *testing.T) {
	s := newShell(t)
	s.ok("no job waits", "doctor")
	if found := read[[]doctor.Finding](s, "doctor"); !slices.ContainsFunc(found, func(d doctor.Finding) bool { return d.Check == "clock" && d.Status == "ok" }) {
		t.Errorf("%+v", found)
	}

	const queue = "-it's $(x)"
	s.ok("", "schedule", "k", "--queue", queue, "--in", "1h")
	s.ok("", "queue", "pause", "--", queue)
	key := s.env["DUEQ_NAMESPACE"] + ":{" + queue + "}:scheduled"
	testredis.Do(t, key, "DEL", key)
	s.env["DUEQ_REPAIR"] = "true"
	out := s.expect(exitFailed, "found 1 problem; the first: queue -it's $(x): 1 job that no ticket reaches", "doctor").stdout.String()
	if !strings.Contains(out, `dueq queue resume -- '-it'\''s $(x)'`) {
		t.Errorf("the remedy cannot be pasted:\n%s", out)
	}
	s.expect(exitFailed, "made 1 repair\ndueq: found 1 problem; the first: no mover leads", "doctor", "--repair")

	s.env["DUEQ_REDIS"] = fmt.Sprint("redis://me:hunter2@127.0.0.1:", testredis.FreePort(t))
	p := s.expect(exitFailed, "cannot reach", "doctor", "--json")
	if out := p.stdout.String(); !strings.Contains(out, `"remedy": "check that it runs`) || strings.Contains(out+p.stderr.String(), "hunter2") {
		t.Error(out)
	}
}
