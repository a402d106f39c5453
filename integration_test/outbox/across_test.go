package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay"
)

// left returns the jobs of some queues, as "queue kind key".
func (s *site) left(queues ...string) (all []string) {
	for _, queue := range queues {
		for job, err := range s.client.All(s.t.Context(), jobs.Filter{Queue: queue}) {
			s.must(err)
			all = append(all, fmt.Sprint(job.Queue, " ", job.Kind, " ", job.Key))
		}
	}
	return slices.Sorted(slices.Values(all))
}

func second[T any](_ T, err error) error { return err }

func TestRowsReachAJobUnderItsFormerName(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, testsql.Start(t, true)), t.Context()
	old, present, tx := jobs.Define[int]("renew"), jobs.Define[int]("subscription.renew", jobs.Queue("billing"), jobs.Formerly("default", "renew")), s.box.In(s.DB)
	for _, key := range []string{"cancelled", "duplicate", "moved", "signalled", "by hand"} {
		s.must(second(old.ScheduleIn(ctx, s.client, time.Hour, 0, jobs.Key(key))))
	}
	s.must(errors.Join(
		second(present.Cancel(ctx, tx, "cancelled")), second(present.Schedule(ctx, tx, 0, jobs.Key("duplicate"))), second(present.Schedule(ctx, tx, 0, jobs.Key("new"))),
		second(present.RescheduleIn(ctx, tx, "moved", 5*time.Hour)), second(jobs.DefineSignal[int]("paid").Send(ctx, tx, present.Ref("signalled"), 1)),
		second(old.Schedule(ctx, tx, 0, jobs.Key("new"))),
	))
	s.Exec(`INSERT INTO dueq_outbox (op, job) VALUES ('cancel', '{"kind":"subscription.renew","key":"by hand"}')`)
	s.must(relay.DrainOutbox(ctx, s.client, s.DB, relay.OutboxConfig{}))

	want := []string{"billing subscription.renew new", "default renew duplicate", "default renew moved", "default renew signalled"}
	moved, _, movedErr := old.Get(ctx, s.client, "moved")
	signalled, _, err := old.Get(ctx, s.client, "signalled")
	s.must(errors.Join(movedErr, err))
	if got := s.left("default", "billing"); !slices.Equal(got, want) || time.Until(moved.Due) < 4*time.Hour || len(signalled.Saved) != 1 {
		t.Errorf("the jobs are %q, want %q; one is due at %v, and one has saved %v", got, want, moved.Due, signalled.Saved)
	}
	s.must(second(s.launcher.Run(ctx, "job", "cancel", "subscription.renew", "duplicate")))
	if got := s.left("default"); len(got) != 2 {
		t.Errorf("after the command's cancel under the new name, the jobs are %q", got)
	}
}

func TestATagIsCancelledInItsPlaceAmongTheRows(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, testsql.Start(t, false)), t.Context()
	tx, mail := s.box.In(s.DB), jobs.Define[int]("mail", jobs.Queue("mail"))
	s.must(errors.Join(
		second(mail.Schedule(ctx, s.client, 0, jobs.Key("direct"), jobs.Tag("user:7"))), second(closeOrder.Schedule(ctx, tx, 0, jobs.Key("before"), jobs.Tag("user:7"))),
		second(tx.CancelTag(ctx, "user:7")),
		second(closeOrder.Schedule(ctx, tx, 0, jobs.Key("after"), jobs.Tag("user:7"))),
	))
	s.Exec("CREATE TABLE copied AS SELECT * FROM dueq_outbox")
	for range 2 { // the second time as if the forwarder had died before it deleted the rows
		s.must(relay.DrainOutbox(ctx, s.client, s.DB, relay.OutboxConfig{}))
		if got := s.left("orders", "mail", "default"); !slices.Equal(got, []string{"orders order.close after"}) {
			t.Errorf("the jobs are %q", got)
		}
		s.Exec("INSERT INTO dueq_outbox SELECT * FROM copied")
	}
}

