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
	dir := fstest.MapFS{check.FaultLog: {}, check.PoolLog: {}, check.Scan: {}}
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
		"dead":                        {files: files{p: accepted, check.Scan: "dead k 3 30s\n"}},
		"dead for no reason":          {files: files{p: accepted, check.Scan: "dead k 0 30s\n"}, want: check.Lost},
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
		"on a slow link":              {files: twice("delay worker1.1 15s 35s\nthrottle worker1.1 15s 35s\n"), want: check.Repeated},
		"stopped cleanly":             {files: twice("stop worker1.1 20s 35s\n"), want: check.Repeated},
		"cut off past the lease":      {files: twice("cut worker1.1 20s 35s\n"), cause: "worker cut"},
		"cut off briefly":             {files: twice("cut worker1.1 20s 22s\n"), want: check.Repeated},
		"claimed as the cut ended":    {files: twice("cut worker1.1 5s 19s\n"), want: check.Repeated},
		"Redis away past the lease":   {files: twice("freeze redis 20s 35s\n"), cause: "redis freeze"},
		"one kill, two repeats":       {files: files{p: accepted, a: begun, b: again, "worker3.1.journal": again, faults: "kill worker1.1 21s 22s\n"}, want: check.Repeated, cause: "worker kill"},
		"schedule's reply lost":       {files: files{p: slowly, a: first, b: again, faults: "cut producer1.1 10s 24s\n"}, want: check.Repeated},
		"answered before the run":     {files: twice("cut producer1.1 10s 11s\n"), want: check.Repeated},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := check.Dir(c.files.dir())
			if err != nil {
				t.Fatal(err)
			}
			wantViolation(t, r, c.want)
			if got := slices.Collect(maps.Keys(r.Repeats)); fmt.Sprint(got) != "["+c.cause+"]" {
				t.Errorf("causes %v, want [%s]", got, c.cause)
			}
		})
	}
}

