package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

// TestThisFormatHasAFixture checks that there is one, and with DUEQ_TEST_UPDATE=1 records it if there is none.
func TestThisFormatHasAFixture(t *testing.T) {
	format := formats[len(formats)-1]
	if ofRecords, _, _ := strings.Cut(format, "."); ofRecords != strconv.Itoa(record.Format) {
		t.Fatalf("records have format %d, so add that to formats", record.Format)
	}
	dir := fixtureDir(format)
	if _, err := os.Stat(dir); err == nil {
		return
	} else if os.Getenv("DUEQ_TEST_UPDATE") != "1" {
		t.Fatalf("%v: DUEQ_TEST_UPDATE=1 records it", err)
	}
	c, namespace := open(t)
	fill(t, c, namespace)
	var commands bytes.Buffer
	for _, key := range slices.Sorted(slices.Values(testredis.Keys(t, namespace))) {
		for _, words := range dump(t, key) {
			words = slices.Insert(words, 1, strings.TrimPrefix(key, namespace))
			for i := range words {
				words[i] = strconv.QuoteToASCII(words[i])
			}
			fmt.Fprintln(&commands, strings.Join(words, "\t"))
		}
	}
	readBack, err := json.MarshalIndent(read(t, c), "", " ")
	must(t, err)
	must(t, os.MkdirAll(dir, 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "redis"), commands.Bytes(), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "content.json"), append(readBack, '\n'), 0o644))
}

// dump returns the commands that make a key, without the key.
func dump(t *testing.T, key string) (commands [][]string) {
	t.Helper()
	ask := func(command string, args ...any) *conn.Reply {
		return conn.Read(testredis.Do(t, key, command, append([]any{key}, args...)...), nil)
	}
	add := func(r *conn.Reply, next func(*conn.Reply) []string) {
		for r.More() {
			commands = append(commands, next(r))
		}
		must(t, r.Err())
	}
	switch kind := testredis.Do(t, key, "TYPE", key); kind {
	case "hash":
		add(ask("HGETALL"), func(r *conn.Reply) []string { return []string{"HSET", r.Text(), r.Text()} })
	case "string":
		add(conn.Read([]any{testredis.Do(t, key, "GET", key)}, nil), func(r *conn.Reply) []string { return []string{"SET", r.Text()} })
	case "set":
		add(ask("SMEMBERS"), func(r *conn.Reply) []string { return []string{"SADD", r.Text()} })
	case "list":
		add(ask("LRANGE", 0, -1), func(r *conn.Reply) []string { return []string{"RPUSH", r.Text()} })
	case "zset":
		add(ask("ZRANGE", 0, -1, "WITHSCORES"), func(r *conn.Reply) []string {
			member := r.Text()
			return []string{"ZADD", r.Text(), member}
		})
	case "stream":
		add(ask("XRANGE", "-", "+"), func(r *conn.Reply) []string {
			entry := r.Array()
			return append([]string{"XADD", entry.Text()}, entry.Array().Texts()...)
		})
	default:
		t.Fatalf("%s is a %v", key, kind)
	}
	return commands
}

