package testsql

import (
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// Pooled runs PgBouncer in transaction mode, with one connection to the database, until the test ends. It returns the URL that leads through it.
func (d *Database) Pooled() string {
	d.t.Helper()
	s, port := *d.Server, testredis.FreePort(d.t)
	s.t = d.t
	users := s.write(d.Name+".users", fmt.Sprintf("%q %q\n", "dueq", Password))
	config := s.write(d.Name+".ini", fmt.Sprintf(`[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 1
`, s.port, port, users))
	return d.through(port, s.find("pgbouncer", "pgbouncer", "/usr/sbin"), config)
}

// through runs a proxy that listens on port until the test ends, and returns the URL that leads through it.
func (d *Database) through(port int, program string, args ...string) string {
	cmd := d.command(program, args...)
	d.must(cmd.Start())
	d.t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGQUIT) // at which it takes its children with it; it may have ended
		_ = cmd.Wait()
	})
	addr := fmt.Sprint("127.0.0.1:", port)
	testredis.Eventually(d.t, program+" listens", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return strings.Replace(d.URL, d.Addr(), addr, 1)
}
