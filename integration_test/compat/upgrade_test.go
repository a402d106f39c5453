package compat

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// upgradeUnderLoad follows the changelog's steps while jobs keep coming. Each must run once, and none early.
func upgradeUnderLoad(s *shop, present harness.Binary) {
	const delay = 300 * time.Millisecond
	upgraded, journal := s.old, filepath.Join(s.TempDir(), "ran")
	upgraded.Binary = present
	work := []string{"worker", "--with-mover", "--exec", `echo "$DUEQ_JOB_KEY $(date +%s%3N)" >> ` + journal}

	var api atomic.Value
	serve := func(l harness.Launcher) *harness.Process {
		addr := fmt.Sprint("127.0.0.1:", testredis.FreePort(s))
		p := l.StartFor(s.T, "serve", "--listen", addr)
		must(s.T, p.Await(s.Context(), "listening"))
		api.Store("http://" + addr + "/v1/queues/default/jobs")
		return p
	}
	ran := func() (lines []string) {
		text, _ := os.ReadFile(journal) // there is none until a job has run
		return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	}
	var (
		notBefore []time.Time // by key
		offered   atomic.Int64
		finished  atomic.Bool
		producer  sync.WaitGroup
	)
	offerMore := func() {
		want := offered.Load() + 50
		testredis.Eventually(s, "more jobs are scheduled", func() bool { return offered.Load() >= want })
	}
	run := func(args ...string) {
		_, err := upgraded.Run(s.Context(), args...)
		must(s.T, err)
	}

	oldServer := serve(s.old)
	oldWorkers := []*harness.Process{s.old.StartFor(s.T, work...), s.old.StartFor(s.T, work...)}
	defer producer.Wait()
	defer finished.Store(true)
	producer.Go(func() {
		for ; !finished.Load(); time.Sleep(5 * time.Millisecond) {
			body := fmt.Sprintf(`{"kind":"hook","key":"%d","in":"%v"}`, len(notBefore), delay)
			notBefore = append(notBefore, time.Now().Add(delay).Truncate(time.Millisecond))
			response, err := http.Post(api.Load().(string), "", strings.NewReader(body)) //nolint:noctx // the server is the test's own
			if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusCreated {
				s.Errorf("%s: %v, %v", body, response, err)
				return
			}
			offered.Add(1)
		}
	})
	testredis.Eventually(s, "the released workers run jobs", func() bool { return len(ran()) >= 50 })

	run("doctor")
	for _, worker := range oldWorkers {
		must(s.T, worker.Stop(s.Context()))
	}
	offerMore()
	upgraded.StartFor(s.T, work...)
	upgraded.StartFor(s.T, work...)
	offerMore()
	serve(upgraded)
	offerMore()
	must(s.T, oldServer.Stop(s.Context()))
	run("doctor", "--repair")
	offerMore()
	finished.Store(true)
	producer.Wait()

	testredis.Eventually(s, "the queue is empty", func() bool {
		q := s.queue()
		return q.Scheduled+q.Ready+q.Processing == 0
	})
	runs := make([]int, len(notBefore))
	for _, line := range ran() {
		key, at, _ := strings.Cut(line, " ")
		n, _ := strconv.Atoi(key)
		ms, err := strconv.ParseInt(at, 10, 64)
		if runs[n]++; err == nil && time.UnixMilli(ms).Before(notBefore[n]) { // only GNU date has %3N
			s.Errorf("job %d ran at %v, before %v", n, time.UnixMilli(ms), notBefore[n])
		}
	}
	for n, count := range runs {
		if count != 1 {
			s.Errorf("job %d ran %d times", n, count)
		}
	}
}
