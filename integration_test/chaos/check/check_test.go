package check_test

import (
	"fmt"
	"go/build"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/dueq-go/dueq/integration_test/chaos/check"
)

// files maps a file's name to its lines. A trailing "s" on a number stands for seconds.
type files map[string]string

func (f files) dir() fstest.MapFS {
	dir := fstest.MapFS{check.FaultLog: {}, check.Scan: {}}
	for name, text := range f {
		for digit := range 10 {
			text = strings.ReplaceAll(text, fmt.Sprint(digit, "s"), fmt.Sprint(digit, "000000"))
		}
		dir[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return dir
}

// ran is a journal that holds one run of job 1.
func ran(start, end, due, attempt int, outcome string, retry int) string {
	return fmt.Sprintf("start %ds 1 %ds %d intact\nend %ds 1 %ds 1 %s\n", start, due, attempt, end, retry, outcome)
}

func TestRules(t *testing.T) {
	const (
		p, a, b, faults = "producer1.1.journal", "worker1.1.journal", "worker2.1.journal", check.FaultLog
		accepted        = "offer 10s 1 20s 0 -\nanswer 11s 1 0 0 =k\n"
		slowly          = "offer 10s 1 20s 0 -\nanswer 25s 1 0 0 =k\n"
		begun           = "start 20s 1 20s 1 intact\n"
	)
	cancel := func(at int, was string) string {
		return accepted + fmt.Sprintf("cancel %ds 1 0 0 -\ncancelled %ds 1 0 0 %s\n", at, at, was)
	}
	first, again := ran(20, 21, 20, 1, "done", 0), ran(40, 41, 20, 1, "done", 0)
	twice := func(fault string) files { return files{p: accepted, a: first, b: again, faults: fault} }

	for name, c := range map[string]struct {
		files files
		want  check.Rule
		cause string
	}{
		"done":                        {files: files{p: accepted, a: first, check.Scan: "key n:{q}:meta\n"}},
		"never run":                   {files: files{p: accepted}, want: check.Lost},
		"begun and killed":            {files: files{p: accepted, a: begun + "end 21s 1 0 1 do"}, want: check.Lost},
		"failed and forgotten":        {files: files{p: accepted, a: ran(20, 21, 20, 1, "failed", 22)}, want: check.Lost},
		"dead":                        {files: files{p: accepted, check.Scan: "dead k 3\n"}},
		"dead for no reason":          {files: files{p: accepted, check.Scan: "dead k 0\n"}, want: check.Lost},
		"unconfirmed":                 {files: files{p: "offer 10s 1 20s 0 -\nanswer 11s 1 0 0 unknown\n"}},
		"refused and run":             {files: files{p: "offer 10s 1 20s 0 -\nanswer 11s 1 0 0 refused\n", a: first}, want: check.Phantom},
		"corrupt":                     {files: files{p: accepted, a: strings.Replace(first, "intact", "corrupt", 1)}, want: check.Corrupt},
		"leftover":                    {files: files{check.Scan: "key n:{q}:payloads\n"}, want: check.Leftover},
		"before the time asked for":   {files: files{p: accepted, a: ran(19, 21, 19, 1, "done", 0)}, want: check.Early},
		"before the time stored":      {files: files{p: accepted, a: ran(20, 21, 21, 1, "done", 0)}, want: check.Early},
		"retried":                     {files: files{p: accepted, a: ran(20, 21, 20, 1, "failed", 30), b: ran(30, 31, 30, 2, "done", 0)}},
		"snoozed too briefly":         {files: files{p: accepted, a: ran(20, 21, 20, 1, "snoozed", 30), b: ran(25, 26, 25, 1, "done", 0)}, want: check.Early},
		"cancelled":                   {files: files{p: cancel(15, "scheduled")}},
		"absent at the cancel":        {files: files{p: cancel(15, "absent")}, want: check.Lost},
		"cancel's reply lost":         {files: files{p: cancel(15, "absent"), faults: "cut producer1.1 14s 16s\n"}},
		"run after a cancel":          {files: files{p: cancel(15, "scheduled"), a: first}, want: check.Cancelled},
		"claimed before the cancel":   {files: files{p: cancel(30, "processing"), a: again}},
		"claimed, frozen, cancelled":  {files: files{p: cancel(35, "ready"), a: again, faults: "freeze worker1.1 21s 40s\n"}},
		"frozen before it was due":    {files: files{p: cancel(35, "ready"), a: again, faults: "freeze worker1.1 15s 40s\n"}, want: check.Cancelled},
		"repeat with no fault":        {files: twice(""), want: check.Repeated},
		"killed before the ack":       {files: twice("kill worker1.1 21s 22s\n"), cause: "worker kill"},
		"killed after the ack":        {files: twice("kill worker1.1 25s 26s\n"), want: check.Repeated},
		"killed while Redis was away": {files: twice("kill redis 21s 24s\nkill worker1.1 25s 26s\n"), cause: "worker kill"},
		"another worker killed":       {files: twice("kill worker3.1 21s 22s\n"), want: check.Repeated},
		"mover frozen":                {files: twice("freeze mover1.1 20s 35s\n"), want: check.Repeated},
		"stopped cleanly":             {files: twice("stop worker1.1 20s 35s\n"), want: check.Repeated},
		"cut off past the lease":      {files: twice("cut worker1.1 20s 35s\n"), cause: "worker cut"},
		"cut off briefly":             {files: twice("cut worker1.1 20s 22s\n"), want: check.Repeated},
		"claimed as the cut ended":    {files: twice("cut worker1.1 5s 19s\n"), want: check.Repeated},
		"Redis away past the lease":   {files: twice("freeze redis 20s 35s\n"), cause: "redis freeze"},
		"one kill, two repeats":       {files: files{p: accepted, a: begun, b: again, "worker3.1.journal": again, faults: "kill worker1.1 21s 22s\n"}, want: check.Repeated, cause: "worker kill"},
		"schedule's reply lost":       {files: files{p: slowly, a: first, b: again, faults: "cut producer1.1 10s 24s\n"}, cause: "schedule repeated after producer cut"},
		"answered before the run":     {files: twice("cut producer1.1 10s 11s\n"), want: check.Repeated},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := check.Dir(c.files.dir())
			if err != nil {
				t.Fatal(err)
			}
			if got := slices.Collect(maps.Keys(r.Violations)); fmt.Sprint(got) != "["+string(c.want)+"]" {
				t.Errorf("violations %v, want [%s]\n%v", got, c.want, r)
			}
			if got := slices.Collect(maps.Keys(r.Repeats)); fmt.Sprint(got) != "["+c.cause+"]" {
				t.Errorf("causes %v, want [%s]", got, c.cause)
			}
		})
	}
}

func TestDamagedJournalIsAnError(t *testing.T) {
	for _, line := range []string{"start 1 2\n", "start x 1 0 0 -\n", "end 1 1 0 7 done\n"} {
		if _, err := check.Dir(files{"w.journal": line}.dir()); err == nil || !strings.Contains(err.Error(), "w.journal:1") {
			t.Errorf("%q: got %v, want an error that names the line", line, err)
		}
	}
}

func TestImportsOnlyTheStandardLibrary(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pkg.Imports {
		if strings.Contains(path, ".") {
			t.Errorf("the checker imports %s", path)
		}
	}
}
