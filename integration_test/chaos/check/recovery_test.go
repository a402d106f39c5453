package check_test

import (
	"fmt"
	"testing"

	"github.com/dueq-go/dueq/integration_test/chaos/check"
)

func TestRecoveryBound(t *testing.T) {
	const killed = "kill worker1.1 100s 101s\n"
	for name, c := range map[string]struct {
		faults string
		second string // the journal of the mover that does not lead at first
		latest int    // the last second in which the worker's pool may be seen
	}{
		"killed":                            {killed, "", 112},
		"frozen":                            {"freeze worker1.1 100s 120s\n", "", 112},
		"cut off":                           {"cut worker1.1 100s 120s\n", "", 112},
		"a starved leader":                  {killed + "starve mover1.1 90s 130s\n", "", 112},
		"a starved leader is replaced":      {killed + "starve mover1.1 90s 130s\n", "lead 105s 0 0 0 -\n", 112},
		"slow links":                        {killed + "delay mover1.1 90s 130s\nthrottle mover1.1 90s 130s\n", "", 112},
		"a follower frozen":                 {killed + "freeze mover2.1 105s 110s\n", "", 112},
		"the leader stopped":                {killed + "stop mover1.1 105s 110s\n", "lead 105s 0 0 0 -\n", 112},
		"the leader killed":                 {killed + "kill mover1.1 105s 110s\n", "lead 108s 0 0 0 -\n", 121},
		"the leader killed long before":     {killed + "kill mover1.1 50s 55s\n", "lead 53s 0 0 0 -\n", 112},
		"the leader frozen briefly":         {killed + "freeze mover1.1 105s 107s\n", "", 119},
		"the leader frozen and replaced":    {killed + "freeze mover1.1 105s 111s\n", "lead 108s 0 0 0 -\n", 121},
		"the next leader was cut off":       {killed + "cut mover2.1 101s 104s\nstop mover1.1 105s 110s\n", "lead 105s 0 0 0 -\n", 116},
		"the next leader has just started":  {killed + "stop mover1.1 105s 110s\n", "up 104s 0 0 8 -\nlead 105s 0 0 0 -\n", 116},
		"Redis away":                        {killed + "kill redis 105s 107s\n", "", 119},
		"Redis away, and the lock with it":  {killed + "kill redis 105s 110s\n", "lead 111s 0 0 0 -\n", 126},
		"Redis away after the bound passed": {killed + "kill redis 114s 116s\n", "", 112},
	} {
		t.Run(name, func(t *testing.T) {
			for late, seen := range []int{c.latest, c.latest + 1} {
				r, err := check.Dir(files{
					"worker1.1.journal": "up 1s 0 0 7 -\n", "mover1.1.journal": "up 1s 0 0 6 -\nlead 2s 0 0 0 -\n", "mover2.1.journal": c.second,
					check.FaultLog: c.faults, check.PoolLog: fmt.Sprintf("%ds %[1]ds 7\n200s 200s 9\n", seen),
				}.dir())
				if err != nil {
					t.Fatal(err)
				}
				if got := len(r.Violations[check.LateRecovery]); got != late {
					t.Errorf("seen at %d s: %d late recoveries, want %d", seen, got, late)
				}
			}
		})
	}
}

func TestAPoolThatIsBackIsNoLateRecovery(t *testing.T) {
	for _, fault := range []string{"freeze worker1.1 100s 114s\n", "kill worker1.1 100s 101s\n"} {
		r, err := check.Dir(files{
			"worker1.1.journal": "up 1s 0 0 7 -\n", "worker1.2.journal": "up 114s 0 0 7 -\n", check.FaultLog: fault, check.PoolLog: "113s 115s 7\n",
		}.dir())
		if err != nil || len(r.Violations) > 0 {
			t.Errorf("%q: got %v, %v, want no violation", fault, r, err)
		}
	}
}
