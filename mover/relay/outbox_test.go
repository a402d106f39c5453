package relay_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/jobstest"
	"github.com/dueq-go/dueq/jobs/outbox"
	"github.com/dueq-go/dueq/mover/relay"
)

func TestOutbox(t *testing.T) {
	t.Parallel()
	testsql.Each(t, func(t *testing.T, server *testsql.Server) {
		for name, test := range map[string]func(*outboxSite){
			"only what commits counts":         (*outboxSite).transactions,
			"rows as other languages write":    (*outboxSite).plainRows,
			"rows that cannot be read":         (*outboxSite).badRows,
			"a backlog of large rows":          (*outboxSite).backlog,
			"rows that cannot be deleted":      (*outboxSite).undeletable,
			"the codec is applied once":        (*outboxSite).codec,
			"beside jobstest":                  (*outboxSite).besideJobstest,
			"while Redis or the table is away": (*outboxSite).outages,
			"a queue that fails":               (*outboxSite).failingQueue,
			"a direct cancel":                  (*outboxSite).directCancel,
			"a queue that does not exist":      (*outboxSite).misnamedQueue,
			"rows that name no queue":          (*outboxSite).unnamedQueue,
			"a Redis that forgets":             (*outboxSite).forgetful,
			"the largest batch":                (*outboxSite).largestBatch,
			"unfit tables":                     (*outboxSite).unfit,
		} {
			t.Run(name, func(t *testing.T) { test(newOutboxSite(t, server)) })
		}
	})
}

type outboxSite struct {
	*tableSite
	cfg outbox.Config
}

var order = jobs.Define[[]byte]("k", jobs.Queue("q"))

func newOutboxSite(t *testing.T, server *testsql.Server) *outboxSite {
	s := &outboxSite{tableSite: newTableSite(t, server), cfg: outbox.Config{Dialect: outbox.Dialect(server.Pick("mysql", "postgres"))}}
	ddl, err := s.cfg.DDL()
	s.must(err)
	s.Exec(ddl)
	return s
}

func (s *outboxSite) in(tx outbox.Tx) jobs.Scheduler {
	box, err := outbox.New(s.client, s.cfg)
	s.must(err)
	return box.In(tx)
}

func (s *outboxSite) schedule(tx outbox.Tx, key string, payload []byte) {
	s.t.Helper()
	_, err := order.ScheduleIn(s.t.Context(), s.in(tx), time.Hour, payload, jobs.Key(key))
	s.must(err)
}

func (s *outboxSite) insert(op, job string) {
	s.t.Helper()
	_, err := s.DB.Exec("INSERT INTO dueq_outbox (op, job) VALUES "+s.Pick("(?, ?)", "($1, $2)"), op, job)
	s.must(err)
}

func (s *outboxSite) drain() {
	s.t.Helper()
	s.must(relay.DrainOutbox(s.t.Context(), s.client, s.DB, relay.OutboxConfig{}))
}

func (s *outboxSite) rows() string { return s.Text("SELECT count(*) FROM dueq_outbox") }

func (s *outboxSite) transactions() {
	slow, undone, quick := s.Begin(), s.Begin(), s.Begin()
	s.schedule(slow, "slow", nil)
	s.schedule(undone, "undone", nil)
	for _, key := range []string{"quick", "paid", "moved"} {
		s.schedule(quick, key, nil)
	}
	far := time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	_, err1 := order.Cancel(s.t.Context(), s.in(quick), "paid")
	_, err2 := order.RescheduleAt(s.t.Context(), s.in(quick), "moved", far)
	s.must(errors.Join(err1, err2, quick.Commit()))
	s.drain() // which would hang if it waited for the open transactions
	s.absent("slow", "undone", "paid")
	if moved := s.await("k", "moved"); !moved.Due.Equal(far) {
		s.t.Errorf("due %s, want %s", moved.Due, far)
	}

	s.must(errors.Join(undone.Rollback(), slow.Commit()))
	if s.Postgres {
		conn, err := pgx.Connect(s.t.Context(), s.URL)
		s.must(err)
		defer conn.Close(s.t.Context())
		s.must(pgx.BeginFunc(s.t.Context(), conn, func(tx pgx.Tx) error {
			s.schedule(outbox.Pgx(tx), "pgx", []byte{0, 0xff})
			return nil
		}))
		defer s.await("k", "pgx")
	}
	s.drain()
	s.await("k", "slow")
	s.absent("undone")
	marks := s.namespace + ":{q}:forwarded"
	lasting := testredis.Do(s.t, marks, "ZCOUNT", marks, time.Now().Add(time.Minute).UnixMilli(), "+inf")
	if s.rows() != "0" || lasting != int64(0) {
		s.t.Errorf("%s rows are left, and %d marks that outlast a minute", s.rows(), lasting)
	}
}

