package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func TestACommandIsGivenNoSecretThatItDoesNotNeedAndShowsNone(t *testing.T) {
	t.Parallel()
	d := deployOn(t, "redis://:redis-secret@"+testredis.Start(t, "--requirepass", "redis-secret").Addr())
	namespace := d.Namespace
	d.schedule(0, "1")
	d.Namespace = "not the worker's"
	d.Env = append(d.Env, "DUEQ_TOKEN=token-secret", "DUEQ_DSN=postgres://shop:sql-secret@127.0.0.1/shop", "DUEQ_WEBHOOK_SECRET=hook-secret")
	file := filepath.Join(d.traces, "password")
	d.must(os.WriteFile(file, []byte("file-secret\n"), 0o600))
	d.Env = append(d.Env, "DUEQ_SOURCE=redis://127.0.0.1?password_file="+file)
	worker := d.start("worker", "--namespace", namespace, "--max-attempts", "1", "--exec", `cat "$TRACES/password"; env | grep DUEQ_ | tee "$TRACES/env" | tee /dev/stderr; exit 1`)
	var job jobs.Info
	d.until("it is dead", func() bool { job, _, _ = d.client.Get(d.ctx, ref("1")); return job.State == jobs.Dead })
	d.must(worker.Stop(d.ctx))

	if shown := job.Error + worker.Stdout.String() + worker.Stderr.String(); strings.Contains(shown, "-secret") || !strings.Contains(job.Error, "DUEQ_") {
		t.Errorf("it shows:\n%s", shown)
	}
	given := strings.Join(d.trace("env"), "\n")
	if strings.Count(given, "-secret") != 1 || !strings.Contains(given, "redis-secret") || !strings.Contains(given, "DUEQ_NAMESPACE="+namespace) {
		t.Errorf("it was given:\n%s", given)
	}
}

func TestACommandThatSchedulesItsOwnKeyFails(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	d.schedule(0, "forgets", "replaces")
	d.Env = append(d.Env, "DUEQ="+string(d.Binary))
	d.start("worker", "--max-attempts", "1", "--exec",
		`"$DUEQ" schedule "$DUEQ_JOB_KIND" --key "$DUEQ_JOB_KEY" --in 1h $([ "$DUEQ_JOB_KEY" = replaces ] && echo --replace)`)
	d.until("one is dead, and the other goes on", func() bool {
		forgets, _, _ := d.client.Get(d.ctx, ref("forgets"))
		replaces, _, _ := d.client.Get(d.ctx, ref("replaces"))
		return forgets.State == jobs.Dead && strings.Contains(forgets.Error, "Again") && time.Until(replaces.Due) > time.Minute
	})
}

func TestACronNeedsItsZoneOnAHostThatIsNotOnUTC(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	refused := func(text string, args ...string) {
		t.Helper()
		if _, err := d.Run(d.ctx, append([]string{"cron", "set", "report"}, args...)...); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%q: got %v, want %q", args, err, text)
		}
	}
	for _, zone := range []string{"Asia/Shanghai", "Europe/London"} {
		d.Env = append(d.Env, "TZ="+zone)
		refused("give --zone", "0 3 * * *")
	}
	refused("depends on the host", "0 3 * * *", "--zone", "localtime")
	refused("depends on the host", "0 3 * * *", "--zone", "posix/Asia/Shanghai")
	d.run("cron", "set", "report", "0 3 * * *", "--zone", "UTC")
	d.run("cron", "set", "report", "@every 1h")
	d.Env = append(d.Env, "TZ=UTC")
	d.run("cron", "set", "report", "0 3 * * *")
}
