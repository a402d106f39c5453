package main

import (
	"fmt"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestHealthAsksTheProcessOnTheSameAddress(t *testing.T) {
	s := newShell(t)
	s.env["DUEQ_LISTEN"] = fmt.Sprint("127.0.0.1:", testredis.FreePort(t))
	s.expect(exitFailed, "nothing answers on "+s.env["DUEQ_LISTEN"], "health")

	s.start("mover").stderr.await(t, "listening")
	s.ok("ok", "health")
	s.ok("ok", "health", "--ready")
	s.expect(exitUsage, "--listen is not an address", "health", "--listen", "redis://me:secret@127.0.0.1:6379")
}

func TestWithoutRedisAProcessIsHealthyButNotReady(t *testing.T) {
	s := newShell(t)
	s.env["DUEQ_LISTEN"] = fmt.Sprint("127.0.0.1:", testredis.FreePort(t))
	s.env["DUEQ_REDIS"] = fmt.Sprint("127.0.0.1:", testredis.FreePort(t))
	s.start("mover").stderr.await(t, "listening")
	s.ok("ok", "health")
	s.expect(exitFailed, "/readyz answers 503 Service Unavailable: ", "health", "--ready")
}