func (s *outboxSite) plainRows() {
	s.insert("schedule", "\uFEFF"+`{"queue": "q", "kind": "k", "key": 1042, "in": "2h", "payload": {"id": 9007199254740993, "note": "订单😀"}}`+"\r\n")
	s.insert(" Schedule", `{"queue":"q","kind":"k","key":"expired","start_within":"1m"}`)
	s.insert("schedule", `{"queue":"q","kind":"k","key":"moved","in":"600","max_attempts":"3","headers":[]}`)
	s.insert("reschedule", `{"queue":"q","kind":"k","key":"moved","in":"3h"}`)
	s.insert("schedule", `{"kind":"no key"}`)
	s.insert("cancel", `{"queue":"q","kind":"k","key":"absent"}`)
	s.Exec("UPDATE dueq_outbox SET created_at = created_at - INTERVAL '1' HOUR")
	s.drain()

	near := func(what string, got time.Time, want time.Duration) {
		if (time.Until(got) - want).Abs() > 5*time.Minute {
			s.t.Errorf("%s is in %s, want %s", what, time.Until(got), want)
		}
	}
	near("the due time", s.await("k", "1042").Due, time.Hour)
	near("the deadline", s.await("k", "expired").StartBy, -59*time.Minute)
	near("the new time", s.await("k", "moved").Due, 2*time.Hour)
	q, err := admin.New(s.client).Queue(s.t.Context(), "")
	if got := string(s.await("k", "1042").Payload); err != nil || q.Ready != 1 || got != `{"id": 9007199254740993, "note": "订单😀"}` {
		s.t.Errorf("got %s, and the default queue %+v, %v", got, q, err)
	}
}

func (s *outboxSite) badRows() {
	bad := []struct{ op, job, why string }{
		{"schedule", `{"queue":"q","kind":"k","key":"1",`, "not one JSON object"},
		{"schedule", ``, "not one JSON object"},
		{"schedule", `[]`, "give a JSON object"},
		{"delete", `{"queue":"q","kind":"k","key":"good"}`, "no such op"},
		{"schedule", `{"queue":"q","kind":"k","key":"good","delay":5}`, `unknown field "delay"`},
		{"schedule", `{"queue":"q","kind":"k","at":"2027-05-02 10:00"}`, "with an offset"},
		{"schedule", `{"queue":"q","kind":"k","ordered":true}`, "no group"},
		{"schedule", `{"queue":"q","kind":"k","debounce":5}`, "the key is empty"},
		{"schedule", `{"queue":"{q}","kind":"k"}`, "queue"},
		{"schedule", `{"queue":"q","kind":"k","payload":"` + strings.Repeat("x", 100_001) + `"}`, "over the limit of 100000"},
		{"cancel", `{"queue":"q","kind":"k"}`, "the key is empty"},
		{"reschedule", `{"queue":"q","kind":"k","key":"good"}`, "the new time is missing"},
	}
	for _, row := range bad {
		s.insert(row.op, row.job)
	}
	s.Exec("INSERT INTO dueq_outbox (op, job) VALUES ('schedule', repeat('x', 3000000))")
	s.schedule(s.DB, "good", nil)
	s.drain()
	s.drain()
	s.await("k", "good")

	var dead []jobs.Info
	for _, queue := range []string{"q", ""} {
		for j, err := range s.client.All(s.t.Context(), jobs.Filter{Queue: queue, State: jobs.Dead}) {
			s.must(err)
			dead = append(dead, j)
		}
	}
	for _, row := range append(bad, struct{ op, job, why string }{why: "is only in the row"}) {
		if !slices.ContainsFunc(dead, func(j jobs.Info) bool { return string(j.Payload) == row.job && strings.Contains(j.Error, row.why) }) {
			s.t.Errorf("no dead job has the bytes %.80s and the reason %q", row.job, row.why)
		}
	}
	if found, err := s.client.Find(s.t.Context(), "1"); err != nil || len(found.Jobs) != 1 || found.Jobs[0].State != jobs.Dead {
		s.t.Errorf("a search for the key of a bad row finds %+v, %v", found.Jobs, err)
	}
	if left := s.Text("SELECT concat(count(*), ' ', min(op), ' ', min(length(job))) FROM dueq_outbox"); len(dead) != len(bad)+1 || left != "1 refused 3000000" {
		s.t.Errorf("%d jobs are dead, and the table has %s", len(dead), left)
	}
}