// fill leaves jobs in every state and place, with every field; recurring jobs; and limits.
func fill(t *testing.T, c *jobs.Client, namespace string) {
	t.Helper()
	ctx, q := t.Context(), hidden.Open(c).Store.Queue("orders")
	far := time.Date(2200, 1, 2, 3, 4, 5, 6e6, time.UTC)
	schedule := func(key string, r jobs.Request) jobs.Ref {
		r.Ref = jobs.Ref{Queue: q.Name, Kind: `app\job:close`, Key: key}
		if r.Payload == nil {
			r.Payload = []byte(`{"id":9007199254740993,"note":"` + key + `"}`)
		}
		_, err := c.Schedule(ctx, r)
		must(t, err)
		return r.Ref
	}
	join := func(id string) *store.Member {
		return q.Join(id, time.Second, store.Profile{Host: "host", PID: 1, Started: time.Now(), Concurrency: 5, Kinds: []string{"*"}})
	}
	claim := func(m *store.Member) *store.Delivery {
		e, err := m.Exchange(ctx, store.ExchangeRequest{Want: 1, Suspect: true})
		must(t, err)
		return &e.Claimed[0]
	}
	crash := func(times int) {
		for range times {
			claim(join("crashed"))
			leases := namespace + ":{orders}:leases"
			testredis.Do(t, leases, "ZADD", leases, 1, "crashed")
			_, err := q.Recover(ctx, "crashed")
			must(t, err)
		}
	}

	worker, ages := join("worker"), 200*365*24*time.Hour
	schedule("dead: expired", jobs.Request{Settings: jobs.Settings{StartBy: time.Unix(1e9, 0)}})
	for key, ack := range map[string]store.Ack{
		"done": {Outcome: record.Done}, "failed": {Outcome: record.Failed, Error: "declined"}, "snoozed": {Outcome: record.Snoozed},
		"step 2": {Outcome: record.Again, Payload: []byte("2")}, "put off": {Outcome: record.PutOff, Error: "no handler"},
		"dead: attempts":   {Outcome: record.Dead, Cause: record.Exhausted, Error: "declined"},
		"dead: permanent":  {Outcome: record.Dead, Cause: record.Permanent, Error: "no such order"},
		"dead: unhandled":  {Outcome: record.Dead, Cause: record.Unhandled, Error: "no handler"},
		"dead: unreadable": {Outcome: record.Dead, Cause: record.Unreadable, Error: "cut short"},
	} {
		schedule(key, jobs.Request{})
		ack.Of, ack.Delay, ack.Start, ack.End = claim(worker), ages, time.Now(), time.Now()
		_, err := worker.Exchange(ctx, store.ExchangeRequest{Acks: []*store.Ack{&ack}})
		must(t, err)
	}
	schedule("dead: crashes", jobs.Request{})
	crash(5)
	schedule("processing", jobs.Request{})
	claim(worker)
	cancelled := schedule("cancelled while processing", jobs.Request{})
	claim(worker)
	schedule("ready: crashed twice", jobs.Request{})
	crash(2)
	schedule("ready: taken by BRPOPLPUSH", jobs.Request{})
	ready := namespace + ":{orders}:ready"
	testredis.Do(t, ready, "RPOPLPUSH", ready, namespace+":{orders}:processing")
	for _, ref := range []jobs.Ref{cancelled, schedule("cancelled while ready", jobs.Request{})} {
		_, err := c.Cancel(ctx, ref)
		must(t, err)
	}
	schedule("ready: 订单/1", jobs.Request{Payload: []byte{0, 0xff, '\n'}})
	schedule("ready: urgent", jobs.Request{Settings: jobs.Settings{Urgent: true}, Payload: []byte{}})
	schedule("scheduled: overdue", jobs.Request{In: time.Millisecond})
	schedule("scheduled: large", jobs.Request{At: far, Payload: bytes.Repeat([]byte("x"), 2049)})
	schedule("scheduled: every field", jobs.Request{At: far, Settings: jobs.Settings{Urgent: true, StartWithin: time.Hour, MaxAttempts: 300, Headers: map[string]string{"a": "1", "b": "二"}}})

	_, err := c.SetCron(ctx, jobs.Cron{Name: "nightly", Spec: "30 2 * * *", Zone: "America/New_York", SkipOverlap: true},
		jobs.Request{Ref: jobs.Ref{Queue: "mail", Kind: "report"}, Payload: []byte{0xff}, Settings: jobs.Settings{Headers: map[string]string{"a": "1"}, MaxAttempts: 3, Urgent: true, StartWithin: 48 * time.Hour}})
	must(t, err)
	ticks := namespace + ":{mail}:ticks"
	testredis.Do(t, ticks, "ZADD", ticks, time.Date(2026, 1, 1, 7, 30, 0, 0, time.UTC).UnixMilli(), "nightly")
	_, err = c.SetCron(ctx, jobs.Cron{Name: "sync", Spec: "@every 2s", SkipMissed: true}, jobs.Request{Ref: jobs.Ref{Queue: "mail", Kind: "sync"}})
	must(t, err)
	must(t, c.Pause(ctx, "mail"))
	must(t, c.SetRate(ctx, "orders", jobs.Rate{Starts: 6000, Per: time.Minute, Burst: 7}))
	must(t, c.SetConcurrency(ctx, "orders", 5))
	fillGroups(t, c)
	fillSteps(t, c)
	fillRelayed(t, c)
	fillParts(t, c)
	fillByRunning(t, c)
}

