package doors

import (
	"context"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestUnknownFieldsComeThrough(t *testing.T) {
	t.Parallel()
	const setting, progress = "Z\x01z", "\x90\x01p"
	source, s := newSite(t), newSite(t)
	job := source.get()
	job.UnknownFields, job.Due = []byte(setting+progress), time.Now().Add(-time.Hour)
	_, err := source.client.Restore(t.Context(), []jobs.Info{job}, jobs.RestoreConfig{Replace: true})
	s.must(err)
	s.dueq(source.dueq("", "export"), "import", "-", "--replace")
	if got := string(s.get().UnknownFields); got != setting+progress {
		t.Fatalf("after an export and import: %q", got)
	}

	var r jobs.Registry
	kindOf(full).Handle(&r, func(_ context.Context, j *jobs.Job[[]byte]) error { return j.Again(time.Hour, []byte("next")) })
	s.background(func(ctx context.Context) error { return pool.Run(ctx, s.client, &r, pool.Config{}) })
	testredis.Eventually(t, "the successor", func() bool { return string(s.get().Payload) == "next" })
	if got := string(s.get().UnknownFields); got != setting {
		t.Errorf("the successor has %q, want %q", got, setting)
	}
}
