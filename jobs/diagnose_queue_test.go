package jobs_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// tamper runs a command on one of the default queue's keys.
func (f *fixture) tamper(command, name string, args ...any) any {
	key := f.namespace + ":{default}:" + name
	return testredis.Do(f, key, command, append([]any{key}, args...)...)
}

func (f *fixture) repairs(want int) {
	f.Helper()
	if got := must(f.c.Repair(f.ctx)); got != want {
		f.Errorf("made %d repairs, want %d", got, want)
	}
	f.finds("data", jobs.SeverityOK, "")
}

func (f *fixture) comesTo(check string, status jobs.Severity) {
	f.Helper()
	testredis.Eventually(f, check+" is "+string(status), func() bool {
		return slices.ContainsFunc(must(f.c.Diagnose(f.ctx)), func(d jobs.Diagnosis) bool { return d.Check == check && d.Status == status })
	})
}

func TestDiagnoseTroubles(t *testing.T) {
	f := setup(t)
	f.finds("leader", jobs.SeverityOK, "no job waits")
	must(note.ScheduleIn(f.ctx, f.c, time.Hour, "later"))
	f.finds("leader", jobs.SeverityProblem, "will not run")
	f.finds("workers", jobs.SeverityWarning, "1 scheduled job")
	f.fill(jobs.Ready, 3)
	f.finds("workers", jobs.SeverityProblem, "3 ready jobs")
	f.finds("late", jobs.SeverityProblem, "the next of 3")

	must(0, f.c.Pause(f.ctx, ""))
	f.finds("paused", jobs.SeverityWarning, "until it is resumed")
	f.finds("late", jobs.SeverityOK, "")
	must(0, f.c.Resume(f.ctx, ""))

	var other, right jobs.Registry
	other.HandleMatch("mail.*", func(context.Context, *jobs.Job[[]byte]) error { return nil })
	f.work(&other, pool.Config{WithMover: true})
	f.comesTo("kinds", jobs.SeverityProblem)
	f.comesTo("leader", jobs.SeverityOK)
	note.Handle(&right, func(context.Context, *jobs.Job[string]) error { return nil })
	stop := f.work(&right, pool.Config{})
	testredis.Eventually(t, "the jobs have run", func() bool { return f.queue().Totals[jobs.EventDone] == 3 })
	for _, check := range []string{"workers", "late", "paused", "kinds"} {
		f.finds(check, jobs.SeverityOK, "")
	}

	stop()
	f.finds("kinds", jobs.SeverityWarning, "jobs to come")
	must(jobs.Define[string]("mail.send").ScheduleIn(f.ctx, f.c, time.Hour, ""))
	must(f.c.CancelAll(f.ctx, jobs.Filter{Kind: "note"}))
	f.finds("kinds", jobs.SeverityOK, "") // though the queue has seen the kind
}

func TestDiagnoseStuckAndDeadJobs(t *testing.T) {
	f := setup(t)
	// What a worker leaves behind that dies with one job.
	f.fill(jobs.Ready, 1)
	f.tamper("RPOPLPUSH", "ready", f.namespace+":{default}:processing:gone:0")
	f.tamper("HSET", "running", "note\t"+keyOf(0), "gone 1")
	f.tamper("HSET", "pools", "gone", "1 10000 {}")
	f.tamper("ZADD", "leases", 1, "gone")
	f.finds("stuck", jobs.SeverityProblem, "gone holds 1 job")
	f.finds("data", jobs.SeverityOK, "")
	must(admin.New(f.c).Recover(f.ctx, false))
	f.finds("stuck", jobs.SeverityOK, "")
	f.drain(1)

	f.fill(jobs.Dead, 2)
	f.finds("dead", jobs.SeverityWarning, "2 dead jobs")
	must(f.c.RetryAll(f.ctx, jobs.Filter{}))
	f.finds("dead", jobs.SeverityOK, "")
}

func TestRepairReachesStrandedJobs(t *testing.T) {
	for key, state := range map[string]jobs.State{"scheduled": jobs.Scheduled, "ready": jobs.Ready, "dead": jobs.Dead} {
		t.Run(key, func(t *testing.T) {
			f := setup(t)
			f.fill(state, 5)
			due := f.get(keyOf(0)).Due
			f.tamper("DEL", key)
			f.finds("data", jobs.SeverityProblem, "5 jobs that no ticket reaches")
			f.repairs(5)
			if state == jobs.Ready {
				f.drain(5)
			} else if f.count(state) != 5 || !f.get(keyOf(0)).Due.Equal(due) {
				t.Errorf("%+v", f.queue())
			}
		})
	}
}

func TestRepairJobsOfAForgottenWorker(t *testing.T) {
	f := setup(t)
	f.fill(jobs.Ready, 1)
	f.tamper("DEL", "ready")
	f.tamper("HSET", "running", "note\t"+keyOf(0), "gone 1", "note\tlost", "gone 1")
	f.finds("data", jobs.SeverityProblem, "1 job that no ticket reaches")
	f.repairs(2)
	f.drain(1)
}