func (s *outboxSite) backlog() {
	const n = 700
	payload := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, i%7*15_000) }
	tx := s.Begin()
	for i := range n {
		s.schedule(tx, fmt.Sprint(i), payload(i))
	}
	s.must(tx.Commit())
	s.drain()
	for i := range n {
		if j, _ := s.get("k", fmt.Sprint(i)); j.State != jobs.Scheduled || !bytes.Equal(j.Payload, payload(i)) {
			s.t.Fatalf("job %d is %q, with %d bytes", i, j.State, len(j.Payload))
		}
	}
}

func (s *outboxSite) undeletable() {
	if s.Postgres {
		s.Exec("CREATE RULE keep AS ON DELETE TO dueq_outbox DO INSTEAD NOTHING")
	} else {
		s.Exec("CREATE TRIGGER keep BEFORE DELETE ON dueq_outbox FOR EACH ROW SIGNAL SQLSTATE '45000'")
	}
	s.schedule(s.DB, "1", nil)
	for try := range 2 {
		err := relay.DrainOutbox(s.t.Context(), s.client, s.DB, relay.OutboxConfig{})
		result, cancelErr := order.Cancel(s.t.Context(), s.client, "1")
		if err == nil || cancelErr != nil || result.Found != (try == 0) {
			s.t.Errorf("try %d: got %v, and the cancel %+v, %v", try, err, result, cancelErr)
		}
	}
}

type prefixCodec struct{}

func (prefixCodec) Encode(plain []byte) ([]byte, error) {
	return append([]byte("coded "), plain...), nil
}
func (prefixCodec) Decode(stored []byte) ([]byte, error) {
	return bytes.TrimPrefix(stored, []byte("coded ")), nil
}

func (s *outboxSite) codec() {
	coded, err := jobs.Open(s.t.Context(), testredis.URL(s.t), jobs.Config{Namespace: s.namespace, Codec: prefixCodec{}})
	s.must(err)
	defer coded.Close()
	plain := s.client
	for name, forwarder := range map[string]*jobs.Client{"with": coded, "without": plain} {
		s.client = coded
		s.schedule(s.DB, "Go "+name, []byte("x"))
		s.insert("schedule", `{"queue":"q","kind":"k","key":"PHP `+name+`","payload":"x"}`)
		s.client = forwarder
		s.drain()
	}
	s.client = plain
	for key, want := range map[string]string{"Go with": "coded x", "Go without": "coded x", "PHP with": "coded x", "PHP without": "x"} {
		if got := string(s.await("k", key).Payload); got != want {
			s.t.Errorf("%s: stored %q, want %q", key, got, want)
		}
	}
}

func (s *outboxSite) besideJobstest() {
	var r jobs.Registry
	order.Handle(&r, func(context.Context, *jobs.Job[[]byte]) error { return nil })
	kit := jobstest.New(s.t, &r, jobstest.Config{Start: time.Date(2050, 1, 1, 0, 0, 0, 0, time.UTC)})
	s.client = kit.Client
	for _, key := range []string{"1", "2"} {
		s.schedule(s.DB, key, nil)
		s.drain()
		if early, due := kit.Advance(55*time.Minute), kit.Advance(5*time.Minute); len(early) != 0 || len(due) != 1 {
			s.t.Errorf("before the hour %+v ran, and then %+v", early, due)
		}
	}
}

