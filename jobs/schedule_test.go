package jobs_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestJobsWithOneDueTimeRunInOrder(t *testing.T) {
	f := setup(t)
	const n = 60
	at := time.Now().Add(300 * time.Millisecond)
	for i := range n { // the keys sort the other way
		must(note.ScheduleAt(f.ctx, f.c, at, "", jobs.Key(keyOf(n-i))))
	}
	for i, j := range f.drain(n) {
		if j.Key != keyOf(n-i) || j.Due.Before(at) || j.Start.Before(j.Due) {
			t.Fatalf("run %d is %+v, asked for at %v", i, j, at)
		}
	}
}

func TestPayloadsAndHeadersArriveUnchanged(t *testing.T) {
	f := setup(t)
	raw, sizes := jobs.Define[[]byte]("raw"), []int{0, 1, 256, 2047, 2048, 2049, 1 << 20}
	data := make([]byte, 1<<20)
	for i := range data {
		data[i] = byte(i + i>>8)
	}
	headers := map[string]string{"trace": "a\tb\x00é", "empty": ""}
	for _, size := range sizes {
		key := must(raw.ScheduleIn(f.ctx, f.c, 0, data[:size], jobs.Header("trace", headers["trace"]), jobs.Header("empty", ""))).Key
		if j, _, err := raw.Get(f.ctx, f.c, key); err != nil || !bytes.Equal(j.Args, data[:size]) || j.PayloadSize != size || !maps.Equal(j.Headers, headers) {
			t.Errorf("%d bytes read back as %d, with %q: %v", size, len(j.Args), j.Headers, err)
		}
	}
	for i, j := range must(f.c.List(f.ctx, jobs.Filter{State: jobs.Ready}, "", 0)).Jobs {
		if j.PayloadSize != sizes[i] || (len(j.Payload) == sizes[i]) != (sizes[i] <= 2048) {
			t.Errorf("%d bytes are listed as %d of %d", sizes[i], len(j.Payload), j.PayloadSize)
		}
	}
	for _, j := range collect(f.c.All(f.ctx, jobs.Filter{})) {
		if !bytes.Equal(j.Payload, data[:j.PayloadSize]) {
			t.Errorf("All changed %d bytes", j.PayloadSize)
		}
	}
	for i, j := range f.drain(len(sizes)) {
		if !bytes.Equal(j.Args, data[:sizes[i]]) || !maps.Equal(j.Headers, headers) {
			t.Errorf("%d bytes arrived as %d, with %q", sizes[i], len(j.Args), j.Headers)
		}
	}
}

func TestLargeIntegersKeepTheirDigits(t *testing.T) {
	f := setup(t)
	ids, want, got := jobs.Define[[]uint64]("ids"), []uint64{1<<53 + 1, math.MaxUint64}, make(chan []uint64, 1)
	var r jobs.Registry
	ids.Handle(&r, func(_ context.Context, j *jobs.Job[[]uint64]) error { got <- j.Args; return nil })
	must(ids.ScheduleIn(f.ctx, f.c, 0, want))
	f.work(&r, pool.Config{})
	if args := receive(f, got); !slices.Equal(args, want) {
		t.Errorf("got %v", args)
	}
}

func TestThousandsOverSeveralQueues(t *testing.T) {
	f := setup(t)
	start, requests := time.Now().Add(time.Hour).Truncate(time.Second), make([]jobs.Request, 2100)
	for i := range requests {
		requests[i] = jobs.Request{Ref: jobs.Ref{Queue: fmt.Sprint("q", i%3), Kind: "note", Key: keyOf(i)}, At: start.Add(time.Duration(i) * time.Second)}
	}
	for i, r := range must(f.c.Schedule(f.ctx, requests...)) {
		if r.Ref != requests[i].Ref || r.Status != jobs.Created || !r.Due.Equal(requests[i].At) {
			t.Fatalf("receipt %d is %+v", i, r)
		}
	}
	must(jobs.Define[int]("n", jobs.Queue("q3")).ScheduleMany(f.ctx, f.c, slices.Repeat([]jobs.Entry[int]{{In: time.Hour}}, 1001)))
	var got []string
	for _, q := range must(admin.New(f.c).Queues(f.ctx)) {
		got = append(got, fmt.Sprint(q.Name, "=", q.Scheduled))
	}
	if !slices.Equal(got, []string{"q0=700", "q1=700", "q2=700", "q3=1001"}) {
		t.Errorf("queues: %v", got)
	}
}

func TestConcurrentCallersShareRoundTrips(t *testing.T) {
	t.Parallel()
	s := testredis.Start(t)
	f := open(t, s.URL(), jobs.Config{Timeout: patience})
	const n = 400
	f.fill(jobs.Scheduled, n/2)
	kept, start := f.get(keyOf(0)).Due, time.Now().Add(2*time.Hour).Truncate(time.Second)
	s.Do(t, "CONFIG", "RESETSTAT")
	s.Do(t, "CLIENT", "PAUSE", 300) // so that the callers overlap on any machine
	var callers sync.WaitGroup
	for i := range n {
		callers.Go(func() {
			at := start.Add(time.Duration(i) * time.Second)
			r, err := note.ScheduleAt(f.ctx, f.c, at, "new", jobs.Key(keyOf(i)))
			status := jobs.Created
			if i < n/2 {
				status, at = jobs.Duplicate, kept
			}
			if err != nil || r.Key != keyOf(i) || r.Status != status || !r.Due.Equal(at) {
				t.Errorf("caller %d got %+v, %v", i, r, err)
			}
		})
	}
	callers.Wait()
	stats := fmt.Sprintf("%s", s.Do(t, "INFO", "commandstats"))
	if calls := must(strconv.Atoi(regexp.MustCompile(`evalsha:calls=(\d+)`).FindStringSubmatch(stats)[1])); calls > n/2 {
		t.Errorf("%d callers made %d calls", n, calls)
	}
}

func TestScheduleMiddlewareWrapsEveryCall(t *testing.T) {
	t.Parallel()
	mark := func(mark string) jobs.ScheduleMiddleware {
		return func(next jobs.ScheduleFunc) jobs.ScheduleFunc {
			return func(ctx context.Context, requests []jobs.Request) ([]jobs.Receipt, error) {
				requests = slices.Clone(requests)
				for i, r := range requests {
					requests[i].Headers = map[string]string{"via": r.Headers["via"] + mark}
				}
				return next(ctx, requests)
			}
		}
	}
	f := open(t, testredis.URL(t), jobs.Config{Timeout: patience, Middleware: []jobs.ScheduleMiddleware{mark("1"), mark("2")}})
	must(note.ScheduleIn(f.ctx, f.c, 0, "", jobs.Key("typed")))
	must(f.c.Schedule(f.ctx, jobs.Request{Ref: note.Ref("plain")}))
	for _, key := range []string{"typed", "plain"} {
		if via := f.get(key).Headers["via"]; via != "12" {
			t.Errorf("%s went via %q", key, via)
		}
	}
}
