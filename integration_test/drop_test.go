package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

// The demo tidies up with DeleteNamespace, on a Redis that may hold an application's jobs.
func TestDeleteNamespaceTakesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	base := testredis.Namespace(t)
	fill := func(namespace string) *jobs.Client {
		c := testkit.Open(t, testredis.URL(t), jobs.Config{Namespace: namespace})
		for _, queue := range []string{"plain", `a\b[c]*`} {
			if _, err := c.Schedule(t.Context(), jobs.Request{Ref: jobs.Ref{Queue: queue, Kind: kind}, In: time.Hour}); err != nil {
				t.Fatal(err)
			}
		}
		return c
	}
	fill(base + ":shop")
	fill(base + ":s*:eu")
	want := testredis.Keys(t, base)

	if err := admin.New(fill(base + ":s*")).DeleteNamespace(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := testredis.Keys(t, base); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("the keys left are\n%q, want\n%q", got, want)
	}
}
