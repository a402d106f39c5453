package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/chaos/check"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

const storeDir = "../../internal/store"

// runChaos returns the report of a run, and its verdict.
func runChaos(t *testing.T, args ...string) (*check.Report, error) {
	t.Helper()
	if _, err := exec.LookPath(redisBinary()); err != nil || runtime.GOOS == "windows" || os.Getenv("DUEQ_TEST_REDIS") == "embedded" {
		testredis.Missing(t, "redis-server, on a Unix system")
	}
	// Listing the node's sources tells "go test" that a cached result depends on them.
	for _, dir := range []string{"node", "../../internal", "../../leader", "../../mover", "../../pool"} {
		_ = filepath.WalkDir(dir, func(string, fs.DirEntry, error) error { return nil })
	}
	s, err := parse(args)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	node, err := build(t.Context(), dir, s.breaks)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), s.limit)
	defer cancel()
	verdict := chaos(ctx, s, node, dir, t.Output())
	faults, _ := os.ReadFile(filepath.Join(dir, check.FaultLog))
	t.Logf("faults:\n%s", faults)
	report, err := check.Dir(os.DirFS(dir))
	if err != nil {
		t.Fatal(errors.Join(verdict, err))
	}
	return report, verdict
}

func TestShortRun(t *testing.T) {
	t.Parallel()
	all := os.Getenv("DUEQ_TEST_ALL") == "1" // then PostgreSQL and PHP must be installed
	r, err := runChaos(t, "-seed=1", "-jobs=10000", fmt.Sprint("-outbox=", all), fmt.Sprint("-php=", all))
	if err != nil {
		t.Fatal(err)
	}
	const slowLinkSorts = 3 * 2 // roles, and kinds
	if len(r.Faults) != len(sortsOf(single))+slowLinkSorts || r.Done == 0 || r.Cancelled == 0 || r.Retries == 0 || r.Dead["permanent"] == 0 ||
		r.Dead["expired"] == 0 || r.Limited == 0 || r.Pauses == 0 || r.Ticks == 0 || r.BulkCancelled == 0 || r.Recoveries == 0 ||
		r.Grouped == 0 || r.Revived == 0 || r.Debounced == 0 || r.Members == 0 || r.Summaries == 0 || r.Renewals == 0 || r.Items == 0 ||
		r.CronPauses == 0 || all && (r.Rows == 0 || r.FromPHP == 0) {
		t.Error("the run left out a sort of fault or of outcome")
	}
}

func TestCheckerObjectsToBrokenTransitions(t *testing.T) {
	t.Parallel()
	wantObjections(t, []check.Rule{check.Lost, check.Early, check.Cancelled, check.Leftover, check.LateRecovery, check.Stuck, check.Stale},
		"-faults=1", "-break=recover,move,cancel,forget,late,stuck,debounce")
}

func TestCheckerObjectsToBrokenLinesChainsAndDigests(t *testing.T) {
	t.Parallel()
	wantObjections(t, []check.Rule{check.OutOfOrder, check.MissedChain, check.WrongItems, check.PausedTick},
		"-faults=0", "-break=skip,rename,gather,pause")
}

func TestCheckerObjectsToBrokenFlowControl(t *testing.T) {
	t.Parallel()
	wantObjections(t, []check.Rule{check.Paused, check.TooFast, check.TooMany, check.MissingTick, check.Miscounted, check.Survived,
		check.OutOfOrder, check.GroupPaused, check.GroupTooFast, check.GroupTooMany, check.Overlap, check.Repeated,
		check.Replayed, check.LostSignal, check.WrongResult, check.TooSoon},
		"-faults=0", "-break=gate,tick,bulk,order,groups,follow,unique,steps,signal,result,after")
}

func wantObjections(t *testing.T, rules []check.Rule, args ...string) {
	t.Helper()
	r, err := runChaos(t, append(args, "-seed=1", "-jobs=3000")...)
	if !errors.Is(err, errObjection) {
		t.Fatalf("got %v, want an objection", err)
	}
	for _, rule := range rules {
		if len(r.Violations[rule]) == 0 {
			t.Errorf("no violation of the rule %q", rule)
		}
	}
}

func TestBreaksFitTheScripts(t *testing.T) {
	for name := range breaks {
		if _, err := writeOverlay(storeDir, t.TempDir(), name); err != nil {
			t.Error(err)
		}
	}
	// The first patch removes the text that the second needs.
	if _, err := writeOverlay(storeDir, t.TempDir(), "move,move"); err == nil || !strings.Contains(err.Error(), "update the patch") {
		t.Errorf("with the text gone: got %v, want a refusal", err)
	}
}

func TestPlanIsSeededAndHitsATargetOnceAtATime(t *testing.T) {
	sorts, count := sortsOf(single), map[string]int{"redis": 1, "producer": 2, "mover": 3, "worker": 5}
	faults := plan(7, sorts, count, 200, time.Minute)
	if !slices.Equal(faults, plan(7, sorts, count, 200, time.Minute)) || slices.Equal(faults, plan(8, sorts, count, 200, time.Minute)) {
		t.Error("the seed does not decide the plan")
	}
	freeAt := map[target]time.Duration{}
	for _, f := range faults {
		if f.at < freeAt[f.target] {
			t.Errorf("%+v begins before the target's last fault ends", f)
		}
		freeAt[f.target] = f.at + f.lasts
	}
}
