package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/hibiken/asynq"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// The test starts itself as the program, so that it can kill that.
func TestMain(m *testing.M) {
	if os.Getenv("ASYNQ_REDIS") != "" {
		main()
		return
	}
	testredis.Main(m)
}

type shop struct {
	*testing.T
	redis     *testredis.Server
	producer  *asynq.Client
	inspector *asynq.Inspector
	dueq      *jobs.Client

	mu   sync.Mutex
	runs map[string]int // by payload
}

func newShop(t *testing.T) *shop {
	s := &shop{T: t, redis: testredis.Start(t), runs: map[string]int{}}
	opt := asynq.RedisClientOpt{Addr: s.redis.Addr()}
	s.producer, s.inspector, s.dueq = asynq.NewClient(opt), asynq.NewInspector(opt), testkit.Open(t, s.redis.URL(), jobs.Config{Namespace: "dueq"})
	t.Cleanup(func() { _ = errors.Join(s.producer.Close(), s.inspector.Close()) })
	var r jobs.Registry
	jobs.Define[[]byte]("order:close").Handle(&r, func(_ context.Context, j *jobs.Job[[]byte]) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.runs[string(j.Args)]++
		return nil
	})
	testkit.Background(t, func(ctx context.Context) error { return pool.Run(ctx, s.dueq, &r, pool.Config{WithMover: true}) })
	return s
}

func (s *shop) enqueue(id, payload string, opts ...asynq.Option) {
	_, err := s.producer.Enqueue(asynq.NewTaskWithHeaders("order:close", []byte(payload), map[string]string{"tenant": "7"}), append(opts, asynq.TaskID(id))...)
	testkit.Must(s, err)
}

func (s *shop) start(command string) (*exec.Cmd, *strings.Builder) {
	cmd, output := exec.CommandContext(s.Context(), os.Args[0], command, "default"), &strings.Builder{}
	cmd.Env, cmd.Stderr = append(os.Environ(), "ASYNQ_REDIS=redis://"+s.redis.Addr(), "DUEQ_REDIS="+s.redis.URL(), "DUEQ_NAMESPACE=dueq"), output
	testkit.Must(s, cmd.Start())
	return cmd, output
}

func (s *shop) queue() *asynq.QueueInfo {
	info, err := s.inspector.GetQueueInfo("default")
	testkit.Must(s, err)
	return info
}

func (s *shop) ran() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.runs)
}

// killWhen kills a command once it has got somewhere, and skips the minute after which asynq notices that.
func (s *shop) killWhen(command string, hasGotThere func() bool) {
	cmd, _ := s.start(command)
	testredis.Eventually(s, command+" gets on", hasGotThere)
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	active, _ := redis.Strings(s.redis.Do(s, "ZRANGE", "asynq:{default}:lease", 0, -1), nil)
	for _, id := range active {
		s.redis.Do(s, "ZADD", "asynq:{default}:lease", 1, id)
	}
	s.redis.Do(s, "DEL", "asynq:servers")
	s.Logf("killed %s, with %d active tasks", command, len(active))
}

func TestNoTaskIsLostOrDoubledThoughTheProgramIsKilled(t *testing.T) {
	const due, later, kills = 3000, 1500, 4
	s := newShop(t)
	for i := range due {
		s.enqueue(fmt.Sprint("due ", i), fmt.Sprint("due ", i), asynq.MaxRetry(i%2*25))
	}
	for i := range later {
		s.enqueue(fmt.Sprint("later ", i), "later", asynq.ProcessIn(time.Hour), asynq.MaxRetry(3))
	}
	s.enqueue("archived", "archived", asynq.ProcessIn(time.Hour))
	testkit.Must(t, s.inspector.ArchiveTask("default", "archived"))
	for i := range kills {
		s.killWhen("hand-over", func() bool { return s.ran() > (i+1)*due/(2*kills) })
	}

	// Old producers go on: one deletes a task, and one uses an ID twice.
	handOver, _ := s.start("hand-over")
	s.enqueue("paid", "paid", asynq.ProcessIn(time.Hour))
	testkit.Must(t, s.inspector.DeleteTask("default", "paid"))
	isDrained := func() bool { q := s.queue(); return q.Pending+q.Active+q.Retry == 0 }
	for _, payload := range []string{"first use", "second use"} {
		s.enqueue("reused", payload)
		testredis.Eventually(t, "all that is due is handed over", isDrained)
	}
	if early, output := s.start("finish"); early.Wait() == nil || !strings.Contains(output.String(), "still works on") {
		t.Errorf("finish beside a server said: %s", output)
	}
	testkit.Must(t, errors.Join(handOver.Process.Signal(syscall.SIGTERM), handOver.Wait()))

	s.retryOnce()
	for i := range due / 3 {
		s.enqueue(fmt.Sprint("pending ", i), fmt.Sprint("pending ", i))
	}
	for i, all := 0, s.queue().Size; i < kills; i++ {
		s.killWhen("finish", func() bool { return s.queue().Size < all-(i+1)*all/(kills+2) })
	}
	if finish, output := s.start("finish"); finish.Wait() != nil || s.queue().Size > 0 {
		t.Fatalf("finish left %+v, and said: %s", s.queue(), output)
	}
	s.check(due+due/3+2, later)
}