func (s *outboxSite) outages() {
	redis := testredis.Start(s.t)
	var err error
	s.client, err = jobs.Open(s.t.Context(), redis.URL(), jobs.Config{Logger: s.log})
	s.must(err)
	defer s.client.Close()
	ctx, stop := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	redis.Kill()
	running.Go(func() {
		if err := relay.Outbox(ctx, s.client, s.DB, relay.OutboxConfig{Lease: time.Second}); err != nil {
			s.t.Error(err)
		}
	})
	s.schedule(s.DB, "1", nil)
	redis.Restart()
	s.await("k", "1")

	doctorSays := func(text string) {
		testredis.Eventually(s.t, "the doctor says "+text, func() bool {
			found, _ := s.client.Diagnose(ctx)
			return strings.Contains(fmt.Sprint(found), "the relay of outbox:"+s.Name+".dueq_outbox "+text)
		})
	}
	s.Exec("ALTER TABLE dueq_outbox RENAME TO away")
	doctorSays("fails, and is up to")
	s.Exec("ALTER TABLE away RENAME TO dueq_outbox")
	doctorSays("keeps up")
}

func (s *outboxSite) unfit() {
	s.Exec("CREATE TABLE zoneless (id int PRIMARY KEY, op text, job text, created_at " + s.Pick("DATETIME", "timestamp") + ")")
	want := map[string]string{"absent": "--print-ddl", "scheduled_tasks": "no column op, job", "zoneless": "they must be an integer, TEXT and"}
	if !s.Postgres {
		s.Exec("CREATE TABLE myisam LIKE dueq_outbox", "ALTER TABLE myisam ENGINE=MyISAM")
		s.DB.SetMaxOpenConns(1)
		s.Exec("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
		want["myisam"], want["dueq_outbox"] = "ENGINE=InnoDB", "READ-UNCOMMITTED"
	}
	for table, text := range want {
		if err := relay.Outbox(s.t.Context(), s.client, s.DB, relay.OutboxConfig{Table: table}); !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), text) {
			s.t.Errorf("%s: got %v, want %q", table, err, text)
		}
	}
}

func (s *outboxSite) largestBatch() {
	testredis.NeedReal(s.t)
	s.Exec(`INSERT INTO dueq_outbox (op, job) SELECT 'schedule', CONCAT('{"queue":"q","kind":"k","tags":[1,2,3,4,5,6,7,8],"key":', seq, '}') FROM ` + s.Series(1200))
	s.drain()
	listed := 0
	for _, err := range s.client.All(s.t.Context(), jobs.Filter{Queue: "q", State: jobs.Ready}) {
		s.must(err)
		listed++
	}
	if mended, err := s.client.Repair(s.t.Context()); listed != 1200 || mended != 0 || err != nil {
		s.t.Errorf("%d jobs are ready, and %d things needed mending, %v", listed, mended, err)
	}
}

func (s *outboxSite) failingQueue() {
	broken := s.namespace + ":{broken}:scheduled"
	testredis.Do(s.t, broken, "SET", broken, "a stranger's")
	s.Exec(`INSERT INTO dueq_outbox (op, job) SELECT 'schedule', CONCAT('{"queue":"broken","kind":"k","tags":["t"],"key":', seq, '}') FROM ` + s.Series(1500))
	s.insert("schedule", `{"queue":"q","kind":"k","key":"summary","after":"t","group":"g"}`)
	s.insert("schedule", `{"queue":"q","kind":"k","key":"behind the summary","group":"g"}`)
	s.insert("schedule", `{"queue":"q","kind":"k","key":"timeless","in":"1h"}`)
	s.Exec("UPDATE dueq_outbox SET created_at = " + s.Pick("0", "'infinity'") + " WHERE job LIKE '%timeless%'")
	s.schedule(s.DB, "healthy", nil)

	err := relay.DrainOutbox(s.t.Context(), s.client, s.DB, relay.OutboxConfig{})
	if err == nil || !strings.Contains(err.Error(), broken+" is a string") || s.rows() != "1502" {
		s.t.Errorf("%s rows are left, with the error %v", s.rows(), err)
	}
	s.await("k", "healthy")
	if due := s.await("k", "timeless").Due; time.Until(due).Round(time.Minute) != time.Hour {
		s.t.Errorf("the row without a time is due %s", due)
	}
	s.absent("summary", "behind the summary")

	testredis.Do(s.t, broken, "DEL", broken)
	s.drain()
	if q, err := admin.New(s.client).Queue(s.t.Context(), "broken"); q.Ready != 1500 || s.rows() != "0" {
		s.t.Errorf("%s rows are left, and the queue has %+v, %v", s.rows(), q, err)
	}
}

