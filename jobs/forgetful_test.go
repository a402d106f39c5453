package jobs_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func TestAServerThatForgetsIsGivenNoJobs(t *testing.T) {
	t.Parallel()
	for remedy, args := range map[string][]string{
		"CONFIG SET appendonly yes":              {"--appendonly", "no"},
		"CONFIG SET maxmemory-policy noeviction": {"--maxmemory-policy", "allkeys-lru", "--maxmemory", "100mb"},
	} {
		t.Run(remedy, func(t *testing.T) {
			t.Parallel()
			server := testredis.Start(t, args...)
			daring := open(t, server.URL()+"?allow_data_loss=true", jobs.Config{})
			must(note.ScheduleIn(daring.ctx, daring.c, time.Hour, "", jobs.Key("cancelled")))
			must(note.ScheduleIn(daring.ctx, daring.c, time.Millisecond, ""))

			f := *daring
			f.c = testkit.Open(t, server.URL(), jobs.Config{Namespace: f.namespace})
			_, scheduleErr := note.Schedule(f.ctx, f.c, "")
			_, cronErr := note.SetCron(f.ctx, f.c, jobs.Cron{Name: "n", Spec: "@daily"}, "")
			for _, err := range []error{scheduleErr, cronErr} {
				if text := fmt.Sprint(err); !errors.Is(err, jobs.ErrNotStored) || !strings.Contains(text, remedy) || !strings.Contains(text, "allow_data_loss=true") {
					t.Errorf("got %v, want a refusal with both ways out", err)
				}
			}
			if !must(note.Cancel(f.ctx, f.c, "cancelled")).Found {
				t.Error("the cancel found no job")
			}
			f.drain(1)

			words := strings.Fields(remedy)
			server.Do(t, words[0], words[1], words[2], words[3])
			testredis.Eventually(t, "the mended server takes jobs", func() bool { _, err := note.Schedule(f.ctx, f.c, ""); return err == nil })
		})
	}
}

func TestServersThatAreGivenJobs(t *testing.T) {
	t.Parallel()
	t.Run("one that was fit at the client's first call", func(t *testing.T) {
		f, server := onOwnServer(t)
		testkit.Must(t, f.c.Ping(f.ctx))
		server.Do(t, "CONFIG", "SET", "appendonly", "no")
		must(note.Schedule(f.ctx, f.c, ""))
	})
	t.Run("one that may evict and has no limit", func(t *testing.T) {
		f, _ := onOwnServer(t, "--maxmemory-policy", "allkeys-lru")
		must(note.Schedule(f.ctx, f.c, ""))
	})
	t.Run("one that denies INFO", func(t *testing.T) {
		f, _ := onOwnServer(t, "--appendonly", "no", "--rename-command", "INFO", "")
		must(note.Schedule(f.ctx, f.c, ""))
	})
	t.Run("one that has had a replica", func(t *testing.T) {
		t.Parallel()
		g := testredis.SentinelsOf(0, 1)(t)
		must(g.Nodes[0].Do("CONFIG", "SET", "appendonly", "no"))
		g.Nodes[1].Kill()
		f := open(t, g.URL(), jobs.Config{Timeout: patience})
		must(note.Schedule(f.ctx, f.c, ""))
	})
}
