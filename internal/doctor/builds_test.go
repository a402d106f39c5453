package doctor

import (
	"testing"

	"github.com/dueq-go/dueq/internal/store"
)

func TestDiagnoseBuilds(t *testing.T) {
	t.Parallel()
	silent := store.Pool{ID: "a"}
	older := store.Pool{ID: "b", Profile: store.Profile{Version: "v1.1.0", Formats: []int{1}}}
	newer := store.Pool{ID: "c", Profile: store.Profile{Version: "v1.2.0", Formats: []int{1, 2}}}
	for _, c := range []struct {
		pools   []store.Pool
		written int
		status  severity
		seen    string
	}{
		{nil, 1, severityOK, "no worker runs"},
		{[]store.Pool{silent, older}, 1, severityOK, "1 worker of an unknown version (format 1), 1 worker of v1.1.0 (format 1)"},
		{[]store.Pool{newer, {ID: "gone", Expired: true}}, 2, severityOK, "1 worker of v1.2.0 (formats 1, 2)"},
		{[]store.Pool{silent}, 2, severityWarning, "1 worker cannot read format 2, in which this build writes jobs with a group, debounce, unique-for, steps or tags: 1 worker of an unknown version (format 1)"},
		{[]store.Pool{older, newer}, 1, severityWarning, "1 worker cannot read a format that another reads: 1 worker of v1.1.0 (format 1), 1 worker of v1.2.0 (formats 1, 2)"},
	} {
		queue := &queueCheck{snapshot: snapshot{pools: c.pools}}
		twoQueues := []*queueCheck{queue, queue}
		if got := diagnoseBuilds(twoQueues, c.written); got.Status != c.status || got.Seen != c.seen {
			t.Errorf("got  %s: %s\nwant %s: %s", got.Status, got.Seen, c.status, c.seen)
		}
	}
}