// setCreated makes the rows so far seem written at a time from now, so that the order does not rest on a race of clocks.
func (s *outboxSite) setCreated(fromNow time.Duration) {
	s.Exec(fmt.Sprintf("UPDATE dueq_outbox SET created_at = %s + INTERVAL '%f' SECOND", s.Pick("NOW(6)", "clock_timestamp()"), fromNow.Seconds()))
}

func (s *outboxSite) directCancel() {
	ctx := s.t.Context()
	cancel := func(key string) {
		_, err := order.Cancel(ctx, s.client, key)
		s.must(err)
	}
	s.schedule(s.DB, "the first of its queue", nil)
	s.setCreated(-time.Second)
	cancel("the first of its queue")
	s.drain()

	s.schedule(s.DB, "replaced", nil)
	s.drain()
	s.insert("schedule", `{"queue":"q","kind":"k","key":"replaced","replace":true}`)
	s.insert("schedule", `{"queue":"q","kind":"k","key":"tagged","tags":["t"]}`)
	s.setCreated(-time.Second)
	cancel("replaced")
	_, err := s.client.CancelTag(ctx, "t")
	s.must(err)
	s.drain()
	s.absent("the first of its queue", "replaced", "tagged")

	s.schedule(s.DB, "replaced", nil)
	s.setCreated(time.Hour)
	s.drain()
	s.await("k", "replaced")

	// Within the second of a time that has no fraction, the order cannot be told.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1200 * time.Millisecond)))
	s.schedule(s.DB, "close", nil)
	cancelled := time.Now()
	cancel("close")
	if after := time.Now(); after.Unix() == cancelled.Unix() {
		s.Exec(fmt.Sprintf("UPDATE dueq_outbox SET created_at = %s(%d)", s.Pick("FROM_UNIXTIME", "to_timestamp"), after.Unix()))
		time.Sleep(time.Until(after.Add(time.Second)))
		s.drain()
		if found, err := s.client.Find(ctx, "close"); err != nil || len(found.Jobs) != 1 || !strings.Contains(found.Jobs[0].Error, "order is unknown") {
			s.t.Errorf("found %+v, %v", found.Jobs, err)
		}
	}
}

func (s *outboxSite) misnamedQueue() {
	s.insert("cancel", `{"queue":"ordres","kind":"k","key":"1042"}`)
	s.insert("signal", `{"queue":"ordres","kind":"k","key":"1042","label":"paid"}`)
	s.drain()
	queues, err := admin.New(s.client).Queues(s.t.Context())
	found, findErr := s.client.Find(s.t.Context(), "1042")
	s.must(errors.Join(err, findErr))
	if text := fmt.Sprint(found.Jobs); len(queues) != 1 || queues[0].Dead != 2 || !strings.Contains(text, `no queue "ordres"`) || !strings.Contains(text, "label") {
		s.t.Errorf("the queues are %+v, and a search finds %s", queues, text)
	}
}

func (s *outboxSite) unnamedQueue() {
	for _, key := range []string{"paid", "moved", "signalled", "twice"} {
		s.schedule(s.DB, key, nil)
	}
	s.insert("schedule", `{"queue":"other","kind":"k","key":"twice","in":"1h"}`)
	s.insert("cancel", `{"kind":"k","key":"paid"}`)
	s.insert("reschedule", `{"kind":"k","key":"moved","in":"48h"}`)
	s.insert("signal", `{"kind":"k","key":"signalled","name":"shipped"}`)
	s.insert("cancel", `{"kind":"k","key":"twice"}`)
	s.insert("cancel", `{"kind":"k","key":"nowhere"}`)
	s.drain()

	s.absent("paid")
	if moved, signalled := s.await("k", "moved"), s.await("k", "signalled"); time.Until(moved.Due) < 47*time.Hour || len(signalled.Saved) != 1 {
		s.t.Errorf("got %+v and %+v", moved, signalled)
	}
	found, err := s.client.Find(s.t.Context(), "twice")
	if len(found.Jobs) != 3 || !strings.Contains(fmt.Sprint(found.Jobs), "name one") || s.rows() != "0" {
		s.t.Errorf("%s rows are left, and a search finds %+v, %v; want both jobs and the refused row", s.rows(), found.Jobs, err)
	}
}