// fillGroups leaves a queue with groups, debounced jobs and taken keys.
func fillGroups(t *testing.T, c *jobs.Client) {
	t.Helper()
	ctx, q := t.Context(), hidden.Open(c).Store.Queue("hooks")
	schedule := func(key string, r jobs.Request) {
		r.Ref, r.Payload = jobs.Ref{Queue: q.Name, Kind: "hook", Key: key}, []byte(key)
		_, err := c.Schedule(ctx, r)
		must(t, err)
	}
	worker := q.Join("worker", time.Second, store.Profile{Host: "host", PID: 1, Started: time.Now(), Concurrency: 5, Kinds: []string{"*"}})
	exchange := func(request store.ExchangeRequest) []store.Delivery {
		e, err := worker.Exchange(ctx, request)
		must(t, err)
		return e.Claimed
	}
	run := func(key string, r jobs.Request, outcome record.Outcome) {
		schedule(key, r)
		ack := store.Ack{Of: &exchange(store.ExchangeRequest{Want: 1})[0], Outcome: outcome, Delay: 200 * 365 * 24 * time.Hour, Start: time.Now(), End: time.Now()}
		exchange(store.ExchangeRequest{Acks: []*store.Ack{&ack}})
	}

	must(t, c.SetGroupLimits(ctx, q.Name, "", jobs.GroupLimits{Concurrency: 2}))
	must(t, c.SetGroupLimits(ctx, q.Name, "商家", jobs.GroupLimits{Rate: jobs.Rate{Starts: 100, Per: time.Second}}))
	must(t, c.PauseGroup(ctx, q.Name, "paused"))
	run("done and taken", jobs.Request{Settings: jobs.Settings{UniqueFor: 10 * 365 * 24 * time.Hour}}, record.Done)
	run("ordered: failed", jobs.Request{Settings: jobs.Settings{Group: "商家", Ordered: true}}, record.Failed)
	run("unordered: failed", jobs.Request{Settings: jobs.Settings{Group: "b"}}, record.Failed)
	schedule("ordered: behind a retry", jobs.Request{Settings: jobs.Settings{Group: "商家", Ordered: true, UniqueFor: time.Hour}})
	schedule("ordered: processing", jobs.Request{Settings: jobs.Settings{Group: "c", Ordered: true}})
	schedule("ordered: behind a run", jobs.Request{Settings: jobs.Settings{Group: "c", Ordered: true}})
	schedule("debounced: follow-up", jobs.Request{Settings: jobs.Settings{Debounce: &jobs.DebounceTimes{}}})
	exchange(store.ExchangeRequest{Want: 5})
	schedule("debounced: follow-up", jobs.Request{Settings: jobs.Settings{Debounce: &jobs.DebounceTimes{}}})
	schedule("debounced: waiting", jobs.Request{Settings: jobs.Settings{Debounce: &jobs.DebounceTimes{Quiet: 9 * 365 * 24 * time.Hour, Most: 10 * 365 * 24 * time.Hour}}})
	schedule("grouped: urgent", jobs.Request{Settings: jobs.Settings{Group: "b", Urgent: true}})
	schedule("grouped: scheduled", jobs.Request{Settings: jobs.Settings{Group: "b"}, At: time.Date(2200, 1, 2, 3, 4, 5, 0, time.UTC)})
	_, err := c.SetCron(ctx, jobs.Cron{Name: "digest", Spec: "@every 2s"}, jobs.Request{Ref: jobs.Ref{Queue: q.Name, Kind: "digest"}, Settings: jobs.Settings{Group: "d", Ordered: true}})
	must(t, err)
}

