// Package testsql is where tests get a MariaDB and a PostgreSQL server: private
// ones, on a free loopback port and in a temporary directory.
//
// The servers are in New York's time zone and the sessions of [Database.DB] at
// +09:00, so that a mistake about zones shows in every test.
package testsql

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// Password is that of the user dueq. It needs escaping in a URL.
const Password = "hunter2@/:?#"

// A Server is a running database server. A method that cannot do its work
// fails the test that started it.
type Server struct {
	Postgres bool // otherwise MariaDB

	t      testing.TB
	dir    string
	port   int
	argv   []string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Each runs test with a server of each kind, as parallel subtests. One that is
// not installed ends through testredis.Missing.
func Each(t *testing.T, test func(*testing.T, *Server)) {
	for _, name := range []string{"mariadb", "postgres"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, Start(t, name == "postgres"))
		})
	}
}

// Start runs PostgreSQL, or else MariaDB, until the test ends.
func Start(t testing.TB, postgres bool) *Server {
	dir, err := os.MkdirTemp("", "dueq-sql") // the parents of t.TempDir are closed to other users
	s := &Server{Postgres: postgres, t: t, dir: dir}
	s.must(err)
	t.Cleanup(func() {
		s.Kill()
		os.RemoveAll(dir)
	})
	if postgres {
		s.installPostgres()
	} else {
		s.installMariaDB()
	}
	// Another test can take a port between its choice and its use.
	for range 3 {
		s.port = testredis.FreePort(t)
		if err = s.launch(); err == nil {
			break
		}
	}
	s.must(err)
	return s
}

func (s *Server) installPostgres() {
	initdb := s.find("initdb", "postgresql", "/usr/lib/postgresql/*/bin")
	s.run(initdb, "--pgdata=data", "--username=dueq", "--pwfile="+s.write("password", Password),
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	s.argv = []string{
		filepath.Join(filepath.Dir(initdb), "postgres"), "-D", "data", "--listen_addresses=127.0.0.1", "--unix_socket_directories=",
		"--fsync=off", "--shared_buffers=32MB", "--timezone=America/New_York",
	}
}

func (s *Server) installMariaDB() {
	server := s.find("mariadbd", "mariadb-server", "/usr/sbin")
	options := []string{
		"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--tmpdir=" + s.dir, "--skip-name-resolve",
		"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=2", "--debug-no-sync",
	}
	s.run(s.find("mariadb-install-db", "mariadb-server", "/usr/bin"), append(options, "--skip-test-db")...)
	grant := s.write("init.sql", fmt.Sprintf("GRANT ALL ON *.* TO dueq@'127.0.0.1' IDENTIFIED BY '%s';\n", Password))
	s.argv = append(append([]string{server}, options...), "--bind-address=127.0.0.1", "--socket=socket", "--init-file="+grant)
}

// find returns a program from PATH, or else from where Debian keeps it.
func (s *Server) find(program, debianPackage, dirs string) string {
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	found, _ := filepath.Glob(filepath.Join(dirs, program))
	if len(found) == 0 {
		testredis.Missing(s.t, debianPackage)
	}
	return found[len(found)-1]
}

func (s *Server) write(name, text string) string {
	path := filepath.Join(s.dir, name)
	s.must(os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=" + os.Getenv("PATH"), "TZ=America/New_York", "LC_ALL=C"}
	var err error
	cmd.SysProcAttr, err = processAttr(s.dir)
	s.must(err)
	return cmd
}

func (s *Server) run(program string, args ...string) {
	if out, err := s.command(program, args...).CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

func (s *Server) launch() error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.must(err)
	defer log.Close()
	cmd, exited := s.command(s.argv[0], append(s.argv[1:], "--port="+strconv.Itoa(s.port))...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	s.must(cmd.Start())
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the log says more
		close(exited)
	}()

	db := s.open("")
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for {
		if err = db.PingContext(ctx); err == nil {
			return nil
		}
		select {
		case <-time.After(25 * time.Millisecond):
			continue
		case <-exited:
		case <-ctx.Done():
		}
		s.Kill()
		text, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s did not start: %w\n%s", s.argv[0], err, text)
	}
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	if s.cmd == nil {
		return
	}
	// At SIGQUIT, PostgreSQL takes its children with it.
	if !s.Postgres || s.cmd.Process.Signal(syscall.SIGQUIT) != nil {
		_ = s.cmd.Process.Kill() // it may have ended
	}
	<-s.exited
	s.cmd = nil
}

// Restart kills the server if it runs, and starts it on the same port and data, with any further options.
func (s *Server) Restart(options ...string) {
	s.Kill()
	s.argv = append(s.argv, options...)
	s.must(s.launch())
}

// Copy puts a file where the server can read it, and returns that path.
func (s *Server) Copy(path string) string {
	text, err := os.ReadFile(path)
	s.must(err)
	return s.write(filepath.Base(path), string(text))
}

// Pick returns the text that is for this kind of server.
func (s *Server) Pick(mariadb, postgres string) string {
	if s.Postgres {
		return postgres
	}
	return mariadb
}

func (s *Server) must(err error) {
	if err != nil {
		s.t.Helper()
		s.t.Fatal(err)
	}
}
