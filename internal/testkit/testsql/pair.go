package testsql

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// A Pair is a primary and its replica.
type Pair struct{ Primary, Replica *Server }

// StartPair runs a pair of PostgreSQL, or else of MariaDB, until the test ends. The replica is so far behind, if it is PostgreSQL's.
func StartPair(t testing.TB, postgres bool, behind time.Duration) *Pair {
	p := &Pair{Primary: Start(t, postgres), Replica: Start(t, postgres)}
	if !postgres {
		p.Primary.Restart("--log-bin=log", "--log-slave-updates", "--server-id=1")
		p.Replica.Restart("--log-bin=log", "--log-slave-updates", "--server-id=2")
		p.Replica.follow(p.Primary)
		return p
	}
	r := p.Replica
	r.Kill()
	r.must(os.RemoveAll(filepath.Join(r.dir, "data")))
	r.run(r.find("pg_basebackup", "postgresql", "/usr/lib/postgresql/*/bin"), "--pgdata=data", "--checkpoint=fast", "--no-sync", "--dbname="+p.Primary.conninfo())
	r.argv = append(r.argv, fmt.Sprint("--recovery_min_apply_delay=", behind.Milliseconds()))
	r.follow(p.Primary)
	return p
}

func (s *Server) conninfo() string {
	return fmt.Sprintf("host=127.0.0.1 port=%d user=dueq password=%s", s.port, Password)
}

// follow makes s a replica. PostgreSQL must have been stopped.
func (s *Server) follow(primary *Server) {
	if s.Postgres {
		s.write("data/standby.signal", "")
		s.Restart("--primary_conninfo=" + primary.conninfo())
		return
	}
	s.ask("SET GLOBAL read_only = 1", "SET GLOBAL gtid_slave_pos = '"+primary.ask("SELECT @@gtid_binlog_pos")+"'", fmt.Sprintf(
		"CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'dueq', MASTER_PASSWORD = '%s', MASTER_USE_GTID = slave_pos", primary.port, Password),
		"START SLAVE")
}

// ask runs statements, and returns the value that the last one selects, if it does.
func (s *Server) ask(statements ...string) (value string) {
	db := s.open("")
	defer db.Close()
	for _, statement := range statements {
		if strings.HasPrefix(statement, "SELECT") {
			s.must(db.QueryRow(statement).Scan(&value))
		} else {
			_, err := db.Exec(statement)
			s.must(err)
		}
	}
	return value
}

// CatchUp returns once the replica has all that the primary has now.
func (p *Pair) CatchUp() {
	position := p.Primary.ask(p.Primary.Pick("SELECT @@gtid_binlog_pos", "SELECT pg_current_wal_flush_lsn()::text"))
	query := fmt.Sprintf(p.Primary.Pick("SELECT MASTER_GTID_WAIT('%s', 1) + 1", "SELECT (pg_last_wal_replay_lsn() >= '%s')::int"), position)
	testredis.Eventually(p.Primary.t, "the replica catches up", func() bool { return p.Replica.ask(query) == "1" })
}

// SwitchOver promotes the replica. The old primary becomes its replica or, if it is detached, goes on as if nothing had happened.
func (p *Pair) SwitchOver(detach bool) {
	p.CatchUp()
	old := p.Primary
	if old.Postgres && !detach {
		old.must(old.cmd.Process.Signal(syscall.SIGINT)) // a clean stop, which the replica hears all of
		<-old.exited
	}
	if old.Postgres {
		p.Replica.ask("SELECT pg_promote()::text")
	} else {
		p.Replica.ask("STOP SLAVE", "SET GLOBAL read_only = 0")
	}
	if !detach {
		old.follow(p.Replica)
	}
	p.Primary, p.Replica = p.Replica, old
}

// On returns the database of the same name on another server.
func (d *Database) On(s *Server) *Database {
	other := &Database{Server: s, DB: s.open(d.Name), Name: d.Name, URL: s.url(d.Name), t: d.t}
	d.t.Cleanup(func() { other.DB.Close() })
	return other
}

// Balanced runs Pgpool, which sends every query that it may to the replica, until the test ends. It returns the URL of a database through it.
func (p *Pair) Balanced(d *Database) string {
	s, port := p.Primary, testredis.FreePort(d.t)
	config := fmt.Sprintf(`backend_clustering_mode = 'streaming_replication'
listen_addresses = '127.0.0.1'
port = %d
pcp_listen_addresses = '127.0.0.1'
pcp_port = %d
socket_dir = '%[3]s'
unix_socket_directories = '%[3]s'
pcp_socket_dir = '%[3]s'
pid_file_name = '%[3]s/pgpool.pid'
logdir = '%[3]s'
num_init_children = 4
load_balance_mode = on
sr_check_user = 'dueq'
sr_check_password = '%s'
pool_passwd = '%s'
`, port, testredis.FreePort(d.t), s.dir, Password, s.write("pool_passwd", "dueq:TEXT"+strings.ReplaceAll(Password, ":", `\:`)+"\n"))
	for i, server := range []*Server{p.Primary, p.Replica} {
		config += strings.ReplaceAll(fmt.Sprintf("backend_hostnameN = '127.0.0.1'\nbackend_portN = %d\nbackend_weightN = N\n", server.port), "N", strconv.Itoa(i))
	}
	return d.through(port, s.find("pgpool", "pgpool2", "/usr/sbin"), "--dont-detach", "--config-file", s.write("pgpool.conf", config), "--pcp-file", s.write("pcp.conf", ""))
}
