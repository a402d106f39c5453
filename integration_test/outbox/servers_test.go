package outbox

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/proxy"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
	"github.com/dueq-go/dueq/jobs"
)

// insertJobs writes n rows, in which $seq stands for the row's number.
func insertJobs(d *testsql.Database, n int, job string) {
	d.Exec(fmt.Sprintf("INSERT INTO dueq_outbox (op, job) SELECT 'schedule', REPLACE('%s', '$seq', CONCAT(seq)) FROM %s", job, d.Series(n)))
}

func keepWholeSeconds(d *testsql.Database) {
	d.Exec(d.Pick("ALTER TABLE dueq_outbox MODIFY created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP",
		"ALTER TABLE dueq_outbox ALTER created_at SET DEFAULT date_trunc('second', clock_timestamp())"))
}

// awaitJobs waits until a queue has n scheduled or ready jobs, and checks that no row has replaced its own job.
func (s *site) awaitJobs(queue string, n int) {
	s.t.Helper()
	var q admin.Queue
	testredis.Eventually(s.t, fmt.Sprint(queue, " has ", n, " jobs"), func() bool {
		q, _ = admin.New(s.client).Queue(s.t.Context(), queue)
		return q.Scheduled+q.Ready >= n
	})
	if q.Scheduled+q.Ready != n || q.Totals[jobs.EventReplaced] > 0 {
		s.t.Errorf("want %d jobs, each stored once, and got %+v", n, q)
	}
}

func TestBothRelaysFollowASwitchover(t *testing.T) {
	t.Parallel()
	for _, postgres := range []bool{false, true} {
		for _, detach := range []bool{false, true} {
			t.Run(fmt.Sprintf("postgres %t, detached %t", postgres, detach), func(t *testing.T) {
				t.Parallel()
				pair := testsql.StartPair(t, postgres, 0)
				f := &fleet{site: newSite(t, pair.Primary)}
				if detach {
					keepWholeSeconds(f.Database)
				}
				link, err := proxy.Start(f.Addr())
				f.must(err)
				defer link.Close()
				f.launcher.StartFor(t, "relay", "sql", "--dsn", strings.Replace(f.URL, f.Addr(), link.Addr(), 1), "--queue", "tasks")
				addTask := func() { f.Exec("INSERT INTO scheduled_tasks (task_name, payload) VALUES ('k', '{}')") }
				addTask()
				testredis.Eventually(t, "the task is relayed", func() bool { return f.Count("executed") == 1 })

				// The switchover comes when the first rows are applied and not yet deleted.
				const job = `{"queue":"q","kind":"k","key":"%s $seq","in":"1h","replace":true}`
				insertJobs(f.Database, 100, fmt.Sprintf(job, "before"))
				a := &ambush{text: "DELETE", caught: make(chan *forwarder, 1), release: make(chan bool, 1)}
				f.ambush.Store(a)
				f.add()
				fw := <-a.caught
				pair.SwitchOver(detach)
				fw.link.Redirect(pair.Primary.Addr())
				link.Redirect(pair.Primary.Addr())
				a.release <- true

				f.Database = f.On(pair.Primary)
				insertJobs(f.Database, 100, fmt.Sprintf(job, "after"))
				addTask()
				f.awaitEmpty()
				f.awaitJobs("q", 200)
				f.awaitJobs("tasks", 2)
			})
		}
	}
}

func TestRowsThatAStandbyStillShowsTakeEffectOnce(t *testing.T) {
	t.Parallel()
	pair := testsql.StartPair(t, true, 300*time.Millisecond)
	s := newSite(t, pair.Primary)
	pair.CatchUp()
	s.launcher.StartFor(t, "relay", "outbox", "--dsn", pair.Balanced(s.Database)+"?sslmode=disable")
	for i := range 3 {
		insertJobs(s.Database, 2, fmt.Sprintf(`{"queue":"q","kind":"k","key":"%d $seq","replace":true}`, i))
		s.awaitEmpty()
		pair.CatchUp()
	}
	s.awaitJobs("q", 6)

	direct := s.launcher.StartFor(t, "relay", "outbox", "--dsn", s.On(pair.Replica).URL)
	testredis.Eventually(t, "a forwarder refuses the standby", func() bool { return strings.Contains(direct.Stderr.String(), "is a replica") })
}

