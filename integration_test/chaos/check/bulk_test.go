package check_test

import (
	"fmt"
	"testing"

	"github.com/dueq-go/dueq/integration_test/chaos/check"
)

func TestBulkCancelRules(t *testing.T) {
	const cut = "cut producer1.1 9s 11s\n"
	var lot string
	for id := 1; id <= 3; id++ {
		lot += fmt.Sprintf("lot 1s %[1]d 0 5 -\noffer 1s %[1]d 0 0 -\nanswer 2s %[1]d 0 0 =k%[1]d\n", id)
	}
	calls := func(first int, word string, second int) string {
		return fmt.Sprintf("bulk 10s 5 0 0 -\nbulked 11s 5 0 %d %s\nbulk 20s 5 0 0 -\nbulked 21s 5 0 %d ok\n", first, word, second)
	}
	claimed := func(at int) string { return fmt.Sprintf("claim 30s 1 %ds 0 -\nstart 30s 1 0 1 intact\n", at) }
	for name, c := range map[string]struct {
		calls, runs, faults string
		want                check.Rule
	}{
		"all counted":                     {calls: calls(3, "ok", 0)},
		"too few":                         {calls: calls(2, "ok", 0), want: check.Miscounted},
		"too few on a slow link":          {calls: calls(2, "ok", 0), faults: "delay producer1.1 9s 11s\n", want: check.Miscounted},
		"too many":                        {calls: calls(4, "ok", 0), want: check.Miscounted},
		"one left":                        {calls: calls(2, "ok", 1), want: check.Miscounted},
		"one counted and left":            {calls: calls(3, "ok", 1), want: check.Miscounted},
		"the rest after an error":         {calls: calls(2, "error", 1)},
		"uncounted after an error":        {calls: calls(1, "error", 1), want: check.Miscounted},
		"a reply lost":                    {calls: calls(1, "ok", 0), faults: cut},
		"counted twice in a fault":        {calls: calls(2, "error", 2), faults: cut, want: check.Miscounted},
		"claimed before it returned":      {calls: calls(3, "ok", 0), runs: claimed(11)},
		"claimed after it returned":       {calls: calls(3, "ok", 0), runs: claimed(12), want: check.Survived},
		"claimed after a call in a cut":   {calls: calls(2, "ok", 1), runs: claimed(12), faults: cut},
		"claimed after the call after it": {calls: calls(2, "ok", 1), runs: claimed(22), faults: cut, want: check.Survived},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := check.Dir(files{"producer1.1.journal": lot + c.calls, "worker1.1.journal": c.runs, check.FaultLog: c.faults}.dir())
			if err != nil {
				t.Fatal(err)
			}
			wantViolation(t, r, c.want)
		})
	}
}
