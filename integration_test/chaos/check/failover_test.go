package check_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/dueq-go/dueq/integration_test/chaos/check"
)

func TestAFailoverExcusesOnlyWhatItCanHaveLost(t *testing.T) {
	const (
		accepted  = "offer 10s 1 20s 0 -\nanswer 11s 1 0 0 =k\n"
		cancelled = accepted + "cancel 15s 1 0 0 -\ncancelled 15s 1 0 0 scheduled\n"
		row       = "row 10s 1 0 0 -\n"
	)
	once := "claim 20s 1 20s 0 -\nstart 20s 1 20s 1 intact\nend 30s 1 0 2 done\n"
	twice := once + "claim 50s 1 50s 0 -\nstart 50s 1 20s 1 intact\nend 51s 1 0 5 done\n"
	for name, c := range map[string]struct {
		calls, runs string
		failover    int // the second before which it ends
		want        check.Rule
	}{
		"a schedule in it":                   {accepted, "", 11, check.Lost},
		"a schedule before it":               {accepted, "", 13, check.Lost},
		"a schedule after it":                {accepted, "", 9, check.Lost},
		"a committed row":                    {row + accepted, "", 11, check.Lost},
		"a cancel in it":                     {cancelled, once, 15, check.Cancelled},
		"a cancel before it":                 {cancelled, once, 17, check.Cancelled},
		"a claim in it":                      {accepted, twice, 20, ""},
		"an acknowledgement in it":           {accepted, twice, 31, ""},
		"a run that spans it":                {accepted, twice, 25, check.Repeated},
		"an acknowledgement well before it":  {accepted, twice, 35, check.Repeated},
		"a claim from the primary that went": {cancelled, once, 20, check.Cancelled},
	} {
		log := fmt.Sprintf("failover redis %ds %ds\n", c.failover-1, c.failover)
		r, err := check.Dir(files{"producer1.1.journal": c.calls, "worker1.1.journal": c.runs, check.FaultLog: log}.dir())
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := slices.Collect(maps.Keys(r.Violations)); fmt.Sprint(got) != "["+string(c.want)+"]" {
			t.Errorf("%s: violations %v, want [%s]", name, r.Violations, c.want)
		}
	}
}
