package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
)

func TestRelaySQL(t *testing.T) {
	t.Parallel()
	testsql.Each(t, func(t *testing.T, server *testsql.Server) {
		t.Run("dry run, then for real", func(t *testing.T) {
			s, d := newShell(t), server.NewDatabase(t)
			s.env["DUEQ_DSN"] = d.URL
			d.Exec(`INSERT INTO scheduled_tasks (task_name, payload, run_at) VALUES ('mail', '{"to":7}', now() - INTERVAL '1' HOUR),
				('mail', NULL, now() - INTERVAL '1' MINUTE), ('mail', '{}', now() + INTERVAL '1' HOUR)`)
			for _, want := range []string{`{"to":7}`, "would be dead: row 2", "3 rows not executed, 2 due now"} {
				s.ok(want, "relay", "sql", "--dry-run")
			}
			p := read[sqlPreviewJSON](s, "relay", "sql", "--dry-run")
			if p.Due != 2 || len(p.First) != 3 || p.First[0].Queue != "scheduled_tasks" || !p.First[2].Due.After(p.Now) {
				t.Errorf("got %+v", p)
			}
			if keys := testredis.Keys(t, s.env["DUEQ_NAMESPACE"]); len(keys) > 0 || d.Count("executed") > 0 {
				t.Errorf("the dry run marked rows, or stored %q", keys)
			}

			native := fmt.Sprintf("dueq:%s@tcp(%s)/%s?parseTime=true&loc=Asia%%2FDhaka", testsql.Password, d.Addr(), d.Name)
			relay := s.start("relay", "sql", "--queue", "default", "--dsn", d.Pick(native, d.URL+"?timezone=Asia/Dhaka"))
			testredis.Eventually(t, "the due rows are marked", func() bool { return d.Count("executed") == 2 })
			if job := s.job("mail", "1"); *job.Text != `{"to":7}` || job.Due.Sub(p.First[0].Due).Milliseconds() != 0 {
				t.Errorf("got %+v, and the dry run said %+v", job, p.First[0])
			}
			relay.stop()
			if relay.wait() != exitDone {
				t.Errorf("the relay failed: %s", &relay.stderr)
			}
		})
		t.Run("mistakes", func(t *testing.T) {
			s, d := newShell(t), server.NewDatabase(t)
			s.env["DUEQ_DSN"] = d.URL
			noPassword(t,
				s.expect(exitUsage, "cannot read the table", "relay", "sql", "--table", "absent"),
				s.expect(exitUsage, "leave out the zone", "relay", "sql", "--zone", "+08:00"),
				s.expect(exitFailed, "cannot connect", "relay", "sql", "--dry-run", "--dsn", strings.Replace(d.URL, "hunter2", "hunter22", 1)))
		})
	})
}

func TestRelaySQLBehindPgBouncer(t *testing.T) {
	s, d := newShell(t), testsql.Start(t, true).NewDatabase(t)
	s.env["DUEQ_DSN"] = d.Pooled()
	for round := 1; round <= 2; round++ {
		d.Exec(`INSERT INTO scheduled_tasks (task_name, payload, run_at) VALUES ('mail', '{}', now())`)
		relay := s.start("relay", "sql")
		testredis.Eventually(t, "the row is marked", func() bool { return d.Count("executed") == round })
		relay.stop()
		if relay.wait() != exitDone || strings.Contains(relay.stderr.String(), "error") {
			t.Errorf("the relay failed: %s", &relay.stderr)
		}
	}
	host, port, _ := strings.Cut(d.Addr(), ":")
	s.ok("", "relay", "sql", "--dry-run", "--dsn", fmt.Sprintf("host=%s port=%s dbname=%s user=dueq password=%s", host, port, d.Name, testsql.Password))
	s.ok("", "relay", "sql", "--dry-run", "--dsn", d.URL+"?serverVersion=16&charset=utf8")
}

func TestMySQLWithTLS(t *testing.T) {
	s, certs := newShell(t), testredis.Certs(t)
	d := testsql.Start(t, false).NewDatabase(t)
	s.expect(exitFailed, "TLS", "relay", "sql", "--dry-run", "--dsn", d.URL+"?ssl-mode=REQUIRED")
	d.Restart("--ssl-cert="+d.Copy(certs.Cert), "--ssl-key="+d.Copy(certs.Key))
	d.Exec("SET GLOBAL require_secure_transport = ON")
	for query, code := range map[string]int{
		"": exitDone, "?ssl-mode=REQUIRED&serverVersion=8.0": exitDone, "?sslMode=VERIFY_IDENTITY&ssl-ca=" + certs.CA: exitDone,
		"?ssl-mode=VERIFY_CA": exitFailed, "?ssl-mode=DISABLED": exitFailed,
	} {
		s.expect(code, "", "relay", "sql", "--dry-run", "--dsn", d.URL+query)
	}
}

func TestAnOldMySQLIsRefusedAtTheStart(t *testing.T) {
	s, d := newShell(t), testsql.Start(t, false).NewDatabase(t)
	for _, version := range []string{"5.7.44-log", "10.5.2-MariaDB"} {
		d.Restart("--version=" + version)
		s.expect(exitUsage, "no SKIP LOCKED", "relay", "sql", "--dry-run", "--dsn", d.URL)
	}
}

func TestBadDSNAndItsPassword(t *testing.T) {
	s := newShell(t)
	addr := fmt.Sprint("127.0.0.1:", testredis.FreePort(t))
	s.expect(exitUsage, "missing --dsn", "relay", "sql")
	s.expect(exitUsage, "Europe/Berlin", "relay", "sql", "--zone", "Mars")
	for _, dsn := range []string{
		"mysql://me:hunter2%zz@ADDR/db", "mysql://ADDR/hunter2@ADDR/db", "postgres://ADDR?hunter2@ADDR/db", "postgres://ADDR#hunter2@ADDR/db",
		"postgres://me:hunter2@ADDR/db?sslmode=maybe", "mysql://ADDR/db?password=hunter2", "oracle://me:hunter2@ADDR/db",
		"me:hunter2@ADDR/db", "me:hunter2(ADDR)/db", "me:hunter2@tcp(ADDR)", "host=ADDR password=hunter2 sslmode=maybe", "mysql://me:hunter2@ADDR/db?ssl-mode=maybe",
	} {
		noPassword(t, s.expect(exitUsage, "bad --dsn", "relay", "sql", "--dry-run", "--dsn", strings.ReplaceAll(dsn, "ADDR", addr)))
	}
	for _, dsn := range []string{"mysql://me:hunter2@" + addr + "/db", "postgres://me:hunter2@" + addr + "/db", "me:hunter2@tcp(" + addr + ")/db",
		"host=" + strings.Replace(addr, ":", " port=", 1) + " password=hunter2"} {
		relay := s.start("relay", "sql", "--dsn", dsn, "--log-level", "debug")
		relay.stderr.await(t, "cannot connect to the database")
		relay.stop()
		relay.wait()
		noPassword(t, relay, s.expect(exitUsage, "unexpected argument", "relay", "sql", dsn), s.expect(exitUsage, "unknown", "relay", "sql", "-dsn="+dsn))
	}
}

func noPassword(t *testing.T, processes ...*process) {
	t.Helper()
	for _, p := range processes {
		if text := p.stdout.String() + p.stderr.String(); strings.Contains(text, "hunter2") {
			t.Errorf("the password is in %s", text)
		}
	}
}