func TestRepairAmongMoreJobsThanASample(t *testing.T) {
	testredis.NeedReal(t)
	f := setup(t)
	f.fill(jobs.Ready, 3000)
	if !f.finds("data", jobs.SeverityOK, "").Sampled {
		t.Error("it does not say that it sampled")
	}
	f.repairs(0)
	f.tamper("RPOP", "ready", 2)
	f.finds("data", jobs.SeverityProblem, "2 jobs that no ticket reaches")
	must(f.c.Repair(f.ctx))
	f.finds("data", jobs.SeverityOK, "")
	f.drain(3000)
}

func TestRepairStrays(t *testing.T) {
	f := setup(t)
	f.fill(jobs.Scheduled, 3)
	must(note.ScheduleIn(f.ctx, f.c, time.Hour, strings.Repeat("x", 3000), jobs.Key("large")))
	f.finds("data", jobs.SeverityOK, "")
	f.tamper("HDEL", "jobs", "note\tlarge")
	f.tamper("HSET", "jobs", "note\t"+keyOf(0), "junk")
	f.finds("data", jobs.SeverityProblem, `1 ticket whose job is lost, such as "note" "large"`)
	f.finds("data", jobs.SeverityProblem, "1 record that cannot be read")
	f.finds("data", jobs.SeverityWarning, "1 payload without a job")
	f.repairs(4)
	if q := f.queue(); q.Scheduled != 2 || q.Dead != 1 || q.Ready != 0 {
		t.Errorf("%+v", q)
	}
}

func TestRepairMorePayloadsThanASample(t *testing.T) {
	testredis.NeedReal(t)
	f := setup(t)
	f.fill(jobs.Scheduled, 1)
	var strays redis.Args
	for i := range 1000 {
		strays = strays.Add("gone\t"+keyOf(i), strings.Repeat("x", 100))
	}
	f.tamper("HSET", "payloads", strays...)
	f.repairs(1000)
}

func TestDiagnoseKeys(t *testing.T) {
	f := setup(t)
	f.fill(jobs.Scheduled, 2)
	must(note.SetCron(f.ctx, f.c, jobs.Cron{Name: "nightly", Spec: "@daily"}, ""))
	f.tamper("HSET", "crons", "nightly", "junk")
	f.finds("crons", jobs.SeverityProblem, "nightly")
	must(f.c.RemoveCron(f.ctx, "", "nightly"))
	f.finds("crons", jobs.SeverityOK, "")

	f.tamper("SET", "scheduled", "junk")
	f.finds("types", jobs.SeverityProblem, "scheduled is a string, not a zset")
	f.finds("late", jobs.SeverityUnknown, "1 queue could not be read")
	f.tamper("UNLINK", "scheduled")
	f.repairs(2)

	list := f.namespace + ":queues"
	testredis.Do(t, list, "SET", list, "junk")
	f.finds("types", jobs.SeverityProblem, "queues is a string, not a set")
	testredis.Do(t, list, "UNLINK", list)
	f.finds("listing", jobs.SeverityProblem, "lacks default")
	f.repairs(1)
	f.finds("listing", jobs.SeverityOK, "")
}

func TestDiagnoseIsCalmUnderLoad(t *testing.T) {
	f := setup(t)
	var r jobs.Registry
	note.Handle(&r, func(_ context.Context, j *jobs.Job[string]) error {
		if j.Attempt == 1 && len(j.Args) > 0 {
			return jobs.RetryAfter(time.Millisecond, errors.New("once more"))
		}
		return nil
	})
	f.work(&r, pool.Config{WithMover: true, Concurrency: 30, Lease: time.Minute})
	f.comesTo("leader", jobs.SeverityOK)
	testredis.Eventually(t, "the worker is there", func() bool { return f.queue().Workers == 1 })

	ctx, stop := context.WithCancel(f.ctx)
	var producer sync.WaitGroup
	defer producer.Wait()
	defer stop()
	producer.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			args := strings.Repeat("x", i%3*2000)
			must(note.ScheduleIn(f.ctx, f.c, time.Duration(i%5)*time.Millisecond, args, jobs.Key(keyOf(i%50)), jobs.Replace()))
			must(note.Cancel(f.ctx, f.c, keyOf(i*7%200)))
		}
	})
	for round := 0; round < 30 || f.queue().Totals[jobs.EventDone] < 100; round++ {
		for _, d := range must(f.c.Diagnose(f.ctx)) {
			if d.Server == "" && d.Status != jobs.SeverityOK && d.Check != "failing" { // many attempts do fail here
				t.Fatalf("%+v", d)
			}
		}
		if n := must(f.c.Repair(f.ctx)); n > 0 {
			t.Fatalf("made %d repairs", n)
		}
	}
}