// TestFlowRules gives its times in milliseconds.
func TestFlowRules(t *testing.T) {
	const p, a, b, faults = "producer1.1.journal", "worker1.1.journal", "worker2.1.journal", check.FaultLog
	type span struct{ id, from, to int }
	runs := func(spans ...span) (text string) {
		for i, s := range spans {
			text += fmt.Sprintf("claim %[2]d000 %[1]d %[2]d000 0 -\nstart %[2]d000 %[1]d 0 1 intact\nend %[3]d000 %[1]d 0 %[4]d done\n", s.id, s.from, s.to, 3*i+2)
		}
		return text
	}
	offer := func(id int) string { return fmt.Sprintf("offer 1s %[1]d 0 0 -\nanswer 2s %[1]d 0 0 =k%[1]d\n", id) }
	// limited has n jobs in a queue that allows two at once, and one a second with a burst of one.
	limited := func(n int) string {
		text := "limits 0 2 1s 1 -\n"
		for id := 1; id <= n; id++ {
			text += fmt.Sprintf("limited 1s %d 0 0 -\n", id) + offer(id)
		}
		return text
	}
	at := func(times ...int) string {
		var spans []span
		for i, ms := range times {
			spans = append(spans, span{i + 1, ms, ms + 1})
		}
		return runs(spans...)
	}
	ticks := func(seconds ...int) string {
		var spans []span
		for _, s := range seconds {
			spans = append(spans, span{-s, s * 1000, s*1000 + 1})
		}
		return runs(spans...)
	}
	var (
		deadline = "deadline 1s 1 10s 0 -\n" + offer(1)
		paused   = limited(1) + "paused 10s 0 0 0 -\nresume 20s 0 0 0 -\n"
		timed    = limited(1) + "paused 10s 0 12s 0 -\n"
		urgent   = "urgent 1s 1 0 0 -\n" + limited(2)
		cron     = func(end int) string { return fmt.Sprintf("cron 9s 0 10s 0 -\nuncron %ds 0 0 0 -\n", end) }
		fifths   = func(word string) string { return "cron 9s 0 10s 5 " + word + "\nuncron 26s 0 0 0 -\n" }
		long     = runs(span{1, 10_000, 30_000}, span{2, 12_000, 30_000})
		lull     = cron(24) + "cronpause 19s 0 0 0 -\ncronpaused 19s 0 0 0 -\ncronresume 22s 0 0 0 -\ncronresumed 22s 0 0 0 -\n"
		gap      = func(fault string) files {
			return files{p: cron(22), a: ticks(10, 20, 21), faults: fault, "mover1.1.journal": "", "mover2.1.journal": ""}
		}
	)
	for name, c := range map[string]struct {
		files files
		want  check.Rule
	}{
		"within the slack of a deadline":   {files: files{p: deadline, a: at(10_200)}},
		"after the deadline":               {files{p: deadline, a: at(10_300)}, check.Late},
		"frozen over the deadline":         {files: files{p: deadline, a: at(15_000), faults: "freeze worker1.1 9s 15s\n"}},
		"frozen after the deadline":        {files{p: deadline, a: at(15_000), faults: "freeze worker1.1 11s 15s\n"}, check.Late},
		"another frozen":                   {files{p: deadline, a: at(15_000), faults: "freeze worker2.1 9s 15s\n"}, check.Late},
		"held up inside its worker":        {files: files{p: deadline, a: "claim 11s 1 11s 1500000 -\nstart 11s 1 0 1 intact\nend 12s 1 0 2 done\n"}},
		"held up, but not for that long":   {files{p: deadline, a: "claim 11s 1 11s 500000 -\nstart 11s 1 0 1 intact\nend 12s 1 0 2 done\n"}, check.Late},
		"claim backdated":                  {files{p: deadline, a: "claim 15s 1 9s 0 -\nstart 15s 1 0 1 intact\nend 16s 1 0 2 done\n"}, check.Misdated},
		"expired":                          {files: files{p: deadline, check.Scan: "dead k1 6 11s\n"}},
		"expired too soon":                 {files{p: deadline, check.Scan: "dead k1 6 10s\n"}, check.Expired},
		"expired with no deadline":         {files{p: offer(1), check.Scan: "dead k1 6 11s\n"}, check.Expired},
		"claimed as the pause began":       {files: files{p: paused, a: at(10_200)}},
		"claimed in the pause":             {files{p: paused, a: at(19_000)}, check.Paused},
		"claimed after the resume":         {files: files{p: paused, a: at(20_001)}},
		"claimed in a timed pause":         {files{p: timed, a: at(11_999)}, check.Paused},
		"claimed after a timed pause":      {files: files{p: timed, a: at(12_000)}},
		"at the rate":                      {files: files{p: limited(5), a: at(10_000, 10_010, 11_000, 12_000, 13_000)}},
		"a burst after a lull":             {files{p: limited(4), a: at(3000, 20_000, 20_010, 20_020)}, check.TooFast},
		"a burst after a thaw":             {files: files{p: limited(3), a: at(20_000, 20_010, 20_020), faults: "freeze worker1.1 15s 20s\n"}},
		"steadily too fast":                {files{p: limited(6), a: at(10_000, 10_700, 11_400, 12_100, 12_800, 13_500)}, check.TooFast},
		"two at once":                      {files: files{p: limited(3), a: long, b: runs(span{3, 30_000, 31_000})}},
		"three at once":                    {files{p: limited(3), a: long, b: runs(span{3, 25_000, 26_000})}, check.TooMany},
		"a third after a lost lease":       {files: files{p: limited(3), a: long, b: runs(span{3, 25_000, 26_000}), faults: "cut worker1.1 13s 30s\n"}},
		"a third within the lease":         {files{p: limited(3), a: long, b: runs(span{3, 15_000, 16_000}), faults: "cut worker1.1 13s 30s\n"}, check.TooMany},
		"urgent first":                     {files: files{p: urgent, a: at(10_000, 12_000)}},
		"urgent last":                      {files{p: urgent, a: at(12_000, 10_000)}, check.Overtaken},
		"urgent, and its claim lost":       {files: files{p: urgent, a: at(12_000, 10_000), faults: "cut worker2.1 9s 11s\n"}},
		"urgent, and a mover killed":       {files{p: urgent, a: at(12_000, 10_000), faults: "kill mover1.1 9s 11s\n"}, check.Overtaken},
		"every tick":                       {files: files{p: cron(14), a: ticks(10, 11, 12)}},
		"no tick":                          {files{p: cron(20)}, check.MissingTick},
		"a tick twice":                     {files{p: cron(11), a: ticks(10), b: ticks(10)}, check.DoubledTick},
		"a gap within the grace":           {files{p: cron(13), a: ticks(10, 12), faults: "kill redis 10s 12s\n"}, check.MissingTick},
		"a gap while movers were starved":  {gap("starve mover1.1 9s 22s\nstarve mover2.1 9s 22s\n"), check.MissingTick},
		"another cron's ticks":             {files{p: cron(20) + "cron 9s 1 10s 5 -\nuncron 20s 1 0 0 -\n", a: ticks(10, 11, 12, 13, 14, 15)}, check.MissingTick},
		"every fifth second":               {files: files{p: fifths("-"), a: ticks(10, 15, 20, 25)}},
		"a tick skipped in its grace":      {files{p: fifths("skip"), a: ticks(10, 20, 25), faults: "kill redis 14s 15s\n"}, check.MissingTick},
		"the latest missed tick skipped":   {files: files{p: fifths("skip"), a: ticks(10, 25), faults: "kill redis 14s 19s\n"}},
		"the latest missed tick not fired": {files{p: fifths("-"), a: ticks(10, 25), faults: "kill redis 14s 19s\n"}, check.MissingTick},
		"downtime that runs into a pause":  {files: files{p: lull, a: ticks(10, 23), faults: "kill redis 11s 18s\n"}},
		"downtime that begins in a pause":  {files: files{p: strings.Replace(lull, "uncron 24s", "uncron 26s", 1), a: ticks(10, 11, 12, 13, 24, 25), faults: "kill redis 18s 21s\n"}},
		"a gap before a pause":             {files{p: lull, a: ticks(10, 23)}, check.MissingTick},
		"a gap with no fault":              {gap(""), check.MissingTick},
		"a gap while Redis was away":       {files: gap("kill redis 11s 19s\n")},
		"a gap longer than the downtime":   {gap("kill redis 11s 13s\n"), check.MissingTick},
		"a gap while one mover was away":   {gap("kill mover1.1 11s 19s\n"), check.MissingTick},
		"a gap while all movers were away": {files: gap("kill mover1.1 11s 19s\ncut mover2.1 12s 19s\n")},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := check.Dir(c.files.dir())
			if err != nil {
				t.Fatal(err)
			}
			wantViolation(t, r, c.want)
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

// wantViolation fails unless the report has that kind and no other, or none for "".
func wantViolation(t *testing.T, r *check.Report, want check.Rule) {
	t.Helper()
	if got := slices.Collect(maps.Keys(r.Violations)); fmt.Sprint(got) != "["+string(want)+"]" {
		t.Errorf("violations %v, want [%s]\n%v", got, want, r)
	}
}
