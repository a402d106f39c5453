package api

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

type step struct {
	Count int
	More  bool
	Next  string
}

// bulkOf returns a body of n jobs, whose keys count from 00000.
func bulkOf(n int, fields string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(`{"key":"%05d",%s}`, i, fields)
	}
	return `{"jobs":[` + strings.Join(items, ",") + `]}`
}

// steps repeats a change until there is no more, and calls between after each step.
func (f *fixture) steps(verb, fields string, between func()) (count, steps int) {
	f.Helper()
	for s := (step{More: true}); s.More; steps++ {
		s = read[step](f, 200, postJob+"/"+verb, fmt.Sprintf(`{%s,"cursor":%q}`, fields, s.Next))
		count += s.Count
		if steps > 100 {
			f.Fatalf("%s %s does not end", verb, fields)
		}
		between()
	}
	return count, steps
}

func TestListsPageAndFilter(t *testing.T) {
	f := setup(t)
	receipts := read[struct{ Receipts []view.Receipt }](f, 200, postJob+"/bulk", bulkOf(250, `"kind":"k","at":7258118400`)).Receipts
	f.do(201, postJob, `{"kind":"other","at":7258118401}`)
	for query, want := range map[string]int{
		"kind=k": 250, "kind=o*": 1, "key_prefix=001": 100, "state=dead": 0,
		"from=7258118401": 1, "to=2200-01-01T01:00:01%2B01:00": 250,
	} {
		var listed []view.Job
		for p, first := (page{}), true; first || p.Next != ""; first = false {
			p = read[page](f, 200, "GET /v1/queues/q/jobs?limit=70&"+query+"&cursor="+p.Next, "")
			listed = append(listed, p.Jobs...)
			if len(p.Jobs) > 70 {
				t.Errorf("%s: a page has %d jobs", query, len(p.Jobs))
			}
		}
		equal(f, query, len(listed), want)
		for i := 0; want == 250 && i < len(listed); i++ {
			equal(f, "order", listed[i].Ref, receipts[i].Ref)
		}
	}
}

func TestCancellingManyGoesInSteps(t *testing.T) {
	testredis.NeedReal(t)
	f := setup(t)
	f.do(200, postJob+"/bulk", bulkOf(maxBulk, `"kind":"k","in":"1h"`))
	f.do(200, postJob+"/bulk", bulkOf(1500, `"kind":"late","in":"2h"`))
	for _, c := range []struct {
		filter      string
		count, left int
	}{
		{`"kind":"*","dry_run":true`, 11_500, 11_500},
		{`"state":"scheduled","kind":"late","key_prefix":"000"`, 100, 11_400}, // all beyond the first step
		{`"kind":"*"`, 11_400, 0},
	} {
		count, steps := f.steps("cancel", c.filter, func() {})
		if left := f.queue().Scheduled; count != c.count || left != c.left || steps < 2 {
			t.Errorf("%s: %d jobs in %d steps, and %d left; want %d in several, and %d left", c.filter, count, steps, left, c.count, c.left)
		}
	}
}

func TestRetryingManyTakesNoJobTwice(t *testing.T) {
	for state, outcome := range map[string]error{"dead": jobs.Permanent(errors.New("no")), "scheduled": jobs.RetryAfter(time.Hour, errors.New("no"))} {
		t.Run(state, func(t *testing.T) {
			testredis.NeedReal(t)
			f := setup(t)
			f.do(200, postJob+"/bulk", bulkOf(maxBulk, `"kind":"k"`))
			f.do(200, postJob+"/bulk", strings.ReplaceAll(bulkOf(1000, `"kind":"k"`), `"key":"`, `"key":"x`))
			var runs atomic.Int64
			work(f, func(context.Context, *jobs.Job[[]byte]) error {
				runs.Add(1)
				return outcome
			})
			allHaveFailed := func() {
				testredis.Eventually(t, "every job has failed", func() bool {
					q := must(admin.New(f.c).Queue(t.Context(), "q"))
					return q.Ready+q.Processing+q.DueInMinute == 0
				})
			}
			allHaveFailed()
			count, steps := f.steps("retry", `"kind":"k","state":"`+state+`"`, allHaveFailed)
			if count != 11_000 || runs.Load() != 22_000 || steps < 2 {
				t.Errorf("%d jobs retried in %d steps, and %d runs in all", count, steps, runs.Load())
			}
		})
	}
}
