package main

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/jobs"
)

// slowBoot stands for a framework. It sleeps, so that the command for each job is not also short of cores.
const slowBoot = `<?php
namespace app\job;
usleep(150000);
class CloseOrder { function setPayload($args) {} function preform() { return true; } }
`

// measurePHP has the stock binary run the manual's script, four at once.
func (b *bench) measurePHP() {
	launcher := b.buildCommand()
	launcher.Dir = b.dir
	script, err := os.ReadFile("../../docs/run-job.php")
	check(errors.Join(err, os.WriteFile(filepath.Join(b.dir, "run-job.php"), script, 0o600), os.Mkdir(filepath.Join(b.dir, "vendor"), 0o700),
		os.WriteFile(filepath.Join(b.dir, "vendor", "autoload.php"), []byte(slowBoot), 0o600)))
	rows := [][]string{{"Four PHP processes", "Jobs", "Jobs/s", "Worker's peak memory, MB"}}
	for _, run := range []struct {
		jobs     int
		resident bool
	}{{200, false}, {b.jobs, true}, {10 * b.jobs, true}} {
		title, args := "One for each job", []string{"worker", "--exec", "exec php run-job.php", "--concurrency", "4", "--log-level", "warn"}
		if run.resident {
			title, args = "Resident", append(args, "--resident")
		}
		progress("php: %s, %d jobs", title, run.jobs)
		r := b.drainByCommand(launcher, run.jobs, args)
		rows = append(rows, []string{title, figure(float64(run.jobs)), figure(r.rate()), figure(r.peakMB)})
	}
	printTable(rows)
}

// drainByCommand times a worker from the start of its process until n jobs are done.
func (b *bench) drainByCommand(launcher harness.Launcher, n int, args []string) result {
	s := b.newScene(1)
	defer s.end()
	s.kinds[0] = jobs.Define[workload.Order](`app\job\CloseOrder`)
	s.fill(0, n, time.Now(), groupShape{})
	s.startMover()
	start := time.Now()
	p, err := launcher.Start(args...)
	check(err)
	defer p.Kill()
	s.until(func() bool {
		totals := s.queue(0).Totals
		if !p.Running() || totals[jobs.EventFailed]+totals[jobs.EventDead] > 0 {
			check(errors.New("the worker failed: " + p.Stderr.Tail(5)))
		}
		time.Sleep(50 * time.Millisecond)
		return totals[jobs.EventDone] == int64(n)
	})
	r := result{jobs: n, peakMB: peakMemory(p.PID())}
	r.Seconds = time.Since(start).Seconds()
	return r
}
