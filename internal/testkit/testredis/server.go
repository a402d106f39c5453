package testredis

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/redisproc"
)

// Server is a real redis-server that one test has to itself. A method that
// cannot do its work fails that test.
type Server struct {
	t        testing.TB
	process  *redisproc.Server
	password string
}

// Start runs a private server with extra arguments, such as "--appendonly",
// "yes", until the test ends. Without a binary to run, or when DUEQ_TEST_REDIS
// forces the embedded server, it ends the test through [Missing].
func Start(t testing.TB, redisArgs ...string) *Server {
	t.Helper()
	process, err := redisproc.Start(needBinary(t), redisArgs...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := process.Close(); err != nil {
			t.Error(err)
		}
	})
	s := &Server{t: t, process: process}
	if i := slices.Index(redisArgs, "--requirepass"); i >= 0 {
		s.password = redisArgs[i+1]
	}
	return s
}

func needBinary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	if err != nil || os.Getenv("DUEQ_TEST_REDIS") == "embedded" {
		Missing(t, installRedis)
	}
	return path
}

// FreePort returns a loopback port on which nothing listens: for "--tls-port",
// or as the address of a server that is down.
func FreePort(t testing.TB) int {
	t.Helper()
	port, err := redisproc.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return port
}

// Addr returns host:port.
func (s *Server) Addr() string { return s.process.Addr() }

// URL returns the server's redis:// address, without credentials.
func (s *Server) URL() string { return s.process.URL() }

// Dir returns the directory that holds the server's data and log.
func (s *Server) Dir() string { return s.process.Dir() }

// Do runs one command, logged in with the "--requirepass" given to [Start],
// and returns redigo's raw reply.
func (s *Server) Do(t testing.TB, cmd string, args ...any) any {
	t.Helper()
	reply, err := do(s.URL(), s.password, cmd, args...)
	if err != nil {
		t.Fatalf("%s on %s: %v", cmd, s.Addr(), err)
	}
	return reply
}

// Kill ends the server as a crash would.
func (s *Server) Kill() { s.process.Kill() }

// Restart kills the server if it runs, and starts it on the same port and directory.
func (s *Server) Restart() {
	s.t.Helper()
	s.must(s.process.Restart())
}

// Freeze suspends the server: connections stay open and nothing answers.
func (s *Server) Freeze() {
	s.t.Helper()
	s.must(s.process.Freeze())
}

// Thaw lets a frozen server go on.
func (s *Server) Thaw() {
	s.t.Helper()
	s.must(s.process.Thaw())
}

func (s *Server) must(err error) {
	s.t.Helper()
	if errors.Is(err, errors.ErrUnsupported) {
		Missing(s.t, "a Unix system")
	}
	if err != nil {
		s.t.Fatal(err)
	}
}
