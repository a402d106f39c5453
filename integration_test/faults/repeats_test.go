package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/integration_test/internal/proxy"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/jobs"
)

// loseReply makes a call, and loses the reply to its first script that names text. No repeat reaches
// Redis until meanwhile has returned.
func (s site) loseReply(text string, meanwhile func(), call func(far site)) {
	s.t.Helper()
	far, link := s.proxied()
	far.client = far.open()
	dropped, goOn := link.DropReply(proxy.Has("EVAL", text), proxy.Has()), make(chan struct{})
	link.Filter(func([]byte) bool {
		if closed(dropped) {
			<-goOn
		}
		return true
	})
	var caller sync.WaitGroup
	defer caller.Wait()
	defer close(goOn)
	caller.Go(func() { call(far) })
	s.awaitDrop(dropped)
	meanwhile()
}

func TestNoChangeActsTwiceWhenItsReplyIsLost(t *testing.T) {
	t.Parallel()
	const key = "the-key"
	later := func(s site) {
		s.submit(jobs.Request{Ref: ref(key), In: time.Hour, Payload: []byte("finish"), Settings: jobs.Settings{Tags: []string{key}}})
	}
	runs := func(s site) { s.worker(); s.wantRuns(1, key) }
	// The key's job ends, and the key gets a new job that the repeat must leave alone.
	runsAndReturns := func(s site) { s.worker(); s.wantRuns(1, key); later(s) }
	schedule := func(r jobs.Request) func(site) (any, error) {
		return func(s site) (any, error) {
			r.Ref, r.Payload = ref(key), []byte("finish")
			receipts, err := s.client.Schedule(s.ctx, r)
			return receipts[0].Status, err
		}
	}
	cancel := func(opts ...jobs.CancelOption) func(site) (any, error) {
		return func(s site) (any, error) { return s.client.Cancel(s.ctx, ref(key), opts...) }
	}
	setCron := func(s site) {
		_, err := s.client.SetCron(s.ctx, jobs.Cron{Name: key, Spec: "@yearly"}, jobs.Request{Ref: ref(""), Payload: []byte("finish")})
		s.must(err)
	}
	removeCron := func(s site) (any, error) { return s.client.RemoveCron(s.ctx, "", key) }
	must := func(call func(site) (any, error)) func(site) {
		return func(s site) { _, err := call(s); s.must(err) }
	}

	for name, c := range map[string]struct {
		before, meanwhile func(site)
		call              func(site) (any, error)
		script            string // what its arguments hold, if not the key
		want              any
	}{
		"schedule":             {nil, runs, schedule(jobs.Request{}), "", jobs.Created},
		"schedule, cancelled":  {nil, must(cancel()), schedule(jobs.Request{In: time.Hour}), "", jobs.Created},
		"schedule, in a group": {nil, runs, schedule(jobs.Request{Settings: jobs.Settings{Group: "g", Ordered: true}}), "", jobs.Created},
		"replace":              {nil, runsAndReturns, schedule(jobs.Request{Replace: true}), "", jobs.Created},
		"debounce":             {nil, runs, schedule(jobs.Request{Settings: jobs.Settings{Debounce: &jobs.DebounceTimes{}}}), "", jobs.Created},
		"restore": {nil, runs, func(s site) (any, error) {
			receipts, err := s.client.Restore(s.ctx, []jobs.Info{{Ref: ref(key), State: jobs.Ready, Payload: []byte("finish")}}, jobs.RestoreConfig{})
			return receipts[0].Status, err
		}, "", jobs.Created},
		"cancel":    {later, later, cancel(), "", jobs.CancelResult{Found: true, Was: jobs.Scheduled}},
		"interrupt": {later, later, cancel(jobs.Interrupt()), "", jobs.CancelResult{Found: true, Was: jobs.Scheduled}},
		"reschedule": {later, runsAndReturns, func(s site) (any, error) {
			result, err := s.client.RescheduleIn(s.ctx, ref(key), 0)
			return result.Rescheduled, err
		}, "", true},
		"signal": {later, func(s site) { must(cancel())(s); later(s) }, func(s site) (any, error) {
			return jobs.DefineSignal[int]("paid").Send(s.ctx, s.client, ref(key), 1)
		}, "", jobs.SignalKept},
		"cancel all": {later, later, func(s site) (any, error) { return s.client.CancelAll(s.ctx, jobs.Filter{KeyPrefix: "the"}) }, "", 1},
		"retry all": {later, runsAndReturns, func(s site) (any, error) {
			return s.client.RetryAll(s.ctx, jobs.Filter{State: jobs.Scheduled, KeyPrefix: "the"})
		}, "", 1},
		"cancel a tag": {later, nil, func(s site) (any, error) { return s.client.CancelTag(s.ctx, key) }, key + "\r\n$1\r\n0\r\n", 1},
		"run a cron": {setCron, func(s site) {
			s.worker()
			s.until("its job has run", func() bool { return len(s.said("finish")) == 1 && s.drained() })
		}, func(s site) (any, error) {
			_, made, err := s.client.RunCron(s.ctx, "", key, "")
			return made, err
		}, key + "@", true},
		"set a cron": {nil, must(removeCron), func(s site) (any, error) {
			info, err := s.client.SetCron(s.ctx, jobs.Cron{Name: key, Spec: "@yearly"}, jobs.Request{Ref: ref("")})
			return info.Name, err
		}, "", key},
		"remove a cron": {setCron, setCron, removeCron, "", true},
		"pause": {later, func(s site) { s.must(s.client.ResumeGroup(s.ctx, "", key)) }, func(s site) (any, error) {
			return nil, s.client.PauseGroup(s.ctx, "", key)
		}, "", nil},
		"limit": {later, func(s site) { s.must(s.client.SetGroupLimits(s.ctx, "", key, jobs.GroupLimits{Concurrency: 2})) }, func(s site) (any, error) {
			return nil, s.client.SetGroupLimits(s.ctx, "", key, jobs.GroupLimits{Concurrency: 1})
		}, "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			if c.before != nil {
				c.before(s)
			}
			var before string
			text := key
			if c.script != "" {
				text = c.script
			}
			s.loseReply(text, func() {
				if c.meanwhile != nil {
					c.meanwhile(s)
				}
				before = s.contents(key)
			}, func(far site) {
				if got, err := c.call(far); err != nil || !cmp.Equal(got, c.want) {
					t.Errorf("got %+v and %v, want %+v", got, err, c.want)
				}
			})
			if after := s.contents(key); after != before {
				t.Errorf("the repeat changed\n%s\ninto\n%s", before, after)
			}
		})
	}
}