// retryOnce has an old worker fail a task.
func (s *shop) retryOnce() {
	s.enqueue("retrying", "retrying")
	old := asynq.NewServer(asynq.RedisClientOpt{Addr: s.redis.Addr()}, asynq.Config{
		LogLevel: asynq.FatalLevel, RetryDelayFunc: func(int, error, *asynq.Task) time.Duration { return time.Hour },
	})
	testkit.Must(s, old.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error { return errors.New("declined") })))
	defer old.Shutdown()
	testredis.Eventually(s, "the task has failed", func() bool { return s.queue().Retry == 1 })
}

func (s *shop) check(toRun, later int) {
	list := func(state jobs.State) (all []jobs.Info) {
		for job, err := range s.dueq.All(s.Context(), jobs.Filter{State: state}) {
			testkit.Must(s, err)
			all = append(all, job)
		}
		return all
	}
	testredis.Eventually(s, "all that is due has run", func() bool { return len(list("")) == len(list(jobs.Dead))+later+1 })
	s.mu.Lock()
	defer s.mu.Unlock()
	// A task with no retry left, killed before it was marked, is dead here as it would be archived there.
	dead := map[string]bool{}
	for _, job := range list(jobs.Dead) {
		if dead[string(job.Payload)] = true; job.Key != "archived@archived" && !strings.Contains(job.Error, "lease expired") {
			s.Errorf("%s is dead: %s", job.Key, job.Error)
		}
	}
	for payload, n := range s.runs {
		if n > 1 || dead[payload] || payload == "paid" || payload == "later" {
			s.Errorf("%q has run %d times; it is dead: %t", payload, n, dead[payload])
		}
	}
	if !dead["archived"] || len(s.runs)+len(dead)-1 != toRun {
		s.Errorf("%d tasks have run and %d are dead, want %d and the archived one", len(s.runs), len(dead), toRun)
	}
	if retrying := list(jobs.Retrying); len(retrying) != 1 || retrying[0].Key != "retrying" || retrying[0].Error != "declined" || retrying[0].Attempts != 1 {
		s.Errorf("the retrying jobs are %+v", retrying)
	}
	job, _, err := s.dueq.Get(s.Context(), jobs.Ref{Kind: "order:close", Key: "later 7"})
	if err != nil || job.MaxAttempts != 4 || job.Headers["tenant"] != "7" || time.Until(job.Due).Round(time.Hour) != time.Hour {
		s.Errorf("a scheduled task became %+v, %v", job, err)
	}
}

func TestAHandedOverTaskCanBeCancelledAndARefusedOneHoldsUpNoOther(t *testing.T) {
	s := newShop(t)
	testkit.Must(t, s.dueq.Pause(t.Context(), "default"))
	s.enqueue("7", "paid")
	handOver, _ := s.start("hand-over")
	testredis.Eventually(t, "it is handed over", func() bool { return s.queue().Size == 0 })
	testkit.Must(t, errors.Join(handOver.Process.Signal(syscall.SIGTERM), handOver.Wait()))
	if n, err := s.dueq.CancelTag(t.Context(), "asynq:7"); n != 1 {
		t.Errorf("cancelled %d jobs: %v", n, err)
	}

	s.enqueue("huge", strings.Repeat("x", 2<<20))
	s.enqueue("small", "small")
	if finish, output := s.start("finish"); finish.Wait() == nil || !strings.Contains(output.String(), "the task huge") || s.queue().Size != 1 {
		t.Errorf("finish left %+v, and said: %s", s.queue(), output)
	}
}
