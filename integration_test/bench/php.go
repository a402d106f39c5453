package main

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/jobs"
)

// slowBoot stands for a framework. It sleeps, so that the command for each job is not also short of cores.
const slowBoot = `usleep(150000);
eval('namespace app\job;
class CloseOrder {
    static $runs = 0;
    function setPayload($args) {}
    function preform() {
        self::$runs++ % 1000 or file_put_contents("memory", memory_get_peak_usage() / 1e6 . "\n", FILE_APPEND);
        return true;
    }
}');`

// measurePHP has the stock binary run the manual's script, and one that speaks the protocol itself, four at once.
func (b *bench) measurePHP() {
	launcher := b.buildCommand()
	launcher.Dir = filepath.Join(b.dir, "php")
	check(harness.InstallPHP("../..", launcher.Dir, slowBoot))
	for name, path := range map[string]string{"package.php": "../../docs/run-job.php", "bare.php": "../legacy/testdata/app/released-run-job.php"} {
		script, err := os.ReadFile(path)
		check(errors.Join(err, os.WriteFile(filepath.Join(launcher.Dir, name), script, 0o600)))
	}
	rows := [][]string{{"Four PHP processes", "Jobs", "Jobs/s", "Worker's peak memory, MB", "A PHP heap's peak, MB"}}
	run := func(title, script string, n int, flags ...string) {
		progress("php: %s, %d jobs", title, n)
		r := b.drainByCommand(launcher, n, append([]string{"worker", "--exec", "exec php " + script, "--concurrency", "4", "--log-level", "warn"}, flags...))
		rows = append(rows, []string{title, figure(float64(n)), figure(r.rate()), figure(r.peakMB), figure(quantile(takeNumbers(launcher.Dir+"/memory"), 1))})
	}
	run("One for each job", "bare.php", 200)
	for range b.rounds {
		run("Resident, the bare protocol", "bare.php", b.jobs, "--resident")
		run("Resident, the package", "package.php", b.jobs, "--resident")
	}
	run("Resident, the package", "package.php", 10*b.jobs, "--resident")
	printTable(rows)
}

// takeNumbers reads a file of numbers, and removes it.
func takeNumbers(path string) (numbers []float64) {
	text, err := os.ReadFile(path)
	check(errors.Join(err, os.Remove(path)))
	for word := range strings.FieldsSeq(string(text)) {
		n, err := strconv.ParseFloat(word, 64)
		check(err)
		numbers = append(numbers, n)
	}
	return numbers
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
