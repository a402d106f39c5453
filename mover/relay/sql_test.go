package relay_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay"
)

const (
	insertTask = "INSERT INTO scheduled_tasks (id, task_name, payload, run_at) VALUES "
	aMinuteAgo = "now() - INTERVAL '1' MINUTE"
)

func TestSQL(t *testing.T) {
	t.Parallel()
	testsql.Each(t, func(t *testing.T, server *testsql.Server) {
		for name, test := range map[string]func(*tableSite){
			"rows become jobs when due":     (*tableSite).rowsBecomeJobs,
			"the application's transaction": (*tableSite).transactions,
			"a column without a zone":       (*tableSite).zoneless,
			"a column that loses its zone":  (*tableSite).altered,
			"bad rows":                      (*tableSite).badRows,
			"a backlog of large rows":       (*tableSite).backlog,
			"a row set to run again":        (*tableSite).runAgain,
			"an odd name and large ids":     (*tableSite).oddTable,
			"unfit tables":                  (*tableSite).unfit,
			"what executed can be":          (*tableSite).executedColumn,
			"marks and jobs go together":    (*tableSite).refusals,
			"the database restarts":         (*tableSite).restart,
		} {
			t.Run(name, func(t *testing.T) { test(newTableSite(t, server)) })
		}
	})
}

// A tableSite is a database and a namespace of one test.
type tableSite struct {
	*testsql.Database
	t         *testing.T
	namespace string
	client    *jobs.Client
	log       *logrus.Logger
	logged    *logtest.Hook
}

func newTableSite(t *testing.T, server *testsql.Server) *tableSite {
	s := &tableSite{Database: server.NewDatabase(t), t: t, namespace: testredis.Namespace(t)}
	s.log, s.logged = logtest.NewNullLogger()
	s.client = testkit.Open(t, testredis.URL(t), jobs.Config{Namespace: s.namespace, Logger: s.log, MaxPayload: 100_000})
	return s
}

func (s *tableSite) must(err error) {
	s.t.Helper()
	testkit.Must(s.t, err)
}

func (s *tableSite) start(cfg relay.SQLConfig) (stop func()) {
	cfg.Queue = "q"
	ctx, cancel := context.WithCancel(s.t.Context())
	done := make(chan error)
	go func() { done <- relay.SQL(ctx, s.client, s.DB, cfg) }()
	stop = sync.OnceFunc(func() {
		cancel()
		s.must(<-done)
	})
	s.t.Cleanup(stop)
	return stop
}

func (s *tableSite) get(kind, key string) (jobs.Info, bool) {
	info, found, err := s.client.Get(s.t.Context(), jobs.Ref{Queue: "q", Kind: kind, Key: key})
	s.must(err)
	return info, found
}

func (s *tableSite) await(kind, key string) (info jobs.Info) {
	s.t.Helper()
	testredis.Eventually(s.t, "there is a job "+key, func() (found bool) {
		info, found = s.get(kind, key)
		return found
	})
	return info
}

func (s *tableSite) absent(keys ...string) {
	s.t.Helper()
	for _, key := range keys {
		if _, found := s.get("k", key); found {
			s.t.Errorf("row %s became a job", key)
		}
	}
}

func (s *tableSite) awaitExecuted(n int) {
	s.t.Helper()
	testredis.Eventually(s.t, fmt.Sprint(n, " rows are executed"), func() bool { return s.Count("executed") == n })
}

func (s *tableSite) awaitError(text string) {
	s.t.Helper()
	testredis.Eventually(s.t, "the log has "+text, func() bool {
		for _, e := range s.logged.AllEntries() {
			if e.Level == logrus.ErrorLevel && strings.Contains(fmt.Sprint(e.Data), text) {
				return true
			}
		}
		return false
	})
}

func (s *tableSite) rowsBecomeJobs() {
	const payload = `{"b": "订单 \"😀\"",  "a":1}`
	soon := time.Now().Add(2 * time.Second).Truncate(time.Second)
	at := fmt.Sprintf(s.Pick("FROM_UNIXTIME(%d)", "to_timestamp(%d)"), soon.Unix())
	_, err := s.DB.Exec(insertTask+"(1, 'k', "+s.Pick("?", "$1")+", "+at+"), (2, 'k', '{}', now() + INTERVAL '20' MINUTE)", payload)
	s.must(err)
	s.DB.SetMaxOpenConns(1)
	session := s.Pick("SELECT concat(@@time_zone, @@wait_timeout, @@tx_isolation)", "SELECT current_setting('TimeZone')")
	before := s.Text(session)
	s.start(relay.SQLConfig{})

	s.awaitExecuted(1)
	if job, _ := s.get("k", "1"); string(job.Payload) != payload || !job.Due.Equal(soon) || time.Now().Before(soon) {
		s.t.Errorf("got %+v, want it at %v", job, soon)
	}
	if s.Count("executed_at BETWEEN run_at AND now()") != 1 {
		s.t.Errorf("executed_at is %s", s.Text("SELECT executed_at FROM scheduled_tasks WHERE id = 1"))
	}
	if after := s.Text(session); after != before {
		s.t.Errorf("the session was %s, and is %s", before, after)
	}
	s.absent("2")
}

