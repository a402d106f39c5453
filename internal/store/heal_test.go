package store_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/pool"
)

// A mishap is one queue, in which a call fails at one of its writes. watch_test.go makes it fail.
type mishap struct {
	*testing.T
	ctx      context.Context //nolint:containedctx // for the brevity of the scenes
	client   *jobs.Client
	q        *store.Queue
	watchKey string
	failAt   int
	softly   bool
	pool     *store.Member
	// accepted has the keys that must run or be dead with a reason. One whose name begins with "later" must stay scheduled.
	accepted map[string]bool
}

func (m *mishap) must(err error) {
	m.Helper()
	testkit.Must(m, err)
}

// arm makes a write of the next calls fail.
func (m *mishap) arm() {
	testredis.Do(m, m.watchKey, "HSET", m.watchKey, "fail at", m.failAt)
	if m.softly {
		testredis.Do(m, m.watchKey, "HSET", m.watchKey, "softly", 1)
	}
}

// disarm returns the command that has failed, or "" if the calls had fewer writes.
func (m *mishap) disarm() string {
	testredis.Do(m, m.watchKey, "HDEL", m.watchKey, "fail at")
	command, _ := redis.String(testredis.Do(m, m.watchKey, "HGET", m.watchKey, "failed"), nil)
	return command
}

func plainJobs(in time.Duration, keys ...string) (all []store.Job) {
	for _, key := range keys {
		all = append(all, store.Job{ID: record.ID{Kind: "k", Key: key}, When: store.When{In: in}})
	}
	return all
}

// everySort returns jobs with every setting that has keys of its own, and two that are for later.
func (m *mishap) everySort(in time.Duration) []store.Job {
	all := slices.Concat(plainJobs(in, "plain", "urgent", "large", "first", "second", "member", "summary", "steps"), plainJobs(time.Hour, "later", "later in a group"))
	all[1].Urgent, all[2].Payload = true, bytes.Repeat([]byte{'x'}, record.MaxInlinePayload+1)
	all[3].Group, all[3].Ordered, all[4].Group, all[4].Ordered, all[9].Group = "g", true, "g", true, "g"
	all[5].Tags, all[5].UniqueFor, all[6].After = []string{m.q.Name}, time.Hour, m.q.Name
	all[7].Steps = []record.Step{{Type: record.StepValue, Name: "charge"}}
	return all
}

// schedule stores jobs. A caller whose call fails repeats it, and believes that answer.
func (m *mishap) schedule(all []store.Job) {
	if _, err := m.q.Schedule(m.ctx, all); err != nil {
		if !store.InDoubt(err) {
			m.Errorf("a script that failed half way passes for one that stored nothing: %v", err)
		}
		_, err = m.q.Schedule(m.ctx, all)
		m.must(err)
	}
	for _, j := range all {
		m.accepted[j.Key] = true
	}
}

func (m *mishap) claim(acks ...*store.Ack) ([]store.Delivery, error) {
	result, err := m.pool.Exchange(m.ctx, store.ExchangeRequest{Want: 20, Acks: acks})
	return result.Claimed, err
}

func (m *mishap) running(all []store.Job) []store.Delivery {
	m.schedule(all)
	claimed, err := m.claim()
	m.must(err)
	return claimed
}

func (m *mishap) acknowledge(claimed []store.Delivery, with store.Ack) {
	var acks []*store.Ack
	for i := range claimed {
		acks = append(acks, new(with))
		acks[i].Of = &claimed[i]
		if with.Outcome == record.Done {
			delete(m.accepted, claimed[i].Key) // it has run
		}
	}
	if _, err := m.claim(acks...); err != nil {
		_, err = m.claim(acks...)
		m.must(err)
	}
}

