package check_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/integration_test/chaos/check"
)

func TestRulesOfGroupsAndDebounce(t *testing.T) {
	const (
		p, a, b, faults = "producer1.1.journal", "worker1.1.journal", "worker2.1.journal", check.FaultLog
		line            = "limits 1s 2 1000 2 groups\n" +
			"group 10s 1 0 1 ordered\noffer 10s 1 10s 0 -\nanswer 10s 1 0 0 =1\ngroup 10s 2 0 1 ordered\noffer 10s 2 10s 0 -\nanswer 10s 2 0 0 =2\n"
		calls = "debounce 10s 10 0 0 -\ndebounced 10s 10 0 0 -\ndebounce 12s 11 0 0 -\ndebounced 12s 11 0 0 -\n"
	)
	run := func(event, job, from, to string) string {
		return strings.NewReplacer("EVENT", event, "JOB", job, "FROM", from, "TO", to).
			Replace("claim FROM JOB FROM 0 -\nEVENT FROM JOB 10s 1 intact\nend TO JOB 0 2 done\n")
	}
	first, old := run("start", "1", "11s", "13s"), run("index", "10", "11s", "13s")

	for name, c := range map[string]struct {
		files files
		want  []check.Rule
	}{
		"in order":            {files{p: line, a: first, b: run("start", "2", "13s", "14s")}, nil},
		"overlapping":         {files{p: line, a: first, b: run("start", "2", "12s", "14s")}, []check.Rule{check.OutOfOrder}},
		"swapped":             {files{p: line, a: first, b: run("start", "2", "10s", "10s")}, []check.Rule{check.OutOfOrder}},
		"stuck":               {files{p: line, a: first, b: run("start", "2", "30s", "31s")}, []check.Rule{check.Stuck}},
		"held up by a fault":  {files{p: line, a: first, b: run("start", "2", "30s", "31s"), faults: "kill worker3.1 14s 15s\n"}, nil},
		"in a pause":          {files{p: line + "paused 12s 0 0 0 1\n", a: first, b: run("start", "2", "13s", "14s")}, []check.Rule{check.GroupPaused}},
		"followed up":         {files{p: calls, a: old, b: run("index", "11", "13s", "14s")}, nil},
		"last call dropped":   {files{p: calls, a: old}, []check.Rule{check.Stale}},
		"stale run ends last": {files{p: calls, a: old, b: run("index", "11", "12s", "12s")}, []check.Rule{check.Overlap, check.Stale}},
		"its worker was lost": {files{p: calls, a: run("index", "10", "11s", "40s"), b: run("index", "11", "25s", "26s"), faults: "freeze worker1.1 11s 39s\n"}, nil},
	} {
		r, err := check.Dir(c.files.dir())
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := slices.Sorted(maps.Keys(r.Violations)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, r.Violations, c.want)
		}
	}
}
