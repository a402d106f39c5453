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
	t.Addr, t.Unconfirmed = cmp.Or(t.Addr, b.redis.Addr()), b.unconfirmed
	if b.profile != "" {
		t.Profile = b.profile + t.System + "-" + t.Verb
	}
	cmd := exec.CommandContext(b.ctx, b.program("dueq"))
	switch t.System {
	case "released":
		cmd = exec.CommandContext(b.ctx, b.program("released"))
	case "bullmq":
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
