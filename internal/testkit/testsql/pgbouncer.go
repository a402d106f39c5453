package testsql

import (
	"fmt"
	"net"
	"strings"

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
	cmd := s.command(s.find("pgbouncer", "pgbouncer", "/usr/sbin"), config)
	s.must(cmd.Start())
	d.t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	})
	addr := fmt.Sprint("127.0.0.1:", port)
	testredis.Eventually(d.t, "PgBouncer listens", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return strings.Replace(d.URL, s.Addr(), addr, 1)
}