func (s *tableSite) transactions() {
	task := func(id int) string { return fmt.Sprintf("%s(%d, 'k', '{}', %s)", insertTask, id, aMinuteAgo) }
	s.Exec(task(3), task(4), task(5))
	slow, undone := s.Begin(task(1)), s.Begin(task(2))
	cancel, regret := s.Begin("DELETE FROM scheduled_tasks WHERE id = 3"), s.Begin("DELETE FROM scheduled_tasks WHERE id = 4")
	s.start(relay.SQLConfig{})
	s.awaitExecuted(1)
	s.absent("1", "2", "3", "4")

	s.must(errors.Join(undone.Rollback(), cancel.Commit(), regret.Rollback(), slow.Commit()))
	s.await("k", "1")
	s.await("k", "4")
	s.absent("2", "3")
}

func (s *tableSite) zoneless() {
	s.Exec("ALTER TABLE scheduled_tasks " + s.Pick("MODIFY run_at DATETIME(6), MODIFY executed_at DATETIME", "ALTER run_at TYPE timestamp, ALTER executed_at TYPE timestamp"))
	s.refuse(relay.SQLConfig{}, "holds no time zone")
	zone := time.FixedZone("", 5*3600+45*60)
	due := time.Now().Add(-time.Minute).Truncate(time.Millisecond).In(zone)
	const layout = "'2006-01-02 15:04:05.000'"
	later := due.Add(10 * time.Minute).Format(layout)
	s.Exec(insertTask + "(1, 'k', '{}', " + due.Format(layout) + "), (2, 'k', '{}', " + later + ")")
	s.start(relay.SQLConfig{Zone: zone})
	s.awaitExecuted(1)
	if job := s.await("k", "1"); !job.Due.Equal(due) || s.Count("executed_at BETWEEN run_at AND "+later) != 1 {
		s.t.Errorf("due at %v, want %v; executed at %s", job.Due, due, s.Text("SELECT max(executed_at) FROM scheduled_tasks"))
	}
}

func (s *tableSite) altered() {
	s.Exec(insertTask + "(1, 'k', '{}', " + aMinuteAgo + ")")
	s.start(relay.SQLConfig{})
	s.awaitExecuted(1)
	s.Exec("ALTER TABLE scheduled_tasks "+s.Pick("MODIFY run_at DATETIME", "ALTER run_at TYPE timestamp"), insertTask+"(2, 'k', '{}', '2020-01-01')")
	s.awaitError("scheduled_tasks")
	s.absent("2")
}

func (s *tableSite) badRows() {
	s.Exec(insertTask + strings.ReplaceAll(`(1, '', '{}', AGO), (2, concat('a', chr(10)), '{}', AGO), (3, 'k', NULL, AGO),
		(4, 'k', '"`+strings.Repeat("订", 40_000)+`"', AGO), (5, 'k', '{}', `+s.Pick("0", "'-infinity'")+`), (6, 'k', '{}', AGO)`, "AGO", aMinuteAgo))
	events := make(chan jobs.Event, 10)
	stop := s.start(relay.SQLConfig{OnEvent: func(e jobs.Event) {
		if e.Type == jobs.EventDead {
			events <- e
		}
	}})
	s.awaitExecuted(6)
	for i, want := range [][2]string{{"unreadable", "task_name is empty"}, {"unreadable", "control character"}, {"k", "is NULL"}, {"k", "120002 bytes"}, {"k", "no time"}} {
		if job := s.await(want[0], strconv.Itoa(i+1)); job.State != jobs.Dead || !strings.Contains(job.Error, want[1]) {
			s.t.Errorf("got %+v, want it dead of %q", job, want[1])
		}
	}
	if job := s.await("k", "6"); job.State != jobs.Ready {
		s.t.Errorf("the good row is %s", job.State)
	}
	s.Exec("UPDATE scheduled_tasks SET payload = '1', executed = false WHERE id = 3")
	s.awaitExecuted(6)
	if job := s.await("k", "3"); job.State != jobs.Ready {
		s.t.Errorf("the mended row is %s", job.State)
	}
	stop()
	if len(events) != 5 {
		s.t.Errorf("heard of %d dead jobs", len(events))
	}
}

func (s *tableSite) backlog() {
	large := `"` + strings.Repeat("x", 90_000) + `"`
	s.Exec("INSERT INTO scheduled_tasks (id, task_name, payload) SELECT seq, 'k', '"+large+"' FROM "+s.Series(60),
		"INSERT INTO scheduled_tasks (id, task_name, payload) SELECT 60 + seq, 'k', '{}' FROM "+s.Series(1100))
	s.start(relay.SQLConfig{})
	s.awaitExecuted(1160)
	q, err := admin.New(s.client).Queue(s.t.Context(), "q")
	if err != nil || q.Ready != 1160 || string(s.await("k", "60").Payload) != large {
		s.t.Errorf("got %+v, %v", q, err)
	}
}

