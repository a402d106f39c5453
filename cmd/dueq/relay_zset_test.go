package main

import (
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func (s *shell) sortedSet(pairs ...any) string {
	key := s.env["DUEQ_NAMESPACE"] + ":delay"
	testredis.Do(s.t, key, "ZADD", append([]any{key}, pairs...)...)
	return key
}

func TestRelayZset(t *testing.T) {
	s := newShell(t)
	key := s.sortedSet(1000, "O20190101", 1000, `{"class":"Close","args":{"order_id":7}}`)
	p := s.start("relay", "zset", key, "--offset", "0", "--key-from", "args.order_id", "--source", s.env["DUEQ_REDIS"])
	testredis.Eventually(t, "the set is empty", func() bool { return testredis.Do(t, key, "ZCARD", key) == int64(0) })
	p.stop()
	if p.wait() != exitDone {
		t.Errorf("exit %d: %s", p.wait(), &p.stderr)
	}
	s.ok("O20190101", "job", "show", key, "O20190101@1000", "--queue", key)
	s.ok(`{"order_id":7}`, "job", "show", "Close", "7", "--queue", key)
	s.ok("ready", "job", "find", "O20190101")
}

func TestRelayZsetDryRun(t *testing.T) {
	s := newShell(t)
	s.ok("empty or absent", "relay", "zset", s.env["DUEQ_NAMESPACE"]+":absent", "--dry-run")
	created := time.Now().Add(-time.Hour).Unix()
	key := s.sortedSet(created, "Array", created, "O1\x1b[2J", created, "\xff")
	out := s.ok("3 members, 3 due now", "relay", "zset", key, "--dry-run", "--key-from", "id")
	for _, want := range []string{"give --offset", "dead: ", `O1\x1b[2J`, "nothing is at id in 3"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
	s.sortedSet("inf", "parked")
	s.ok("never", "relay", "zset", key, "--dry-run")
	p := read[zsetPreviewJSON](s, "relay", "zset", key, "--dry-run", "--offset", "1d")
	if p.Members != 4 || p.Due != 0 || p.First[0].Error == "" || p.First[1].Due.Unix() != created+86400 || string(p.First[2].Base64) != "\xff" || p.First[3].Score != "inf" {
		t.Errorf("%+v", p)
	}
}

func TestRelayZsetUsage(t *testing.T) {
	s := newShell(t)
	s.expect(exitUsage, "missing KEY", "relay", "zset")
	s.expect(exitUsage, "--queue", "relay", "zset", "{shop}:delay")
	s.expect(exitUsage, "one of auto, s, ms", "relay", "zset", "z", "--unit", "h")
	for _, args := range [][]string{{"z", "--source", "http://:secret@host"}, {"redis://:secret@host"}} {
		if p := s.expect(exitUsage, "--source", append([]string{"relay", "zset"}, args...)...); strings.Contains(p.stderr.String(), "secret") {
			t.Errorf("the password is in: %s", &p.stderr)
		}
	}
}