// giveBack does what a pool does after a failure, and when it stops: it releases all that Redis says it holds. It keeps its lease.
func (m *mishap) giveBack() {
	held, _, err := m.pool.Claimed(m.ctx)
	m.must(err)
	var acks []*store.Ack
	for ticket, holding := range held {
		acks = append(acks, &store.Ack{Of: holding.Stranded(ticket), Outcome: record.Released})
	}
	_, err = m.pool.Exchange(m.ctx, store.ExchangeRequest{Acks: acks})
	m.must(err)
}

func (m *mishap) targets(all []store.Job) (targets []store.Target) {
	for _, j := range all {
		if !strings.HasPrefix(j.Key, "later") {
			targets = append(targets, store.Target{ID: j.ID})
		}
	}
	return targets
}

// mayBeCancelled notes that jobs need not run, unless their key is scheduled again.
func (m *mishap) mayBeCancelled(targets []store.Target) {
	for _, t := range targets {
		delete(m.accepted, t.Key)
	}
}

func (m *mishap) ackScene(with store.Ack) {
	claimed := m.running(m.everySort(0))
	m.arm()
	m.acknowledge(claimed, with)
}

const soon = time.Millisecond

// Each scene's name begins with the scripts that it makes fail. The calls' errors are the point, so few are checked.
//
//nolint:errcheck // see above
var scenes = map[string]func(m *mishap){
	"schedule: one plain job": func(m *mishap) { m.arm(); m.schedule(plainJobs(soon, "1")) },
	"schedule: plain jobs":    func(m *mishap) { m.arm(); m.schedule(plainJobs(0, "1", "2")) },
	"schedule: due now":       func(m *mishap) { m.arm(); m.schedule(m.everySort(0)) },
	"schedule: due soon":      func(m *mishap) { m.arm(); m.schedule(m.everySort(soon)) },
	"schedule: in place of running jobs": func(m *mishap) {
		all := m.everySort(0)
		claimed := m.running(all)
		for i := range all {
			all[i].Replace = true
		}
		all[0].Replace, all[0].Debounce, all[1].Replace, all[1].Tags = false, &record.Debounce{}, false, []string{m.q.Name}
		m.arm()
		m.schedule(all)
		m.disarm()
		m.acknowledge(claimed, store.Ack{Outcome: record.Done})
		m.accepted["large"], m.accepted["first"], m.accepted["plain"] = true, true, true
	},
	"cancel: plain jobs": func(m *mishap) {
		m.schedule(plainJobs(soon, "1", "2"))
		m.arm()
		m.q.Cancel(m.ctx, m.targets(plainJobs(0, "1", "absent")), false)
		delete(m.accepted, "1")
	},
	"cancel: running and waiting jobs": func(m *mishap) {
		all := m.everySort(0)
		m.running(all)
		doomed := m.targets([]store.Job{all[0], all[2], all[3], all[5], all[7]})
		m.mayBeCancelled(doomed)
		m.arm()
		m.q.Cancel(m.ctx, doomed, true)
	},
	"cancel: a job of a group that is for later": func(m *mishap) {
		all := m.everySort(0)
		m.schedule(all)
		delete(m.accepted, all[9].Key)
		m.arm()
		m.q.Cancel(m.ctx, []store.Target{{ID: all[9].ID}}, false)
	},
	"reschedule": func(m *mishap) {
		all := m.everySort(soon)
		m.running(all[:3])
		m.schedule(all[3:])
		m.arm()
		m.q.Reschedule(m.ctx, m.targets(all), store.When{}, true)
	},
	"reschedule: for later still": func(m *mishap) {
		all := m.everySort(0)
		m.schedule(all)
		m.arm()
		m.q.Reschedule(m.ctx, []store.Target{{ID: all[8].ID}, {ID: all[9].ID}}, store.When{In: 2 * time.Hour}, false)
	},
	"move: plain jobs": func(m *mishap) { m.schedule(plainJobs(soon, "1", "2")); m.moveWhenDue() },
	"move":             func(m *mishap) { m.schedule(m.everySort(soon)); m.moveWhenDue() },
	"exchange: plain jobs": func(m *mishap) {
		claimed := m.running(plainJobs(0, "1", "2"))
		m.schedule(plainJobs(0, "3", "4"))
		m.arm()
		m.acknowledge(claimed, store.Ack{Outcome: record.Done})
	},
	"exchange: a claim under limits": func(m *mishap) {
		expired := plainJobs(0, "expired")
		expired[0].StartBy = time.UnixMilli(1)
		m.schedule(append(m.everySort(0), expired...))
		m.must(errors.Join(m.q.ChangeFlow(m.ctx, store.FlowChange{Concurrency: new(50)}), m.q.ChangeFlow(m.ctx, store.FlowChange{Group: new(""), Rate: &store.Rate{Starts: 1000, Per: time.Second}})))
		m.arm()
		m.claim()
	},
	"exchange: done":   func(m *mishap) { m.ackScene(store.Ack{Outcome: record.Done, KeepResult: time.Hour}) },
	"exchange: failed": func(m *mishap) { m.ackScene(store.Ack{Outcome: record.Failed, Delay: soon, Error: "no"}) },
	"exchange, reschedule: dead, and retried": func(m *mishap) {
		m.ackScene(store.Ack{Outcome: record.Dead, Cause: record.Permanent, Error: "no"})
		first := []store.Target{{ID: record.ID{Kind: "k", Key: "first"}}} // which holds its line
		if _, _, err := m.q.Reschedule(m.ctx, first, store.When{}, false); err != nil {
			_, _, err = m.q.Reschedule(m.ctx, first, store.When{}, false)
			m.must(err)
		}
	},
	"take_keys": func(m *mishap) {
		m.arm()
		m.q.TakeKeys(m.ctx, []store.TakenKey{{ID: record.ID{Kind: "k", Key: "done"}, Until: time.Now().Add(time.Hour)}})
		m.schedule(plainJobs(0, "1"))
	},
	"exchange: again":    func(m *mishap) { m.ackScene(store.Ack{Outcome: record.Again}) },
	"exchange: released": func(m *mishap) { m.ackScene(store.Ack{Outcome: record.Released}) },
	"recover": func(m *mishap) {
		all := m.everySort(0)
		m.running(all)
		m.mayBeCancelled(m.targets(all[:1]))
		m.q.Cancel(m.ctx, m.targets(all[:1]), false)
		m.arm()
		m.pool.Leave(m.ctx)
	},
	"step, signal, await, renew": func(m *mishap) {
		claimed := m.running(plainJobs(0, "1"))
		m.arm()
		m.pool.Renew(m.ctx)
		waiting, stop := context.WithTimeout(m.ctx, 20*time.Millisecond)
		defer stop()
		m.q.Await(waiting, claimed[0].ID, store.JobToken{Origin: string(claimed[0].Ticket[:record.OriginSize])})
		m.q.SaveStep(m.ctx, &claimed[0], record.Step{Type: record.StepWait, Name: "paid"}, store.When{In: time.Hour})
		m.acknowledge(claimed, store.Ack{Outcome: record.Parked, WaitsFor: "paid", Until: time.Now().Add(time.Hour)})
		if _, err := m.q.Signal(m.ctx, claimed[0].ID, "paid", nil); err != nil {
			_, err = m.q.Signal(m.ctx, claimed[0].ID, "paid", nil)
			m.must(err)
		}
	},
	"schedule, take_gathered, exchange: calls that are gathered": func(m *mishap) {
		call := plainJobs(0, "digest")
		call[0].Payload, call[0].Gather, call[0].Debounce = []byte("[1]"), true, &record.Debounce{}
		m.arm()
		m.schedule(call)
		claimed, _ := m.claim()
		for i := range claimed {
			m.q.TakeGathered(m.ctx, &claimed[i])
		}
		m.schedule(call)
		m.acknowledge(claimed, store.Ack{Outcome: record.Done})
		m.accepted["digest"] = true
	},
	"declare_renames, reserve, move_in": func(m *mishap) {
		all := slices.Delete(m.everySort(0)[2:6], 2, 3)
		for i := range all {
			all[i].Kind = "former"
		}
		claimed, present := m.running(all), record.Name{Queue: m.q.Name, Kind: "k"}
		m.arm()
		for m.store().Declare(m.ctx, []record.Name{present, {Queue: m.q.Name, Kind: "former"}}) != nil {
		}
		for i := range claimed {
			ack := &store.Ack{Of: &claimed[i], Outcome: record.Again, End: time.Now()}
			ack.Moved, _ = m.q.MoveSuccessor(m.ctx, ack, present)
			if _, err := m.pool.Exchange(m.ctx, store.ExchangeRequest{Acks: []*store.Ack{ack}}); err != nil {
				m.pool.Exchange(m.ctx, store.ExchangeRequest{Acks: []*store.Ack{ack}})
			}
		}
	},
	"tag_look, tag_due, tag_release, tag_relist": func(m *mishap) {
		all := m.everySort(0)
		claimed := m.running(all[5:7])
		m.arm()
		m.q.CheckTags(m.ctx)
		m.q.RelistTags(m.ctx)
		m.acknowledge(claimed, store.Ack{Outcome: record.Done})
		m.q.CheckTags(m.ctx)
	},
	"tag_cancel": func(m *mishap) {
		m.schedule(m.everySort(0))
		delete(m.accepted, "member")
		m.arm()
		m.store().CancelTag(m.ctx, m.q.Name, false)
	},
	"forward, forget_rows": func(m *mishap) {
		var rows []store.Row
		for _, j := range m.everySort(0) {
			j.Steps, m.accepted[j.Key] = nil, true
			rows = append(rows, store.Row{Mark: rand.Text(), Change: store.Change{Op: store.OpSchedule, Job: j}})
		}
		for _, op := range []store.Op{store.OpSignal, store.OpReschedule, store.OpCancel} {
			rows = append(rows, store.Row{Mark: rand.Text(), Change: store.Change{Op: op, Job: plainJobs(0, "plain")[0], Signal: "s"}})
		}
		delete(m.accepted, "plain")
		m.arm()
		if _, _, err := m.q.Forward(m.ctx, rows, time.Now()); err != nil {
			_, _, err = m.q.Forward(m.ctx, rows, time.Now())
			m.must(err)
		}
		m.q.ForgetRows(m.ctx, []string{rows[0].Mark})
	},
	"cron_set, cron_fire": func(m *mishap) {
		cron := store.Cron{Name: "c", Spec: "0 0 1 1 *", Kind: "k", CronSettings: record.CronSettings{Group: "g", Tags: []string{m.q.Name}}}
		m.arm()
		if _, err := m.q.SetCron(m.ctx, cron); err != nil {
			_, err = m.q.SetCron(m.ctx, cron)
			m.must(err)
		}
		ticks, tick := strings.TrimSuffix(m.watchKey, "watch")+"ticks", time.Now().Add(-time.Second).Truncate(time.Second)
		testredis.Do(m, ticks, "ZADD", ticks, tick.UnixMilli(), "c")
		m.accepted["c@"+tick.UTC().Format(time.RFC3339)] = true
		if _, err := m.q.FireCrons(m.ctx, store.Uptime{For: time.Hour}); err != nil {
			_, err = m.q.FireCrons(m.ctx, store.Uptime{For: time.Hour})
			m.must(err)
		}
	},
	"flow": func(m *mishap) {
		m.must(m.q.ChangeFlow(m.ctx, store.FlowChange{Group: new("g"), PauseUntil: new(store.Forever)}))
		m.running(m.everySort(0))
		m.must(m.q.ChangeFlow(m.ctx, store.FlowChange{PauseUntil: new(store.Forever)}))
		m.arm()
		for _, resume := range []func() error{func() error { return m.q.ChangeFlow(m.ctx, store.FlowChange{Resume: true}) }, func() error { return m.q.ChangeFlow(m.ctx, store.FlowChange{Group: new("g"), Resume: true}) }} {
			if resume() != nil {
				m.must(resume())
			}
		}
	},
	"cron_pause": func(m *mishap) {
		_, err := m.q.SetCron(m.ctx, store.Cron{Name: "c", Spec: "@every 1000h", Kind: "k"})
		m.must(err)
		m.arm()
		if _, err := m.q.PauseCron(m.ctx, "c", true); err != nil {
			_, err = m.q.PauseCron(m.ctx, "c", true)
			m.must(err)
		}
		if c, _, err := m.q.Cron(m.ctx, "c"); err != nil || !c.Paused {
			m.Errorf("after the pause: %+v, %v", c, err)
		}
	},
	"sweep, sample, purge_results": func(m *mishap) {
		all := m.everySort(0)
		m.acknowledge(m.running(all[:1]), store.Ack{Outcome: record.Done, KeepResult: time.Hour})
		m.acknowledge(m.running(all[5:6]), store.Ack{Outcome: record.Dead, Cause: record.Permanent, Error: "no"})
		delete(m.accepted, "member")
		m.schedule(all[6:])
		m.arm()
		// A sweep after a failed one would take the request for an audit, which is for the mover.
		if _, err := m.q.Sweep(m.ctx, &store.Retention{History: 100, HistoryFor: time.Hour}); err == nil {
			m.q.Sweep(m.ctx, &store.Retention{History: 1})
		}
		(&store.Sampler{Queue: m.q, FromZero: true}).Sample(m.ctx)
		m.q.PurgeResults(m.ctx)
	},
	"audit": func(m *mishap) {
		m.schedule(m.everySort(0))
		prefix := strings.TrimSuffix(m.watchKey, "watch")
		testredis.Do(m, m.watchKey, "DEL", prefix+"ready", prefix+"scheduled", prefix+"group:turns", prefix+"tag:jobs")
		m.arm()
		m.q.Repair(m.ctx, store.FullSpeed)
	},
	"remove": func(m *mishap) {
		m.acknowledge(m.running(m.everySort(0)[5:6]), store.Ack{Outcome: record.Done})
		m.must(m.pool.Leave(m.ctx))
		m.arm()
		m.q.Remove(m.ctx)
		m.disarm()
		m.schedule(plainJobs(0, "1"))
	},
}

