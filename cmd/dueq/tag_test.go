package main

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/internal/view"
)

func TestTagsAreShownAndCancelled(t *testing.T) {
	s := newShell(t)
	s.ok("created", "schedule", "k", "--key", "1", "--in", "1h", "--tag", "campaign:7", "--tag", "a,b", "--queue", "mail")
	s.ok("created", "schedule", "summary", "--key", "7", "--after", "campaign:7")
	s.ok("1 pending, 0 done, 0 dead, 0 cancelled; 1 to run after it", "tag", "show", "campaign:7")
	s.ok("campaign:7", "job", "find", "7")
	s.ok("1 job", "tag", "cancel", "a,b")
	s.ok("0 pending, 0 done, 0 dead, 1 cancelled", "tag", "show", "campaign:7")
	s.expect(exitUsage, "no such tag", "schedule", "k", "--after-timeout", "1h")
}

func TestASignalSurvivesExportAndImport(t *testing.T) {
	s := newShell(t)
	s.expect(exitFailed, "no job k 1", "job", "signal", "k", "1", "shipped")
	s.ok("created", "schedule", "k", "--key", "1", "--in", "1h")
	s.ok("sent shipped", "job", "signal", "k", "1", "shipped", "--payload", "=parcel \xff")
	want := read[view.Job](s, "job", "show", "k", "1").Saved
	for _, name := range []string{"jobs.csv", "jobs.jsonl"} {
		file := filepath.Join(t.TempDir(), name)
		s.ok("", "export", "--output", file)
		s.ok("cancelled", "job", "cancel", "k", "1")
		s.ok("", "import", file)
		if diff := cmp.Diff(want, read[view.Job](s, "job", "show", "k", "1").Saved); diff != "" || len(want) != 1 {
			t.Errorf("%s: of %d (-want +got):\n%s", name, len(want), diff)
		}
	}
	s.ok("duplicate", "job", "signal", "k", "1", "shipped")
}

func TestScheduleWaits(t *testing.T) {
	s := newShell(t)
	s.needSh()
	s.start("worker", "--exec", `exit "$(cat)"`)
	s.ok(`"done"`, "schedule", "k", "--payload", "0", "--wait", "--json")
	s.expect(exitFailed, "the job is dead", "schedule", "k", "--payload", "65", "--wait")
}