func TestRowsAndMembersWaitForRoomInTheirQueue(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, testsql.Start(t, true)), t.Context()
	tx := s.box.In(s.DB)
	s.must(errors.Join(s.client.SetCapacity(ctx, "orders", 2), s.client.SetCapacity(ctx, "relayed", 2)))
	for i := range 5 {
		s.must(second(closeOrder.Schedule(ctx, tx, 0, jobs.Key(fmt.Sprint(i)))))
		s.redis.Do(t, "ZADD", "delayed", time.Now().Unix(), i)
	}
	s.must(second(jobs.Define[int]("other").Schedule(ctx, tx, 0)))
	testkit.Background(t, func(ctx context.Context) error { return relay.Outbox(ctx, s.client, s.DB, relay.OutboxConfig{}) })
	testkit.Background(t, func(ctx context.Context) error {
		return relay.Zset(ctx, s.client, relay.ZsetConfig{Key: "delayed", Queue: "relayed", Kind: "k"})
	})
	testredis.Eventually(t, "both queues are full, and the other row has passed", func() bool {
		return len(s.left("orders", "relayed", "default")) == 5 && s.Text("SELECT count(*) FROM dueq_outbox") == "3"
	})
	if out, err := s.launcher.Run(ctx, "schedule", "k", "--queue", "orders"); err == nil || !strings.Contains(out.Stderr.String(), "the queue is full") {
		t.Errorf("the command says %q, %v", out.Stderr.String(), err)
	}
	s.must(errors.Join(s.client.SetCapacity(ctx, "orders", 5), s.client.SetCapacity(ctx, "relayed", 0)))
	s.awaitEmpty()
	testredis.Eventually(t, "all have come", func() bool { return len(s.left("orders", "relayed")) == 10 })
}

func TestRowsReachTheirPart(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, testsql.Start(t, true)), t.Context()
	old, present := jobs.Define[int]("renew", jobs.Queue("old")), jobs.Define[int]("renew", jobs.Queue("new{8}"), jobs.Formerly("old", "renew"))
	plain, tx := jobs.Define[int]("remind", jobs.Queue("mail{8}")), s.box.In(s.DB)
	var want []string
	for i := range 12 {
		key := fmt.Sprint(i)
		s.must(errors.Join(second(old.ScheduleIn(ctx, s.client, time.Hour, 0, jobs.Key(key))), second(plain.Schedule(ctx, tx, 0, jobs.Key(key)))))
		switch i % 3 {
		case 0:
			s.must(errors.Join(second(present.Cancel(ctx, tx, key)), second(plain.Cancel(ctx, tx, key))))
		case 1:
			s.Exec(`INSERT INTO dueq_outbox (op, job) VALUES ('cancel', '{"kind":"remind","key":"` + key + `"}'), ('cancel', '{"kind":"renew","key":"` + key + `"}')`)
			s.must(second(present.Schedule(ctx, tx, 0, jobs.Key(key))))
			want = append(want, "new{8} renew "+key)
		default:
			s.must(second(present.Schedule(ctx, tx, 0, jobs.Key(key))))
			want = append(want, "old renew "+key, "mail{8} remind "+key)
		}
		s.Exec(`INSERT INTO dueq_outbox (op, job) VALUES ('schedule', '{"queue":"mail{8}","kind":"remind","key":"g","group":"g"}')`)
	}
	s.must(relay.DrainOutbox(ctx, s.client, s.DB, relay.OutboxConfig{}))

	dead, err := s.client.CancelAll(ctx, jobs.Filter{Queue: "mail{8}", State: jobs.Dead, Error: "need one server"})
	s.must(err)
	if got := s.left("old", "new{8}", "mail{8}"); dead != 12 || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("%d rows with a group were dead; the other jobs are %q, want %q", dead, got, want)
	}
}