func (m *mishap) moveWhenDue() {
	testredis.Eventually(m, "the jobs are due", func() bool {
		stats, err := m.q.Stats(m.ctx)
		return err == nil && stats.NextDue.Add(5*soon).Before(stats.Now)
	})
	m.arm()
	_, _, _ = m.q.Move(m.ctx)
}

// These scripts write nothing that lasts, or in one command, or to no queue. A fast path is a part of its script.
var scriptsWithoutScenes = []string{"activity", "applied", "ask_for_audit", "cron_get", "get", "group_sizes", "groups", "list", "name_call", "pools", "reconcile", "register", "report_relay", "stats", "steps", "touch", "types"}

func TestEveryScriptThatWritesHasAScene(t *testing.T) {
	t.Parallel()
	covered := slices.Clone(scriptsWithoutScenes)
	for name := range scenes {
		scripts, _, _ := strings.Cut(name, ":")
		covered = append(covered, strings.Split(scripts, ", ")...)
	}
	files, err := fs.Glob(store.Scripts, "*.lua")
	for _, file := range files {
		if !slices.Contains(covered, strings.TrimSuffix(file, ".lua")) {
			t.Errorf("no scene makes %s fail", file)
		}
	}
	if len(files) == 0 {
		t.Errorf("found no scripts: %v", err)
	}
}

