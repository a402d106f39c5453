package jobs_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

// This user has the one key that scripts declare, and none that they derive.
func TestDiagnoseRunsAScript(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t)
	server.Do(t, "ACL", "SETUSER", "shop", "on", ">secret", "~*:void", "~*:queues", "~*:leader", "allchannels", "+@all")
	f := open(t, "redis://shop:secret@"+server.Addr(), jobs.Config{Timeout: patience})
	f.finds("scripts", jobs.SeverityProblem, "no job can be stored")
	server.Do(t, "ACL", "SETUSER", "shop", "allkeys")
	f.finds("scripts", jobs.SeverityOK, "")
}

func TestDiagnoseReplicas(t *testing.T) {
	t.Parallel()
	cfg := jobs.Config{Timeout: patience, Replicas: 1, ReplicaTimeout: 10 * time.Millisecond}
	denying := testredis.Start(t)
	open(t, denying.URL(), cfg).finds("replicas", jobs.SeverityProblem, "0 of 1 replica")

	denying.Do(t, "ACL", "SETUSER", "default", "-wait")
	for _, server := range []*testredis.Server{denying, testredis.Start(t, "--rename-command", "WAIT", "")} {
		f := open(t, server.URL(), cfg)
		d := f.finds("replicas", jobs.SeverityProblem, "refuses WAIT")
		_, err := note.ScheduleIn(f.ctx, f.c, time.Hour, "")
		if !errors.Is(err, jobs.ErrNotReplicated) || !strings.Contains(err.Error(), d.Remedy) || !strings.Contains(d.Remedy, "--replicas") {
			t.Errorf("got %v, want ErrNotReplicated with the remedy %q", err, d.Remedy)
		}
	}
}
