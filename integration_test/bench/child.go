package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
)

// A result is what a child printed, and what the parent knows besides.
type result struct {
	workload.Result
	jobs   int
	peakMB float64
}

func (r result) rate() float64 { return float64(r.jobs) / r.Seconds }

// start starts a child and waits until it is ready. The function it returns waits for its result.
func (b *bench) start(t workload.Task) func() result {
	t.Addr, t.Profile = cmp.Or(t.Addr, b.redis.Addr()), b.profile
	cmd := exec.CommandContext(b.ctx, b.program("dueq"))
	if t.System == "bullmq" {
		cmd = exec.CommandContext(b.ctx, "node", "bullmq/child.mjs")
	}
	text, err := json.Marshal(t)
	check(err)
	cmd.Env, cmd.Stderr = append(os.Environ(), workload.TaskVariable+"="+string(text)), os.Stderr
	pipe, err := cmd.StdoutPipe()
	check(cmp.Or(err, cmd.Start()))
	out := bufio.NewReader(pipe)
	_, _ = out.ReadString('\n') // a child that fails is reported below
	return func() result {
		r := result{jobs: t.Jobs}
		readErr := json.NewDecoder(out).Decode(&r)
		if err := cmp.Or(cmd.Wait(), readErr); err != nil {
			check(fmt.Errorf("%s %s: %w", t.System, t.Verb, err))
		}
		if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
			r.peakMB = float64(usage.Maxrss) / 1024
		}
		return r
	}
}

func (b *bench) do(t workload.Task) result { return b.start(t)() }

// load schedules jobs that fall due at one instant, and returns once they have.
// All must be stored before that instant, or they would skip the sorted set; so
// it takes a guess at their rate, and tries again if that was too high.
func (b *bench) load(t workload.Task, rate float64, undo func()) result {
	t.Verb = "schedule"
	for ; ; rate /= 2 {
		due := time.Now().Add(700*time.Millisecond + time.Duration(1.3*float64(t.Jobs)/rate*float64(time.Second)))
		t.DueAt = due.Truncate(time.Second).Add(time.Second).UnixMilli() // some peers know only whole seconds
		r := b.do(t)
		if left := time.Until(time.UnixMilli(t.DueAt)); left > 0 {
			time.Sleep(left)
			return r
		}
		undo()
	}
}

// drain runs the jobs that are due, and also returns the µs of Redis CPU for each.
func (b *bench) drain(t workload.Task) (result, float64) {
	t.Verb = "work"
	before := b.redis.cpu()
	r := b.do(t)
	return r, (b.redis.cpu() - before) / float64(t.Jobs)
}

// lateness schedules 1,000 jobs a second for five seconds, each two seconds ahead, beside an idle worker.
func (b *bench) lateness(system string) []float64 {
	const n = 5000
	worker := b.start(workload.Task{System: system, Verb: "work", Jobs: n, Parallel: 50})
	b.do(workload.Task{System: system, Verb: "schedule", Jobs: n, Parallel: 10, Delay: 2000, Rate: 1000, Generated: true})
	return worker().Lateness
}

// program is where the child program that is built against a version of dueq goes.
func (b *bench) program(version string) string { return filepath.Join(b.dir, "child-"+version) }

// command runs a tool to its end, and shows its complaints.
func (b *bench) command(name string, args ...string) error {
	cmd := exec.CommandContext(b.ctx, name, args...)
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}