func TestAfterAScriptFailsAtAnyWriteEveryAcceptedJobRuns(t *testing.T) {
	t.Parallel()
	testredis.NeedReal(t)
	for name, scene := range scenes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log, _ := logtest.NewNullLogger()
			namespace := testredis.Namespace(t)
			c, err := jobs.Open(t.Context(), testredis.URL(t), jobs.Config{Namespace: namespace, Logger: log, Timeout: time.Minute})
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			all := failEachWrite(t, c, namespace, scene, false)
			if strings.Contains(name, "plain") { // a fast path catches a refusal, and undoes what it has written
				all = append(all, failEachWrite(t, c, namespace, scene, true)...)
			}
			t.Logf("%d failures", len(all))
			awaitHealing(t, c, all)
		})
	}
}

// failEachWrite plays a scene in one queue after another, until it has no more writes to fail.
func failEachWrite(t *testing.T, c *jobs.Client, namespace string, scene func(*mishap), softly bool) (all []*mishap) {
	for {
		name := fmt.Sprint("watched ", softly, len(all))
		m := &mishap{T: t, ctx: t.Context(), client: c, failAt: len(all), softly: softly, accepted: map[string]bool{}}
		m.q, m.watchKey = m.store().Queue(name), namespace+":{"+name+"}:watch"
		m.pool = m.q.Join("by hand", time.Hour, store.Profile{Concurrency: 20})
		scene(m)
		failed := m.disarm()
		m.giveBack()
		if all = append(all, m); failed == "" {
			if len(all) == 1 {
				t.Fatal("the scene has no write")
			}
			return all
		}
	}
}

