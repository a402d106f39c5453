package compat

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

// A shop takes jobs by webhook, and has a producer that schedules and cancels them over HTTP.
type shop struct {
	*testing.T

	calling sync.Mutex // held during a call to api, and while its server is replaced
	api     string

	mu     sync.Mutex
	want   map[string]int // successful runs, by key
	got    map[string]int
	ticks  []time.Time
	offers int
}

// ServeHTTP fails the first attempt of every tenth job. A job's payload is its earliest time.
func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	key, _ := url.PathUnescape(r.Header.Get("Dueq-Job-Key"))
	body, _ := io.ReadAll(r.Body)
	time.Sleep(5 * time.Millisecond) // so that stops meet running jobs
	s.mu.Lock()
	defer s.mu.Unlock()
	if text, isTick := strings.CutPrefix(key, "tick@"); isTick {
		tick, _ := time.Parse(time.RFC3339, text)
		s.ticks = append(s.ticks, tick)
		return
	}
	if earliest, err := strconv.ParseInt(strings.TrimSpace(string(body)), 10, 64); err != nil || began.UnixMilli() < earliest {
		s.Errorf("%s began at %d, with the payload %.40q", key, began.UnixMilli(), body)
	}
	if strings.HasSuffix(key, "0") && r.Header.Get("Dueq-Job-Attempt") == "1" {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	s.got[key]++
}

func (s *shop) call(method, path, body string) {
	s.calling.Lock()
	defer s.calling.Unlock()
	request, _ := http.NewRequest(method, s.api+"/v1/queues/default/jobs"+path, strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.Error(err)
		return
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode >= 300 {
		s.Errorf("%s %s: %s", method, path, text)
	}
}

// produce schedules jobs until ctx ends: some urgent, some large, and some that it cancels a hundred jobs later.
func (s *shop) produce(ctx context.Context) {
	const cancelAfter = 100
	isCancelled := func(i int) bool { return i%7 == 0 }
	for i, end := 1, 0; end == 0 || i <= end+cancelAfter; i++ {
		if end == 0 && ctx.Err() != nil {
			end = i - 1
		}
		if old := i - cancelAfter; old > 0 && isCancelled(old) {
			s.call(http.MethodDelete, fmt.Sprint("/order/", old), "")
		}
		if end > 0 {
			continue
		}
		delay, padding := time.Duration(i%4)*200*time.Millisecond, strings.Repeat(" ", i%11/10*4096)
		if isCancelled(i) {
			delay = time.Hour
		}
		s.call(http.MethodPost, "", fmt.Sprintf(`{"kind":"order","key":%d,"in":%q,"urgent":%t,"payload":"%d%s"}`,
			i, delay, i%13 == 0, time.Now().Add(delay).UnixMilli(), padding))
		s.mu.Lock()
		s.offers = i
		if !isCancelled(i) {
			s.want[strconv.Itoa(i)] = 1
		}
		s.mu.Unlock()
		time.Sleep(time.Millisecond)
	}
}

func (s *shop) awaitProgress() {
	s.mu.Lock()
	before := len(s.got)
	s.mu.Unlock()
	testredis.Eventually(s, "another 150 jobs are done", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.got) >= before+150
	})
}

// Each process is stopped and replaced in turn. Half way, one worker and the leader go back to the release.
func TestARollingUpgradeUnderLoadRunsEveryJobOnce(t *testing.T) {
	t.Parallel()
	testredis.NeedReal(t)
	c, namespace := open(t)
	released := harness.Launcher{Binary: buildReleased(t), URL: testredis.URL(t), Namespace: namespace}
	present := released
	var err error
	harness.VisitSources("../..")
	present.Binary, err = harness.Build(t.Context(), t.TempDir())
	must(t, err)

	s := &shop{T: t, want: map[string]int{}, got: map[string]int{}}
	receiver := httptest.NewServer(s)
	t.Cleanup(receiver.Close)
	commands := map[string][]string{
		"mover": {"mover"}, "serve": {"serve"},
		"worker": {"worker", "--webhook", receiver.URL, "--min-backoff", "50ms", "--lease", "1m"},
	}
	running := map[string]*harness.Process{}
	replace := func(place string, by harness.Launcher) {
		role := strings.TrimRight(place, "123")
		if role == "serve" {
			s.calling.Lock()
			defer s.calling.Unlock()
		}
		if old := running[place]; old != nil {
			must(t, old.Stop(t.Context()))
		}
		p := by.StartFor(t, append(commands[role], "--listen", "127.0.0.1:0")...)
		running[place] = p
		must(t, p.Await(t.Context(), "listening"))
		if role == "serve" {
			s.api = strings.TrimSuffix(regexp.MustCompile(`url="([^"]+)"`).FindStringSubmatch(p.Stderr.String())[1], "/")
		}
	}
	for _, place := range []string{"mover1", "mover2", "worker1", "worker2", "worker3", "serve"} {
		replace(place, released)
	}
	_, err = released.Run(t.Context(), "cron", "set", "tick", "* * * * * *")
	must(t, err)

	ctx, stop := context.WithCancel(t.Context())
	var producing sync.WaitGroup
	defer producing.Wait()
	defer stop()
	producing.Go(func() { s.produce(ctx) })
	for _, step := range []struct {
		place string
		by    harness.Launcher
	}{
		{"worker1", present}, {"mover1", present}, {"worker2", present}, {"mover2", present}, {"serve", present},
		{"worker1", released}, {"mover2", released}, {"mover1", present}, {"serve", released},
		{"worker3", present}, {"worker1", present}, {"serve", present}, {"mover2", present},
	} {
		s.awaitProgress()
		replace(step.place, step.by)
	}
	s.awaitProgress()
	stop()
	producing.Wait()
	_, err = c.RemoveCron(t.Context(), "", "tick")
	must(t, err)
	testredis.Eventually(t, "the queue is empty", func() bool {
		q, err := c.Queue(t.Context(), "")
		return err == nil && q.Scheduled+q.Ready+q.Processing+q.Dead == 0
	})
	s.check(c)
}

func (s *shop) check(c *jobs.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Logf("%d jobs and %d ticks", s.offers, len(s.ticks))
	if diff := cmp.Diff(s.want, s.got); diff != "" {
		s.Errorf("runs by key (-want +got):\n%s", diff)
	}
	slices.SortFunc(s.ticks, time.Time.Compare)
	for i := 1; i < len(s.ticks); i++ {
		if gap := s.ticks[i].Sub(s.ticks[i-1]); gap != time.Second {
			s.Errorf("the tick at %v came %v after the one before", s.ticks[i], gap)
		}
	}
	if len(s.ticks) < 2 {
		s.Errorf("got %d ticks, want one a second", len(s.ticks))
	}
	findings, err := c.Diagnose(s.Context())
	must(s.T, err)
	for _, f := range findings {
		if (f.Check == "data" || f.Check == "builds") && f.Status != jobs.SeverityOK {
			s.Errorf("doctor: %+v", f)
		}
	}
}
