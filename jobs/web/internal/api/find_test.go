package api

import (
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func TestFindAnswersWithWhatCouldBeRead(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t)
	f := open(t, server.URL(), jobs.Config{})
	for _, queue := range []string{"good", "broken"} {
		must(f.c.Schedule(t.Context(), jobs.Request{Ref: jobs.Ref{Queue: queue, Kind: "k", Key: "1042"}}))
	}
	keys, _ := server.Do(t, "KEYS", "*{broken}:jobs").([]any)
	server.Do(t, "SET", keys[0], "not a hash")
	found := read[view.Findings](f, 200, "GET /v1/find?key=1042", "")
	if len(found.Jobs) != 1 || len(found.Gaps) != 1 || found.Gaps[0].Queues[0] != "broken" {
		t.Errorf("found %+v", found)
	}
	f.refused(unavailable, "broken", "GET /v1/find?key=other", "")
}
