package doors

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/containers"
	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web"
)

var binary harness.Binary

func TestMain(m *testing.M) {
	binary = harness.MustBuild(harness.Command)
	containers.Main(m)
}

// A site is a namespace in which the key of full already has a job, for Replace to replace.
type site struct {
	t         *testing.T
	client    *jobs.Client
	namespace string
	codec     jobs.Codec
}

// placeholder is the payload of that job.
const placeholder = "placeholder"

func newSite(t *testing.T) *site { return newSiteWith(t, nil) }

func newSiteWith(t *testing.T, codec jobs.Codec) *site {
	s := &site{t: t, namespace: testredis.Namespace(t), codec: codec}
	c := testkit.Open(t, testredis.URL(t), jobs.Config{Namespace: s.namespace, Timeout: time.Minute, Codec: codec})
	s.use(c)
	return s
}

func (s *site) use(c *jobs.Client) {
	s.client = c
	s.schedule(jobs.Request{Ref: full.Ref, Payload: []byte(placeholder), In: 1000 * time.Hour})
}

func (s *site) must(err error) {
	s.t.Helper()
	testkit.Must(s.t, err)
}

func (s *site) schedule(r jobs.Request) {
	s.t.Helper()
	_, err := s.client.Schedule(s.t.Context(), r)
	s.must(err)
}

// get returns the job that has the key of full.
func (s *site) get() jobs.Info {
	s.t.Helper()
	j, found, err := s.client.Get(s.t.Context(), full.Ref)
	if err != nil || !found {
		s.t.Fatalf("get the job: found %v, %v", found, err)
	}
	return j
}

// dueq runs the command, and returns its output.
func (s *site) dueq(stdin string, args ...string) string {
	s.t.Helper()
	visitSources()
	cmd := exec.CommandContext(s.t.Context(), string(binary), append(args, "--redis", testredis.URL(s.t), "--namespace", s.namespace)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("dueq %q: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

var visitSources = sync.OnceFunc(func() { harness.VisitSources("../..") })

// call calls the HTTP API at a path below the queue of full.
func (s *site) call(method, path string, b body) []byte {
	s.t.Helper()
	handler, err := web.New(s.client, web.Config{BehindLogin: true})
	s.must(err)
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequestWithContext(s.t.Context(), method, "http://localhost/v1/queues/"+full.Queue+path, strings.NewReader(s.encode(b))))
	if w.Code >= 300 {
		s.t.Fatalf("%s %s: %d %s", method, path, w.Code, w.Body)
	}
	return w.Body.Bytes()
}

func (s *site) encode(b body) string {
	text, err := json.Marshal(b)
	s.must(err)
	return string(text)
}

// background calls run until the test ends.
func (s *site) background(run func(context.Context) error) {
	var running sync.WaitGroup
	s.t.Cleanup(running.Wait)
	running.Go(func() {
		if err := run(s.t.Context()); err != nil {
			s.t.Error(err)
		}
	})
}