func (s *outboxSite) forgetful() {
	s.schedule(s.DB, "1", nil)
	c := testkit.Open(s.t, testredis.Start(s.t, "--appendonly", "no").URL(), jobs.Config{Logger: s.log})
	if err := relay.DrainOutbox(s.t.Context(), c, s.DB, relay.OutboxConfig{}); !strings.Contains(fmt.Sprint(err), "appendonly yes") || s.rows() != "1" {
		s.t.Errorf("%s rows are left, with the error %v", s.rows(), err)
	}
}

func TestBothRelaysReadADatabaseInAnotherEncoding(t *testing.T) {
	t.Parallel()
	server := testsql.Start(t, true)
	s := newOutboxSite(t, server)
	s.Database = server.NewDatabaseAs(t, "western", "ENCODING 'WIN1252' TEMPLATE template0")
	ddl, err := s.cfg.DDL()
	s.must(err)
	const name = "Zoë Müller"
	asWritten := func(text string) string { return fmt.Sprintf("convert_from('\\x%x', 'UTF8')", text) }
	s.Exec(ddl, "ALTER TABLE scheduled_tasks ALTER payload TYPE text",
		"INSERT INTO scheduled_tasks (task_name, payload) VALUES ("+asWritten(name)+", "+asWritten(name)+"), ('k', E'\\x81')",
		"INSERT INTO dueq_outbox (op, job) VALUES ('schedule', "+asWritten(`{"queue":"q","kind":"k","key":"`+name+`","payload":"`+name+`"}`)+"), ('schedule', E'\\x81')")
	s.schedule(s.DB, "Go", []byte(name+" 张三")) // which stores its bytes as they are
	s.drain()
	s.start(relay.SQLConfig{})
	for want, got := range map[string][]byte{
		name: s.await("k", name).Payload, name + " 张三": s.await("k", "Go").Payload, name + "!": append(s.await(name, "1").Payload, '!'), "\x81": s.await("k", "2").Payload,
	} {
		if string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBothRelaysWorkUnderSafeUpdates(t *testing.T) {
	t.Parallel()
	s := newOutboxSite(t, testsql.Start(t, false))
	s.schedule(s.DB, "small", nil)
	s.Exec("INSERT INTO dueq_outbox (op, job) VALUES ('schedule', repeat('x', 3000000))", "INSERT INTO scheduled_tasks (task_name, payload) VALUES ('k', '{}')", "SET GLOBAL sql_safe_updates = 1")
	s.Database = s.On(s.Server)
	if s.drain(); s.Text("SELECT @@sql_safe_updates") != "1" || s.Text("SELECT group_concat(op) FROM dueq_outbox") != "refused" {
		t.Errorf("%s rows are left", s.rows())
	}
	s.start(relay.SQLConfig{})
	s.await("k", "1")
}

func TestAnOldSnapshotDoesNotMakeEveryPollReadTheDeletedRows(t *testing.T) {
	t.Parallel()
	s := newOutboxSite(t, testsql.Start(t, true))
	const deleted = 500_000
	s.Exec("INSERT INTO dueq_outbox (op, job) SELECT 'cancel', '' FROM "+s.Series(deleted), "ANALYZE dueq_outbox")
	snapshot := s.Begin("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
	defer snapshot.Rollback() //nolint:errcheck // it has only read
	s.Exec("DELETE FROM dueq_outbox")
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { s.must(relay.Outbox(ctx, s.client, s.DB, relay.OutboxConfig{})) })

	statistic := func(name string) int {
		n, _ := strconv.Atoi(s.Text("SELECT " + name + " FROM pg_stat_user_indexes WHERE relname = 'dueq_outbox'"))
		return n
	}
	testredis.Eventually(t, "the forwarder has polled", func() bool { return statistic("idx_scan") >= 30 })
	if whole := statistic("idx_tup_read") / deleted; whole > 10 {
		t.Errorf("%d of 30 polls read all the deleted rows", whole)
	}
	s.schedule(s.DB, "new", nil)
	s.await("k", "new")
}
