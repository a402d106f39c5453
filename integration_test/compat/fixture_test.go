package compat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/containers"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/pool"
)

func TestMain(m *testing.M) { containers.Main(m) }

// A fixture is a directory in testdata that never changes. Its file "redis" has a
// command on each line, as quoted Go strings, whose key lacks the namespace.
// Its file "content.json" is what the version that wrote it read back.
func fixtureDir(format string) string { return filepath.Join("testdata", "format"+format) }

// formats are all that have been stored, the present one last. The number before a dot is the highest
// format of a record. The number after it rises when other stored things change.
var formats = []string{"1", "2", "2.1"}

type content struct {
	Jobs    []view.Job
	History []view.Event
	Crons   []view.Cron
	Queues  []admin.Queue
	Groups  []admin.Group             `json:",omitempty"`
	Tags    map[string]jobs.TagCounts `json:",omitempty"`
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) (*jobs.Client, string) {
	t.Helper()
	namespace := testredis.Namespace(t)
	c := testkit.Open(t, testredis.URL(t), jobs.Config{Namespace: namespace, Timeout: time.Minute})
	return c, namespace
}

// read returns all that a namespace holds, less what depends on the present.
func read(t *testing.T, c *jobs.Client) (all content) {
	t.Helper()
	all.Tags = map[string]jobs.TagCounts{}
	queues, err := admin.New(c).Queues(t.Context())
	must(t, err)
	for _, q := range queues {
		must(t, q.Err)
		q.Late, q.OldestRunning, q.DueInMinute, q.DueInHour, q.DueInDay, q.Workers = 0, 0, 0, 0, 0, 0
		for i := range q.Parts {
			q.Parts[i].Server = ""
		}
		all.Queues = append(all.Queues, q)
		groups, err := admin.New(c).Groups(t.Context(), q.Name, 100)
		must(t, err)
		for _, g := range groups.Groups {
			g.Why = ""
			all.Groups = append(all.Groups, g)
		}
		for j, err := range c.All(t.Context(), jobs.Filter{Queue: q.Name}) {
			must(t, err)
			all.Jobs = append(all.Jobs, view.JobOf(j))
			for _, tag := range j.Tags {
				all.Tags[tag], err = c.Tag(t.Context(), tag)
				must(t, err)
			}
		}
		for e, err := range c.History(t.Context(), jobs.Ref{Queue: q.Name}) {
			must(t, err)
			all.History = append(all.History, view.EventOf(e))
		}
	}
	slices.SortFunc(all.Jobs, func(a, b view.Job) int { return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Key, b.Key)) })
	crons, err := admin.New(c).Crons(t.Context(), "", 0)
	must(t, err)
	all.Crons = view.Each(crons.Crons, view.CronOf)
	return all
}

func loadFixture(t *testing.T, dir, namespace string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "redis"))
	must(t, err)
	for line := range strings.Lines(string(text)) {
		var words []string
		for word := range strings.SplitSeq(strings.TrimSpace(line), "\t") {
			word, err := strconv.Unquote(word)
			must(t, err)
			words = append(words, word)
		}
		key := namespace + words[1]
		args := []any{key}
		for _, word := range words[2:] {
			args = append(args, word)
		}
		testredis.Do(t, key, words[0], args...)
	}
}

// covers reports whether got, decoded from JSON, has all of want. Later versions may show more fields.
func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, _ := got.(map[string]any)
		for name, value := range want {
			if !covers(got[name], value) {
				return false
			}
		}
		return true
	case []any:
		got, _ := got.([]any)
		return slices.EqualFunc(got, want, covers)
	}
	return reflect.DeepEqual(got, want)
}

func TestEveryReleasedFormatLoadsAndRuns(t *testing.T) {
	t.Parallel()
	for _, format := range formats {
		c, namespace := open(t)
		loadFixture(t, fixtureDir(format), namespace)
		written, err := os.ReadFile(filepath.Join(fixtureDir(format), "content.json"))
		must(t, err)
		now, err := json.MarshalIndent(read(t, c), "", " ")
		must(t, err)
		var got, want any
		must(t, cmp.Or(json.Unmarshal(now, &got), json.Unmarshal(written, &want)))
		if !covers(got, want) {
			t.Fatalf("format %s no longer reads as its content.json says, but as:\n%s", format, now)
		}
		var stored content
		must(t, json.Unmarshal(written, &stored))
		runAll(t, c, stored)
	}
}

// runAll resumes every queue and recurring job, and retries every job. Each must then run once,
// with its payload and headers, and each recurring job must fire.
func runAll(t *testing.T, c *jobs.Client, stored content) {
	t.Helper()
	var (
		mu   sync.Mutex
		runs = map[jobs.Ref][]*jobs.Job[[]byte]{}
		r    jobs.Registry
	)
	for _, q := range stored.Queues {
		r.HandleMatch("*", func(_ context.Context, j *jobs.Job[[]byte]) error {
			mu.Lock()
			defer mu.Unlock()
			ref := j.Ref
			ref.Key, _, _ = strings.Cut(ref.Key, "@")
			runs[ref] = append(runs[ref], j)
			return nil
		}, jobs.Queue(q.Name))
		must(t, c.Resume(t.Context(), q.Name))
	}
	for _, cron := range stored.Crons {
		_, err := admin.New(c).PauseCron(t.Context(), cron.Queue, cron.Name, false)
		must(t, err)
	}
	for _, j := range stored.Jobs {
		if j.State == jobs.Dead || j.State == jobs.Scheduled && j.Due.After(time.Now()) {
			_, err := c.RescheduleIn(t.Context(), jobs.Ref(j.Ref), 0)
			must(t, err)
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := pool.Run(ctx, c, &r, pool.Config{Lease: time.Second, WithMover: true, Mover: mover.Config{Lease: time.Second}}); err != nil {
			t.Error(err)
		}
	})

	check := func(ref jobs.Ref, payload view.Payload, headers map[string]string) []*jobs.Job[[]byte] {
		var got []*jobs.Job[[]byte]
		testredis.Eventually(t, "a run of "+ref.Key, func() bool {
			mu.Lock()
			defer mu.Unlock()
			got = runs[ref]
			return len(got) > 0
		})
		want := payload.Base64
		if payload.Text != nil {
			want = []byte(*payload.Text)
		}
		if !bytes.Equal(got[0].Args, want) || !reflect.DeepEqual(got[0].Headers, headers) {
			t.Errorf("%s ran as %+v", ref.Key, got[0])
		}
		return got
	}
	for _, cron := range stored.Crons {
		check(jobs.Ref{Queue: cron.Queue, Kind: cron.Kind, Key: cron.Name}, cron.Payload, cron.Headers)
	}
	for _, j := range stored.Jobs {
		if got := check(jobs.Ref(j.Ref), j.Payload, j.Headers); len(got) != 1 {
			t.Errorf("%s ran %d times", j.Key, len(got))
		}
	}
	testredis.Eventually(t, "the queues to empty", func() bool { return len(read(t, c).Jobs) == 0 })
}