func (s *tableSite) runAgain() {
	s.Exec(insertTask + "(1, 'k', '1', " + aMinuteAgo + ")")
	s.start(relay.SQLConfig{})
	s.awaitExecuted(1)
	for _, step := range [][2]string{{"payload = '2'", "1"}, {"run_at = now()", "2"}} {
		s.Exec("UPDATE scheduled_tasks SET executed = false, " + step[0])
		s.awaitExecuted(1)
		if job := s.await("k", "1"); string(job.Payload) != step[1] {
			s.t.Errorf("after %s the payload is %s", step[0], job.Payload)
		}
	}
}

func (s *tableSite) oddTable() {
	s.Exec(insertTask+"(9007199254740993, 'k', '1', "+aMinuteAgo+"), (9007199254740995, 'k', '2', "+aMinuteAgo+"), (9007199254740992, 'k', '3', now() + INTERVAL '1' DAY)",
		"ALTER TABLE scheduled_tasks RENAME TO "+s.Pick("`Or``der\"; --`", "\"Or`der\"\"; --\""))
	s.start(relay.SQLConfig{Table: s.Pick(s.Name, "public") + ".Or`der\"; --"})
	if job := s.await("k", "9007199254740993"); string(job.Payload) != "1" {
		s.t.Errorf("got %+v", job)
	}
	s.absent("9007199254740992")
}

func (s *tableSite) refuse(cfg relay.SQLConfig, want string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	if err := relay.SQL(ctx, s.client, s.DB, cfg); !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), want) {
		s.t.Errorf("got %v, want %q", err, want)
	}
}

func (s *tableSite) unfit() {
	s.refuse(relay.SQLConfig{Table: "absent"}, "cannot read the table")
	s.refuse(relay.SQLConfig{Table: "scheduled_tasks WHERE true"}, "cannot read the table")
	s.refuse(relay.SQLConfig{Table: "a.b.c"}, "SCHEMA.NAME")
	s.refuse(relay.SQLConfig{Queue: "{q}"}, "brace")
	s.refuse(relay.SQLConfig{Zone: time.UTC}, "leave out the zone")
	if !s.Postgres {
		s.Exec("ALTER TABLE scheduled_tasks ENGINE=MyISAM")
		s.refuse(relay.SQLConfig{}, "ENGINE=InnoDB")
	}
	s.Exec("ALTER TABLE scheduled_tasks DROP executed_at")
	s.refuse(relay.SQLConfig{}, "no column executed_at")
	s.Exec("ALTER TABLE scheduled_tasks ADD executed_at integer")
	s.refuse(relay.SQLConfig{}, "it must be TIMESTAMP")
}

func (s *tableSite) executedColumn() {
	become := func(kind, value string) {
		s.Exec("DELETE FROM scheduled_tasks", "ALTER TABLE scheduled_tasks DROP executed", "ALTER TABLE scheduled_tasks ADD executed "+kind)
		if value != "" {
			s.Exec(insertTask+"(1, 'k', '{}', "+aMinuteAgo+")", "UPDATE scheduled_tasks SET executed = "+value)
		}
	}
	for _, c := range [][3]string{
		{"BOOLEAN", "NULL", "holds NULL"}, {"CHAR(1)", "'Y'", s.Pick(`holds "Y"`, "is BPCHAR")}, {"CHAR(1)", "", "executed of the table"},
		{s.Pick("ENUM('0', '1')", "smallint"), "'0'", s.Pick("is ENUM", "is INT2")},
	} {
		become(c[0], c[1])
		s.refuse(relay.SQLConfig{}, c[2])
	}
	for _, kind := range strings.Split(s.Pick("CHAR(1),BIT(1),INT UNSIGNED", "boolean"), ",") {
		become(kind, "false")
		stop := s.start(relay.SQLConfig{})
		s.awaitExecuted(1)
		stop()
	}
}

func (s *tableSite) refusals() {
	s.Exec(insertTask+"(1, 'k', '{}', "+aMinuteAgo+")", "ALTER TABLE scheduled_tasks ADD CONSTRAINT frozen CHECK (NOT executed)")
	stop := s.start(relay.SQLConfig{})
	s.awaitError("mark rows of the table")
	stop()
	s.absent("1")

	s.Exec("ALTER TABLE scheduled_tasks DROP CONSTRAINT frozen")
	key := s.namespace + ":{q}:jobs"
	testredis.Do(s.t, key, "SET", key, "in the way")
	s.start(relay.SQLConfig{})
	s.awaitError("WRONGTYPE")
	if s.Count("executed") != 0 {
		s.t.Error("the row is marked, and has no job")
	}
	testredis.Do(s.t, key, "DEL", key)
	s.awaitExecuted(1)
	s.await("k", "1")
}

func (s *tableSite) restart() {
	s.Kill()
	s.start(relay.SQLConfig{})
	s.awaitError("cannot connect to the database")
	for _, id := range []string{"1", "2"} {
		s.Restart()
		s.DB.SetMaxIdleConns(0) // the test's own statements are not retried
		s.Exec(insertTask + "(" + id + ", 'k', '{}', " + aMinuteAgo + ")")
		s.await("k", id)
	}
}
