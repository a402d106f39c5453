package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/admin"
)

// A laravelSetup is a queue connection, and the flags of its four workers.
type laravelSetup struct {
	title, connection string
	flags             []string
}

var laravelSetups = []laravelSetup{
	{"dueq", "dueq", nil},
	{"Laravel's Redis driver", "redis", nil},
	{"The same with `--sleep=0.01`", "redis", []string{"--sleep=0.01"}},
}

// measureLaravel runs one application with the same job class on each connection.
func (b *bench) measureLaravel() {
	launcher := b.buildCommand()
	launcher.Dir = filepath.Join(b.dir, "laravel")
	manifest, err := os.ReadFile("../../jobs/php/composer.json")
	check(errors.Join(err, os.CopyFS(launcher.Dir, os.DirFS("../languages/testdata/laravel")), harness.InstallPHP("../..", launcher.Dir, ""),
		os.Mkdir(launcher.Dir+"/vendor/composer", 0o700), os.WriteFile(launcher.Dir+"/vendor/composer/installed.json", fmt.Appendf(nil, "[%s]", manifest), 0o600)))

	const figures = 5
	results := make([][figures][]float64, len(laravelSetups))
	for range b.rounds {
		for i, setup := range laravelSetups {
			progress("laravel: %s", setup.title)
			dispatched, drained, lateness := b.runLaravel(launcher, setup)
			for j, v := range [figures]float64{dispatched, drained, median(lateness), quantile(lateness, 0.99), percentEarly(lateness)} {
				results[i][j] = append(results[i][j], v)
			}
		}
	}
	rows := [][]string{{"Connection", "Dispatch, jobs/s", "Drain, jobs/s", "Lateness p50, ms", "p99, ms", "Start early, %"}}
	for i, setup := range laravelSetups {
		row := []string{setup.title}
		for _, values := range results[i] {
			row = append(row, figure(median(values)))
		}
		rows = append(rows, row)
	}
	printTable(rows)
}

// runLaravel dispatches a backlog, drains it, and then has the same workers run delayed jobs.
func (b *bench) runLaravel(dueq harness.Launcher, setup laravelSetup) (dispatched, drained float64, lateness []float64) {
	const delayed = 500
	s, n := b.newScene(1), b.jobs/2
	defer s.end()
	var started []*harness.Process
	start := func(l harness.Launcher, args ...string) *harness.Process {
		p, err := l.Start(args...)
		check(err)
		started = append(started, p)
		return p
	}
	defer func() {
		for _, p := range started {
			p.Kill()
		}
	}()
	serve := start(dueq, "serve", "--listen", "127.0.0.1:0")
	check(serve.Await(b.ctx, "http://"))
	dueq.Env = []string{"QUEUE_CONNECTION=" + setup.connection, "REDIS_URL=redis://" + b.redis.Addr()}
	php := dueq
	php.Binary, php.Env = "php", append([]string{"DUEQ_URL=" + regexp.MustCompile(`http://[\d.:]+`).FindString(serve.Stderr.String())}, dueq.Env...)
	dispatch := func(n int, code string) {
		_, err := php.Run(b.ctx, "artisan", "do", fmt.Sprintf("for ($i = 0; $i < %d; $i++) %s", n, code))
		check(err)
	}

	began := time.Now()
	dispatch(n, "Timed::dispatch()")
	dispatched, began = float64(n)/time.Since(began).Seconds(), time.Now()
	if setup.connection == "dueq" {
		start(dueq, "worker", "--with-mover", "--resident", "--concurrency", "4", "--log-level", "warn", "--exec", "exec php artisan queue:work --quiet")
	} else {
		for range 4 {
			start(php, append([]string{"artisan", "queue:work", "--quiet"}, setup.flags...)...)
		}
	}
	s.until(func() bool {
		time.Sleep(50 * time.Millisecond)
		q, err := admin.New(s.client).Queue(b.ctx, "default")
		theirs, badKeys := redis.Int(b.redis.conn.Do("EXISTS", "queues:default", "queues:default:reserved"))
		if check(errors.Join(err, badKeys)); q.Dead > 0 {
			check(errors.New("jobs have died: " + started[1].Stderr.Tail(5)))
		}
		return q.Scheduled+q.Ready+q.Processing+theirs == 0
	})
	drained = float64(n) / time.Since(began).Seconds()

	dispatch(delayed, "{ $due = now()->addMilliseconds(3000 + 20 * $i); Timed::dispatch((float) $due->format('U.u'))->delay($due); }")
	s.until(func() bool {
		time.Sleep(200 * time.Millisecond)
		text, _ := os.ReadFile(dueq.Dir + "/log") // the first job makes it
		return bytes.Count(text, []byte("\n")) >= delayed
	})
	for _, seconds := range takeNumbers(dueq.Dir + "/log") {
		lateness = append(lateness, 1000*seconds)
	}
	return dispatched, drained, lateness
}