func TestTwoDatabasesFeedOneQueue(t *testing.T) {
	t.Parallel()
	testsql.Each(t, func(t *testing.T, server *testsql.Server) {
		s := newSite(t, server)
		ddl, err := s.launcher.Run(t.Context(), "relay", "outbox", "--print-ddl", s.Pick("mysql", "postgres"))
		s.must(err)
		// All three have the same rows, with the same ids and times. The last also has the first one's name.
		all := []*testsql.Database{s.Database, server.NewDatabase(t), testsql.Start(t, s.Postgres).NewDatabaseAs(t, s.Name, "")}
		const n = 3000
		for i, d := range all {
			if i > 0 {
				d.Exec(ddl.Stdout.String())
			}
			keepWholeSeconds(d)
			insertJobs(d, n, `{"queue":"q","kind":"k"}`)
			d.Exec("UPDATE dueq_outbox SET created_at = '2020-01-01 00:00:00'")
		}
		for _, d := range all {
			s.launcher.StartFor(t, "relay", "outbox", "--dsn", d.URL)
		}
		s.awaitJobs("q", len(all)*n)
		testredis.Eventually(t, "each has a forwarder that reports", func() bool {
			relays, _ := admin.New(s.client).Relays(t.Context())
			return len(relays) == len(all)
		})

		for i := range 5 {
			before := time.Now()
			insertJobs(s.Database, 1, fmt.Sprintf(`{"queue":"delayed","kind":"k","key":"%d","in":"10s"}`, i))
			s.awaitJobs("delayed", i+1)
			job, _, err := s.client.Get(t.Context(), jobs.Ref{Queue: "delayed", Kind: "k", Key: fmt.Sprint(i)})
			if err != nil || job.Due.Before(before.Add(10*time.Second)) {
				t.Errorf("the job is due after %s, %v", job.Due.Sub(before), err)
			}
		}
	})
}

func TestOnlyTheRowsThatWereReadAreDeleted(t *testing.T) {
	t.Parallel()
	testsql.Each(t, func(t *testing.T, server *testsql.Server) {
		f := &fleet{site: newSite(t, server)}
		keepWholeSeconds(f.Database)
		insertJobs(f.Database, 100, `{"queue":"q","kind":"k","key":"old $seq"}`)
		a := &ambush{text: "DELETE", caught: make(chan *forwarder, 1), release: make(chan bool, 1)}
		f.ambush.Store(a)
		f.add()
		<-a.caught
		f.Exec("TRUNCATE dueq_outbox" + f.Pick("", " RESTART IDENTITY"))
		insertJobs(f.Database, 100, `{"queue":"q","kind":"k","key":"new $seq"}`)
		a.release <- true
		f.awaitJobs("q", 200)
	})
}

func TestCancelsPassTheRowsThatAFullRedisRefuses(t *testing.T) {
	t.Parallel()
	testsql.Each(t, func(t *testing.T, server *testsql.Server) {
		s := newSite(t, server)
		for _, key := range []string{"paid", "postponed", "scheduled again"} {
			_, err := closeOrder.ScheduleIn(t.Context(), s.client, time.Hour, 0, jobs.Key(key))
			s.must(err)
		}
		s.redis.Do(t, "CONFIG", "SET", "maxmemory", 1)
		const waiting = 2000
		insertJobs(s.Database, waiting, `{"queue":"orders","kind":"order.close","key":"$seq","in":"1h"}`)
		row := func(op, key, more string) {
			s.Exec(fmt.Sprintf(`INSERT INTO dueq_outbox (op, job) VALUES ('%s', '{"queue":"orders","kind":"order.close","key":"%s"%s}')`, op, key, more))
		}
		row("schedule", "scheduled again", `,"replace":true`)
		row("cancel", "scheduled again", "")
		row("cancel", "1", "")
		row("reschedule", "postponed", `,"in":"48h"`)
		s.launcher.StartFor(t, "relay", "outbox", "--dsn", s.URL)
		row("cancel", "paid", "")
		testredis.Eventually(t, "the cancels and the reschedule are applied", func() bool {
			q, err := admin.New(s.client).Queue(t.Context(), "orders")
			return err == nil && q.Scheduled == 1 && q.DueInDay == 0
		})
		testredis.Eventually(t, "the forwarder says that it fails", func() bool {
			relays, err := admin.New(s.client).Relays(t.Context())
			return err == nil && len(relays) == 1 && relays[0].Error != ""
		})

		s.redis.Do(t, "CONFIG", "SET", "maxmemory", 0)
		s.awaitEmpty()
		s.awaitJobs("orders", waiting) // without the first, and with the postponed one
	})
}