func (m *mishap) store() *store.Store { return hidden.Open(m.client).Store }

// awaitHealing runs a mover and a worker, as they are in production, for up to a minute.
func awaitHealing(t *testing.T, c *jobs.Client, all []*mishap) {
	var (
		r       jobs.Registry
		ran     sync.Map
		running sync.WaitGroup
		cfg     = pool.Config{WithMover: true, Concurrency: 2, Mover: mover.Config{Lease: time.Second}}
	)
	for _, m := range all {
		cfg.Queues = append(cfg.Queues, m.q.Name)
		r.HandleMatch("*", func(_ context.Context, j *jobs.Job[[]byte]) error {
			if strings.HasPrefix(j.Key, "later") {
				t.Errorf("%s: %q has run early", j.Queue, j.Key)
			}
			ran.Store(jobs.Ref{Queue: j.Queue, Kind: "k", Key: j.Key}, true)
			return nil
		}, jobs.Queue(m.q.Name))
	}
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := pool.Run(ctx, c, &r, cfg); err != nil {
			t.Error(err)
		}
	})
	deadline := time.Now().Add(time.Minute)
	for _, m := range all {
		for fault := m.fault(&ran); fault != ""; fault = m.fault(&ran) {
			if time.Now().After(deadline) {
				t.Errorf("%s, whose %s failed: %s", m.q.Name, m.disarm(), fault)
				break
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// fault returns what is still wrong with the queue, or "".
func (m *mishap) fault(ran *sync.Map) string {
	for key := range m.accepted {
		ref := jobs.Ref{Queue: m.q.Name, Kind: "k", Key: key}
		job, _, err := m.client.Get(m.ctx, ref)
		m.must(err)
		_, hasRun := ran.Load(ref)
		if !hasRun && (job.State != jobs.Dead || job.Error == "") && (job.State != jobs.Scheduled || !strings.HasPrefix(key, "later")) {
			return fmt.Sprintf("%q has not run, and is %q", key, job.State)
		}
	}
	stats, err := m.q.Stats(m.ctx)
	audit, auditErr := m.q.Audit(m.ctx)
	m.must(errors.Join(err, auditErr))
	if stats.Ready+stats.Processing+audit.Total() > 0 {
		return fmt.Sprintf("%d are ready and %d processing, and the audit finds %v", stats.Ready, stats.Processing, audit.Examples)
	}
	return ""
}
