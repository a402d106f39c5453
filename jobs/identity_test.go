package jobs_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestIdentity(t *testing.T) {
	t.Parallel()
	const absent, later = jobs.State(""), 48 * time.Hour
	key := keyOf(0)
	schedule := func(opts ...jobs.Option) func(*fixture) string {
		return func(f *fixture) string {
			r := must(note.ScheduleIn(f.ctx, f.c, later, "new", append(opts, jobs.Key(key))...))
			if due := f.get(key).Due; !r.Due.Equal(due) {
				f.Errorf("the receipt says %v, the job %v", r.Due, due)
			}
			return string(r.Status)
		}
	}
	reschedule := func(opts ...jobs.RescheduleOption) func(*fixture) string {
		return func(f *fixture) string {
			r := must(note.RescheduleIn(f.ctx, f.c, key, later, opts...))
			if j := f.get(key); r.Rescheduled && (!r.Due.Equal(j.Due) || time.Until(j.Due) < later/2 || j.Attempts != 0) {
				f.Errorf("rescheduled to %v: %+v", r.Due, j)
			}
			return fmt.Sprintf("found=%v moved=%v %s", r.Found, r.Rescheduled, r.Was)
		}
	}
	actions := map[string]func(*fixture) string{
		"schedule": schedule(), "replace": schedule(jobs.Replace()), "reschedule": reschedule(), "force": reschedule(jobs.Force()),
		"cancel": func(f *fixture) string {
			r := must(note.Cancel(f.ctx, f.c, key))
			return fmt.Sprintf("found=%v running=%v %s", r.Found, r.Running, r.Was)
		},
	}
	// The state and args are those after a running handler has failed for good.
	for _, c := range []struct {
		from           jobs.State
		action, answer string
		state          jobs.State
		args           string
	}{
		{absent, "schedule", "created", jobs.Scheduled, "new"},
		{absent, "replace", "created", jobs.Scheduled, "new"},
		{absent, "cancel", "found=false running=false ", absent, ""},
		{absent, "reschedule", "found=false moved=false ", absent, ""},
		{jobs.Scheduled, "schedule", "duplicate", jobs.Scheduled, "old"},
		{jobs.Scheduled, "replace", "replaced", jobs.Scheduled, "new"},
		{jobs.Scheduled, "cancel", "found=true running=false scheduled", absent, ""},
		{jobs.Scheduled, "reschedule", "found=true moved=true scheduled", jobs.Scheduled, "old"},
		{jobs.Ready, "schedule", "duplicate", jobs.Ready, "old"},
		{jobs.Ready, "replace", "replaced", jobs.Scheduled, "new"},
		{jobs.Ready, "cancel", "found=true running=false ready", absent, ""},
		{jobs.Ready, "reschedule", "found=true moved=true ready", jobs.Scheduled, "old"},
		{jobs.Processing, "schedule", "duplicate", jobs.Dead, "old"},
		{jobs.Processing, "replace", "replaced", jobs.Scheduled, "new"},
		{jobs.Processing, "cancel", "found=true running=true processing", absent, ""},
		{jobs.Processing, "reschedule", "found=true moved=false processing", jobs.Dead, "old"},
		{jobs.Processing, "force", "found=true moved=true processing", jobs.Scheduled, "old"},
		{jobs.Dead, "schedule", "replaced", jobs.Scheduled, "new"},
		{jobs.Dead, "replace", "replaced", jobs.Scheduled, "new"},
		{jobs.Dead, "cancel", "found=true running=false dead", absent, ""},
		{jobs.Dead, "reschedule", "found=true moved=true dead", jobs.Scheduled, "old"},
	} {
		t.Run(string(cmp.Or(c.from, "absent"))+"/"+c.action, func(t *testing.T) {
			f, finish := setup(t), func() {}
			if c.from != absent {
				finish = f.fill(c.from, 1)
			}
			if got := actions[c.action](f); got != c.answer {
				t.Errorf("answer %q, want %q", got, c.answer)
			}
			finish()
			if j := f.get(key); j.State != c.state || j.Args != c.args {
				t.Errorf("the job is %q with %q, want %q with %q", j.State, j.Args, c.state, c.args)
			}
			for _, state := range states {
				if n := f.count(state); n > 1 || (n == 1) != (state == c.state) {
					t.Errorf("%d jobs are %s", n, state)
				}
			}
			if c.state != jobs.Ready { // no stale ticket may run ahead of a new job
				must(note.ScheduleIn(f.ctx, f.c, 0, "", jobs.Key("last")))
				if j := f.drain(1)[0]; j.Key != "last" {
					t.Errorf("%s ran", j.Key)
				}
			}
		})
	}
}

func TestInterruptEndsTheHandlersContext(t *testing.T) {
	f := setup(t)
	var r jobs.Registry
	steps := make(chan string, 2)
	note.Handle(&r, func(ctx context.Context, _ *jobs.Job[string]) error {
		steps <- "started"
		<-ctx.Done()
		steps <- "interrupted"
		return ctx.Err()
	})
	f.work(&r, pool.Config{})
	key := must(note.ScheduleIn(f.ctx, f.c, 0, "")).Key
	receive(f, steps)
	if result := must(note.Cancel(f.ctx, f.c, key, jobs.Interrupt())); !result.Running {
		t.Errorf("got %+v", result)
	}
	receive(f, steps)
}

func TestOneKeyTwiceInACall(t *testing.T) {
	f := setup(t)
	receipts := must(note.ScheduleMany(f.ctx, f.c, []jobs.Entry[string]{
		{Key: "a", Args: "1"}, {Key: "a", Args: "2"},
		{Key: "b", Args: "3"}, {Key: "b", Args: "4", Options: []jobs.Option{jobs.Replace()}}, {Key: "b", Args: "5"},
	}))
	for i, want := range []jobs.Status{jobs.Created, jobs.Duplicate, jobs.Created, jobs.Replaced, jobs.Duplicate} {
		if receipts[i].Status != want {
			t.Errorf("receipt %d is %s, want %s", i, receipts[i].Status, want)
		}
	}
	if ran := f.drain(2); string(ran[0].Args)+string(ran[1].Args) != `"1""4"` {
		t.Errorf("ran %s and %s", ran[0].Args, ran[1].Args)
	}
}

func TestNamesWithSeparatorsKeepApart(t *testing.T) {
	f := setup(t)
	const queue = `mail:eu\1`
	refs := []jobs.Ref{
		{Queue: queue, Kind: "a:b", Key: "c"},
		{Queue: queue, Kind: "a", Key: "b:c"},
		{Queue: queue, Kind: `App\Jobs\Mail`, Key: "{é}\t\n \\"},
	}
	for _, ref := range refs {
		if r := must(f.c.Schedule(f.ctx, jobs.Request{Ref: ref}))[0]; r.Status != jobs.Created || r.Ref != ref {
			t.Errorf("%q: %+v", ref, r)
		}
	}
	for i, j := range f.drain(len(refs), jobs.Queue(queue)) {
		if past := must(f.c.Find(f.ctx, j.Key)).History; j.Ref != refs[i] || len(past) != 1 || past[0].Ref != refs[i] {
			t.Errorf("%q ran as %q, with the history %v", refs[i], j.Ref, past)
		}
	}
}
