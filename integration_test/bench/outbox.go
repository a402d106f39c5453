package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/outbox"
)

// measureOutbox has the stock binary forward single rows as they commit, and backlogs. The databases do not wait for their disks.
func (b *bench) measureOutbox() {
	launcher := b.buildCommand()
	single := [][]string{{"Database", "From commit to handler, median, ms", "99th percentile, ms"}}
	backlogs := [][]string{{"Database", "Backlog, rows", "Rows/s", "Forwarder's peak memory, MB", "Longest script, ms"}}
	for _, name := range []string{"PostgreSQL", "MariaDB"} {
		owner := &testsql.Owner{OnFailure: check}
		func() {
			defer owner.End()
			server := testsql.Start(owner, name == "PostgreSQL")
			progress("outbox: %s, single rows", name)
			waits := b.forwardSingles(launcher, newOutbox(server.NewDatabase(owner)))
			single = append(single, []string{name, figure(median(waits)), figure(quantile(waits, 0.99))})
			for _, backlog := range []struct{ rows, queues int }{{b.jobs, 1}, {10 * b.jobs, 1}, {b.jobs, 2}} {
				progress("outbox: %s, %d rows", name, backlog.rows)
				r := b.forwardBacklog(launcher, newOutbox(server.NewDatabase(owner)), backlog.rows, backlog.queues)
				size := figure(float64(backlog.rows))
				if backlog.queues > 1 {
					size += ", for two queues by turns"
				}
				backlogs = append(backlogs, []string{name, size, figure(r.rate()), figure(r.peakMB), figure(b.redis.slowest())})
			}
		}()
	}
	printTable(single)
	printTable(backlogs)
}

func outboxConfig(db *testsql.Database) outbox.Config {
	return outbox.Config{Dialect: outbox.Dialect(db.Pick("mysql", "postgres"))}
}

func newOutbox(db *testsql.Database) *testsql.Database {
	ddl, err := outboxConfig(db).DDL()
	check(err)
	db.Exec(ddl)
	return db
}

// forwardSingles returns the ms from before each commit until a handler has the job. About 200 come a second.
func (b *bench) forwardSingles(launcher harness.Launcher, db *testsql.Database) []float64 {
	s := b.newScene(1)
	defer s.end()
	p, err := launcher.Start("relay", "outbox", "--dsn", db.URL)
	check(err)
	defer p.Kill()
	check(p.Await(b.ctx, "leading"))
	box, err := outbox.New(s.client, outboxConfig(db))
	check(err)

	waits := make([]float64, 2000)
	arrived := make(chan float64, len(waits))
	var r jobs.Registry
	s.kinds[0].Handle(&r, func(_ context.Context, j *jobs.Job[workload.Order]) error {
		arrived <- time.Since(time.UnixMilli(j.Args.Due)).Seconds() * 1000
		return nil
	})
	s.startPool(&r, 50)
	for range waits {
		time.Sleep(rand.N(8 * time.Millisecond))
		_, err := s.kinds[0].Schedule(s.ctx, box.In(db.DB), workload.Order{Due: time.Now().UnixMilli()})
		check(err)
	}
	s.until(func() bool { return len(arrived) == len(waits) })
	for i := range waits {
		waits[i] = <-arrived
	}
	return waits
}

// forwardBacklog times a forwarder from the start of its process until every row is a job.
func (b *bench) forwardBacklog(launcher harness.Launcher, db *testsql.Database, rows, queues int) result {
	s := b.newScene(queues)
	defer s.end()
	db.Exec(fmt.Sprintf(`INSERT INTO dueq_outbox (op, job) SELECT 'schedule',
		concat('{"queue":"orders', mod(seq, %d), '","kind":"order.close","key":"SN', seq, '","in":"1h","payload":{"note":"', repeat('x', 89), '"}}') FROM %s`,
		queues, db.Series(rows)))
	start := time.Now()
	p, err := launcher.Start("relay", "outbox", "--dsn", db.URL)
	check(err)
	defer p.Kill()
	for stored := 0; stored < rows; time.Sleep(20 * time.Millisecond) {
		if !p.Running() {
			check(errors.New("the forwarder ended: " + p.Stderr.Tail(5)))
		}
		stored = 0
		for i := range queues {
			stored += s.queue(i).Scheduled
		}
	}
	r := result{jobs: rows}
	r.Seconds, r.peakMB = time.Since(start).Seconds(), peakMemory(p.PID())
	return r
}