// contents describes what a change can leave in the default queue.
func (s site) contents(name string) string {
	s.t.Helper()
	q := s.queue()
	job, _, err := s.client.Get(s.ctx, ref(name))
	group, groupErr := s.client.Group(s.ctx, "", name)
	_, hasCron, cronErr := admin.New(s.client).Cron(s.ctx, "", name)
	s.must(errors.Join(err, groupErr, cronErr))
	return fmt.Sprint(q.Scheduled+q.Ready+q.Processing, q.Totals, job.Revision, job.Saved, group.Paused, group.Limits, hasCron)
}

// failUnanswered makes a call whose script runs, and that never hears of it.
func (s site) failUnanswered(link *proxy.Proxy, key string, call func()) {
	dropped := link.DropReply(proxy.Has("EVAL", key), proxy.Has())
	link.Filter(func([]byte) bool { return !closed(dropped) })
	call()
	link.Filter(func([]byte) bool { return true })
}

func TestACallerThatRepeatsASchedule(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		payload     string
		isCancelled bool
		want        jobs.Status
	}{
		"makes no second job":                 {"finish", false, jobs.Duplicate},
		"with another payload makes one":      {"fail-once", false, jobs.Created},
		"after a cancel of its job makes one": {"finish", true, jobs.Created},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			far, link := s.proxied()
			client := testkit.Open(t, far.url, jobs.Config{Namespace: namespace})
			request := jobs.Request{Ref: ref("charge-1042"), Payload: []byte("finish")}
			s.must(client.Ping(s.ctx))
			s.failUnanswered(link, request.Key, func() {
				ctx, cancel := context.WithTimeout(s.ctx, 3*time.Second)
				defer cancel()
				if _, err := client.Schedule(ctx, request); !errors.Is(err, jobs.ErrOutcomeUnknown) {
					t.Fatalf("got %v, want ErrOutcomeUnknown", err)
				}
			})
			if c.isCancelled {
				_, err := s.client.Cancel(s.ctx, request.Ref)
				s.must(err)
			} else {
				worker := s.worker()
				s.wantRuns(1, request.Key)
				s.stop(worker)
			}

			request.Payload = []byte(c.payload)
			receipts, err := client.Schedule(s.ctx, request)
			s.must(err)
			if ready := s.queue().Ready; receipts[0].Status != c.want || (ready == 1) != (c.want == jobs.Created) {
				t.Errorf("got %s and %d ready jobs, want %s", receipts[0].Status, ready, c.want)
			}
			if c.want == jobs.Duplicate {
				_, err = jobs.Await[[]byte](s.ctx, client, receipts[0])
				s.must(err)
				if receipts, err = client.Schedule(s.ctx, request); err != nil || receipts[0].Status != jobs.Created {
					t.Errorf("a later call got %+v and %v, want a new job", receipts, err)
				}
			}
		})
	}
}

func TestACommandThatIsRepeatedMakesNoSecondJob(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	far, link := s.proxied()
	command, args := far.launcher(dueq, "TMPDIR="+t.TempDir()), []string{"schedule", kind, "--key", "charge-1042", "--payload", "finish"}
	s.failUnanswered(link, "charge-1042", func() {
		if p, err := command.Run(s.ctx, append(args, "--redis-timeout", "3s")...); err == nil || !strings.Contains(p.Stderr.String(), "outcome unknown") {
			t.Fatalf("got %v, want an unknown outcome", err)
		}
	})
	s.worker()
	s.wantRuns(1, "charge-1042")
	p, err := command.Run(s.ctx, args...)
	if err != nil || !strings.HasPrefix(p.Stdout.String(), "duplicate") {
		t.Errorf("got %q and %v, want a duplicate", p.Stdout.String(), err)
	}
	s.wantRuns(1, "charge-1042")
}