// fillSteps leaves a queue with steps, signals and tags.
func fillSteps(t *testing.T, c *jobs.Client) {
	t.Helper()
	ctx, q, years := t.Context(), hidden.Open(c).Store.Queue("flows"), 10*365*24*time.Hour
	worker := q.Join("worker", time.Second, store.Profile{Host: "host", PID: 1, Started: time.Now(), Concurrency: 5, Kinds: []string{"*"}})
	schedule := func(key string, r jobs.Request) jobs.Ref {
		r.Ref, r.Payload = jobs.Ref{Queue: q.Name, Kind: "flow", Key: key}, []byte(key)
		_, err := c.Schedule(ctx, r)
		must(t, err)
		return r.Ref
	}
	run := func(key string, ack store.Ack, steps ...record.Step) {
		schedule(key, jobs.Request{Settings: jobs.Settings{Tags: []string{"campaign:7", "用户"}}})
		e, err := worker.Exchange(ctx, store.ExchangeRequest{Want: 1})
		must(t, err)
		ack.Of, ack.Until, ack.Start, ack.End = &e.Claimed[0], time.Now().Add(years), time.Now(), time.Now()
		for _, step := range steps {
			_, err := q.SaveStep(ctx, ack.Of, step, store.When{In: years})
			must(t, err)
		}
		_, err = worker.Exchange(ctx, store.ExchangeRequest{Acks: []*store.Ack{&ack}, Progress: []store.Progress{{Ticket: ack.Of.Ticket, Value: "3 7"}}})
		must(t, err)
	}
	charge := record.Step{Type: record.StepValue, Name: "charge", Value: []byte(`"ch_1"`)}
	run("done", store.Ack{Outcome: record.Done}, charge)
	run("dead", store.Ack{Outcome: record.Dead, Cause: record.Permanent}, charge, record.Step{Type: record.StepCheckpoint, Value: []byte("dead")})
	run("waits", store.Ack{Outcome: record.Parked, WaitsFor: "shipped"}, charge, record.Step{Type: record.StepWait, Name: "shipped"})
	run("sleeps", store.Ack{Outcome: record.Parked}, record.Step{Type: record.StepSleep, Name: "rest"})
	schedule("after", jobs.Request{Settings: jobs.Settings{After: "campaign:7", AfterTimeout: years}})
	_, err := q.CheckTags(ctx)
	must(t, err)
	_, err = jobs.DefineSignal[int]("shipped").Send(ctx, c, schedule("signalled early", jobs.Request{}), 7)
	must(t, err)
}

// fillRelayed leaves a queue with jobs that keep their originals, and the mark of an outbox's row.
func fillRelayed(t *testing.T, c *jobs.Client) {
	t.Helper()
	ctx, s := t.Context(), hidden.Open(c).Store
	job := func(key string, original []byte) store.Job {
		return store.Job{ID: record.ID{Kind: "relayed", Key: key}, Record: record.Record{Payload: []byte(key), Original: original}}
	}
	_, err := s.Queue("relayed").Schedule(ctx, []store.Job{job("small", []byte("a:0:{}")), job("large", bytes.Repeat([]byte("o"), 8<<10+1))})
	must(t, err)
	rows := []store.Row{{Mark: "shop.dueq_outbox 1", Change: store.Change{Op: store.OpSchedule, Queue: "relayed", Job: job("row", nil)}}}
	_, _, err = s.Queue("relayed").Forward(ctx, rows, time.Now())
	must(t, err)
}
