package compat

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// releasedCommit is the latest release.
const releasedCommit = "80de09b"

func buildReleased(t *testing.T) harness.Binary {
	t.Helper()
	dir := t.TempDir()
	if runtime.GOOS == "windows" {
		t.Skip("the released worker's command is for a POSIX shell")
	}
	if err := exec.CommandContext(t.Context(), "git", "-C", "../..", "archive", "-o", filepath.Join(dir, "source.tar"), releasedCommit).Run(); err != nil {
		t.Skipf("this needs git and the commit %s: %v", releasedCommit, err)
	}
	build := exec.CommandContext(t.Context(), "sh", "-ec", "tar -xf source.tar; go build -buildvcs=false -o released ./cmd/dueq")
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the released commit: %v\n%s", err, out)
	}
	return harness.Binary(filepath.Join(dir, "released"))
}

// A shop is what the released binary leaves in a namespace, and this build's worker on it.
type shop struct {
	*testing.T
	client *jobs.Client
	old    harness.Launcher

	mu  sync.Mutex
	ran map[string][]string // keys by group, in the order in which this build ran them
}

func newShop(t *testing.T, released harness.Binary) *shop {
	t.Parallel()
	c, namespace := open(t)
	return &shop{T: t, client: c, old: harness.Launcher{Binary: released, URL: testredis.URL(t), Namespace: namespace}, ran: map[string][]string{}}
}

// oldImport has the released binary import n jobs, each with the given fields beside its key.
func (s *shop) oldImport(name string, n int, fields string) (keys []string, err error) {
	var lines strings.Builder
	for i := range n {
		keys = append(keys, fmt.Sprint(name, i))
		fmt.Fprintf(&lines, `{"kind":"hook","key":%q%s}`+"\n", keys[i], fields)
	}
	file := filepath.Join(s.TempDir(), "jobs.jsonl")
	must(s.T, os.WriteFile(file, []byte(lines.String()), 0o600))
	_, err = s.old.Run(s.Context(), "import", file)
	return keys, err
}

func (s *shop) queue() admin.Queue {
	q, err := admin.New(s.client).Queue(s.Context(), "")
	must(s.T, err)
	return q
}

// finish runs this build's worker and mover until only so many jobs are left, all scheduled. It returns what ran.
func (s *shop) finish(scheduled int) map[string][]string {
	var (
		r       jobs.Registry
		running sync.WaitGroup
	)
	jobs.Define[[]byte]("hook").Handle(&r, func(_ context.Context, j *jobs.Job[[]byte]) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ran[j.Group] = append(s.ran[j.Group], j.Key)
		return nil
	})
	ctx, stop := context.WithCancel(s.Context())
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := pool.Run(ctx, s.client, &r, pool.Config{WithMover: true}); err != nil {
			s.Error(err)
		}
	})
	testredis.Eventually(s, "the queue is worked off", func() bool {
		q := s.queue()
		return q.Ready+q.Processing+q.Dead == 0 && q.Scheduled == scheduled
	})
	return s.ran
}

func TestThisBuildGoesOnFromTheReleasedOne(t *testing.T) {
	t.Parallel()
	testredis.NeedReal(t)
	released := buildReleased(t)

	present, err := harness.Build(t.Context(), t.TempDir())
	must(t, err)

	t.Run("under load", func(t *testing.T) { upgradeUnderLoad(newShop(t, released), present) })
	t.Run("where that was killed", func(t *testing.T) {
		s := newShop(t, released)
		plain, err1 := s.oldImport("plain", 20, `,"tags":["t"]`)
		ordered, err2 := s.oldImport("ordered", 20, `,"group":"g","ordered":true`)
		summary, err3 := s.oldImport("summary", 1, `,"group":"summary","after":"t"`)
		_, err4 := s.oldImport("later", 5, `,"in":"1h"`)
		must(t, errors.Join(err1, err2, err3, err4))
		worker := s.old.StartFor(t, "worker", "--with-mover", "--lease", "1s", "--concurrency", "5", "--exec", "sleep 2")
		testredis.Eventually(t, "the released worker has jobs", func() bool { return s.queue().Processing == 5 })
		worker.Kill()

		got := s.finish(5)
		slices.Sort(got[""])
		if diff := cmp.Diff(map[string][]string{"": slices.Sorted(slices.Values(plain)), "g": ordered, "summary": summary}, got); diff != "" {
			t.Errorf("ran (-want +got):\n%s", diff)
		}
	})

	// Its script fails half way for a full batch with the most tags.
	const mostTags = `,"tags":["1","2","3","4","5","6","7","8"]`
	for name, c := range map[string]struct {
		fields    string
		scheduled int
	}{
		"due":               {"", 0},
		"due in a group":    {`,"group":"g"`, 0},
		"later":             {`,"in":"1h"`, 500},
		"later, in a group": {`,"in":"1h","group":"g"`, 500},
	} {
		t.Run("with stranded jobs that are "+name, func(t *testing.T) {
			s := newShop(t, released)
			if _, err := s.oldImport("job", 500, mostTags+c.fields); err == nil || s.queue().Ready != 500 {
				t.Fatalf("the released binary has stranded no jobs: %+v, %v", s.queue(), err)
			}
			ran := s.finish(c.scheduled)
			tag, err := s.client.Tag(t.Context(), "8")
			if n := len(ran[""]) + len(ran["g"]); n != 500-c.scheduled || tag.Done != n || tag.Pending != c.scheduled || err != nil {
				t.Errorf("%d jobs ran, and their tag has %+v, %v", n, tag, err)
			}
		})
	}
}
