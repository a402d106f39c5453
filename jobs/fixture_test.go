package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestMain(m *testing.M) { testredis.Main(m) }

const patience = 30 * time.Second

var note = jobs.Define[string]("note")

// A fixture is a client in a namespace of its own.
type fixture struct {
	*testing.T
	c         *jobs.Client
	ctx       context.Context
	namespace string
}

func setup(t *testing.T) *fixture {
	t.Parallel()
	return open(t, testredis.URL(t), jobs.Config{Timeout: patience})
}

func open(t *testing.T, url string, cfg jobs.Config) *fixture {
	cfg.Namespace = testredis.Namespace(t)
	c := testkit.Open(t, url, cfg)
	return &fixture{T: t, c: c, ctx: t.Context(), namespace: cfg.Namespace}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func collect[T any](seq iter.Seq2[T, error]) (all []T) {
	for v, err := range seq {
		all = append(all, must(v, err))
	}
	return all
}

func receive[T any](f *fixture, from <-chan T) (v T) {
	f.Helper()
	select {
	case v = <-from:
	case <-time.After(patience):
		f.Fatal("nothing was received")
	}
	return v
}

// work runs a pool until stop is called or the test ends.
func (f *fixture) work(r *jobs.Registry, cfg pool.Config) (stop func()) {
	return testkit.Background(f, func(ctx context.Context) error { return pool.Run(ctx, f.c, r, cfg) })
}

func (f *fixture) queue() admin.Queue { return must(admin.New(f.c).Queue(f.ctx, "")) }

func (f *fixture) count(state jobs.State) int {
	q := f.queue()
	return map[jobs.State]int{jobs.Scheduled: q.Scheduled, jobs.Ready: q.Ready, jobs.Processing: q.Processing, jobs.Dead: q.Dead}[state]
}

// get returns the note with the given key, or a zero one.
func (f *fixture) get(key string) jobs.Stored[string] {
	job, _, err := note.Get(f.ctx, f.c, key)
	return must(job, err)
}

func keyOf(i int) string { return fmt.Sprintf("k%04d", i) }

// fill brings n notes that say "old" into a state. Processing ones are held
// until finish, which lets them fail for good and stops their pool.
func (f *fixture) fill(state jobs.State, n int) (finish func()) {
	entries, at := make([]jobs.Entry[string], n), time.Now().Add(-time.Minute)
	if state == jobs.Scheduled {
		at = at.Add(time.Hour)
	}
	for i := range entries {
		entries[i] = jobs.Entry[string]{Key: keyOf(i), Args: "old", At: at}
	}
	must(note.ScheduleMany(f.ctx, f.c, entries))
	if state == jobs.Scheduled || state == jobs.Ready {
		return func() {}
	}
	var r jobs.Registry
	release := make(chan struct{})
	note.Handle(&r, func(_ context.Context, j *jobs.Job[string]) error {
		if state == jobs.Processing {
			<-release
		}
		return jobs.Permanent(errors.New("Broken " + j.Key))
	})
	stop := f.work(&r, pool.Config{Concurrency: n, Lease: time.Minute})
	finish = sync.OnceFunc(func() { close(release); stop() })
	f.Cleanup(finish)
	testredis.Eventually(f, "the jobs are "+string(state), func() bool { return f.count(state) == n })
	if state == jobs.Dead {
		finish()
	}
	return finish
}

// drain runs a pool until n jobs of any kind have run, one at a time, and returns them.
func (f *fixture) drain(n int, opts ...jobs.KindOption) []*jobs.Job[[]byte] {
	f.Helper()
	var r jobs.Registry
	ran := make(chan *jobs.Job[[]byte], n+100)
	r.HandleMatch("*", func(_ context.Context, j *jobs.Job[[]byte]) error { ran <- j; return nil }, opts...)
	stop := f.work(&r, pool.Config{Concurrency: 1, WithMover: true})
	all := make([]*jobs.Job[[]byte], n)
	for i := range all {
		all[i] = receive(f, ran)
	}
	stop()
	if len(ran) > 0 {
		f.Errorf("%d more jobs ran than %d", len(ran), n)
	}
	return all
}

// await returns once Redis's clock has passed t.
func (f *fixture) await(t time.Time) {
	testredis.Eventually(f, "the time has come", func() bool { return f.queue().Now.After(t) })
}
