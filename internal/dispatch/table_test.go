package dispatch

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"
)

func TestMatch(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		pattern, kind string
		want          bool
	}{
		{"a", "a", true}, {"a", "ab", false}, {"", "a", false}, {"*", "", true}, {"**", "a/b", true},
		{"a.*", "a.b.c", true}, {"a.*", "axb", false}, {"*.c", "a.c.c", true}, {"*.c", "a.c.d", false},
		{"a*a", "a", false}, {"a*b*c", "a-b-b-c", true}, {"a*b*c", "acb", false},
		{`App\*`, `App\Mail`, true}, {"[a]?", "[a]?", true}, {"?", "a", false},
	} {
		if got := Match(c.pattern, c.kind); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.kind, got)
		}
	}
}

func TestBackoffDoublesToItsCap(t *testing.T) {
	t.Parallel()
	for attempt, most := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 5: 16 * time.Second, 16: 6 * time.Hour, 65535: 6 * time.Hour} {
		seen := map[time.Duration]bool{}
		for range 100 {
			d := Default.Backoff(attempt)
			seen[d] = true
			if d > most || d < most-most/5 {
				t.Fatalf("attempt %d waits %v, want up to a fifth under %v", attempt, d, most)
			}
		}
		if len(seen) == 1 {
			t.Errorf("attempt %d has no jitter", attempt)
		}
	}
	if d := (Policy{MinBackoff: 1, MaxBackoff: math.MaxInt64}).Backoff(100); d < math.MaxInt64/2 {
		t.Errorf("the longest backoff overflows to %v", d)
	}
}

func TestRouter(t *testing.T) {
	t.Parallel()
	type handler = func(context.Context, *string) error
	var table Table[string, int]
	add := func(queue, kind string, pattern bool) {
		table.Add(Route[string]{Queue: queue, Kind: kind, Pattern: pattern, Handle: func(_ context.Context, trace *string) error {
			*trace += queue + "/" + kind
			return nil
		}}, nil)
	}
	add("other", "a", false)
	add("other", "moved", false)
	add("other", "*", true)
	add("q", "a*", true)
	add("q", "a", false)
	for _, mark := range []string{"1", "2"} {
		table.Middleware = append(table.Middleware, func(next handler) handler {
			return func(ctx context.Context, trace *string) error { *trace += mark; return next(ctx, trace) }
		})
	}
	router := table.Router("q", Policy{MaxAttempts: 3})
	for kind, want := range map[string]string{"a": "12q/a", "ab": "12q/a*", "moved": "12other/moved"} {
		route, trace := router.Find(kind), ""
		if err := route.Handle(t.Context(), &trace); err != nil || trace != want || route.Policy.MaxAttempts != 3 || route.Policy.Timeout != Default.Timeout {
			t.Errorf("%s ran %q with %+v, want %q", kind, trace, route.Policy, want)
		}
	}
	if router.Find("z") != nil || !slices.Equal(table.QueuesToServe(nil), []string{"other", "q"}) || table.Err != nil {
		t.Errorf("z: %v, queues: %v, error: %v", router.Find("z"), table.QueuesToServe(nil), table.Err)
	}
	add("q", "a", false)
	if table.Err == nil {
		t.Error("a second handler for one kind was accepted")
	}
}
