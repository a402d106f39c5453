package integration

import (
	"regexp"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func wantStory(t *testing.T, out string) {
	t.Helper()
	for _, want := range []string{"is placed", "is paid", "is closed", "will be retried", "review of parcel 7", "is killed", "recovers its job", "Lateness", "Checked"} {
		if !strings.Contains(out, want) {
			t.Errorf("the story lacks %q:\n%s", want, out)
		}
	}
}

func TestTheDemoNeedsNoRedis(t *testing.T) {
	t.Parallel()
	p, err := harness.Launcher{Binary: binary()}.Run(t.Context(), "demo")
	if err != nil {
		t.Fatal(err)
	}
	wantStory(t, p.Stdout.String())
}

func TestTheDemoLeavesARedisAsItFoundIt(t *testing.T) {
	t.Parallel()
	const password = "open-sesame"
	server := testredis.Start(t, "--requirepass", password)
	server.Do(t, "SET", "dueq:queues", "the application's own")
	d := deployOn(t, "redis://:"+password+"@"+server.Addr())

	p, err := d.Run(d.ctx, "demo", "--log-level", "debug")
	d.must(err)
	wantStory(t, p.Stdout.String())
	if strings.Contains(p.Stdout.String()+p.Stderr.String(), password) {
		t.Error("the demo shows the password")
	}
	if n := server.Do(t, "DBSIZE"); n != int64(1) || server.Do(t, "EXISTS", "dueq:queues") != int64(1) {
		t.Errorf("want only the application's key, got %s", server.Do(t, "KEYS", "*"))
	}
}

func TestAStoppedDemoFailsAndTidiesUp(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	p := d.start("demo")
	d.must(p.Await(d.ctx, "is placed"))
	namespace := regexp.MustCompile(`dueq-demo-\w+`).FindString(p.Stdout.String())
	if len(testredis.Keys(t, namespace)) == 0 {
		t.Fatalf("the demo has no keys in %q", namespace)
	}
	d.must(p.Terminate())
	if code, err := p.Wait(d.ctx); code != 1 || err != nil {
		t.Errorf("exit code %d, %v; want 1", code, err)
	}
	if keys := testredis.Keys(t, namespace); len(keys) > 0 {
		t.Errorf("the demo left %v", keys)
	}
}
