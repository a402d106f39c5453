package main

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/cmd/dueq/internal/jobfile"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
)

// feed runs dueq import on text.
func (s *shell) feed(text string, code int, want string, flags ...string) *process {
	s.t.Helper()
	s.stdin = strings.NewReader(text)
	return s.expect(code, want, append([]string{"import", "-"}, flags...)...)
}

func (s *shell) exported(flags ...string) []string {
	s.t.Helper()
	return slices.Sorted(strings.Lines(s.ok("", append([]string{"export"}, flags...)...)))
}

func TestExportThenImportReproducesEveryField(t *testing.T) {
	s := newShell(t)
	large := base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{0xff}, 1<<20))
	want := []string{
		`{"queue":"a","kind":"k","key":"=1+1","state":"scheduled","due":"2127-05-22T20:55:20.123Z","first_due":"2020-01-01T00:00:00.001Z",` +
			`"headers":{"t":"7"},"max_attempts":9,"urgent":true,"start_by":"2126-01-01T00:00:00Z",` +
			`"payload":"-1\r\n<b>","payload_size":7,"attempts":3,"crashes":1,"error":"@boom\n"}` + "\n",
		`{"queue":"b","kind":"k","key":"1.5E+11","state":"dead","due":"2020-01-01T00:00:00Z","payload_base64":"` + large + `","payload_size":1048576,` +
			`"attempts":1,"crashes":0,"error":"it could not start by its deadline; before that: boom","cause":"expired","died":"2020-01-02T00:00:00.007Z"}` + "\n",
		`{"queue":"b","kind":"k","key":"ключ ","state":"ready","due":"2020-01-01T00:00:00Z","payload":"","payload_size":0,"attempts":0,"crashes":0}` + "\n",
	}
	s.feed(strings.Join(want, ""), exitDone, "3 created")
	for _, file := range []string{"jobs.jsonl", "jobs.csv"} {
		path := filepath.Join(t.TempDir(), file)
		s.ok("", "export", "--output", path)
		if text, _ := os.ReadFile(path); bytes.HasPrefix(text, []byte("kind,")) != (file == "jobs.csv") {
			t.Errorf("%s starts with %.20q", file, text)
		}
		s.env["DUEQ_NAMESPACE"] = testredis.Namespace(t)
		s.ok("3 created", "import", path)
		if got := s.exported(); !slices.Equal(got, want) {
			t.Errorf("through %s:\n got %.400q\nwant %.400q", file, got, want)
		}
	}
	for filter, line := range map[string]int{"--queue=a": 0, "--state=dead": 1, "--key-prefix=кл": 2, "--error=@BOOM": 0, "--from=2100-01-01": 0} {
		if got := s.exported(filter); !slices.Equal(got, want[line:line+1]) {
			t.Errorf("export %s: got %.100q", filter, got)
		}
	}
}

func TestImportedReadyJobsKeepTheirOrder(t *testing.T) {
	s := newShell(t)
	const n = 2*jobfile.BatchRows + 1
	var file strings.Builder
	for i := range n {
		turn := i * 3 % n
		fmt.Fprintf(&file, `{"kind":"k","key":%d,"state":%q,"due":%d}`+"\n", turn, []string{"ready", "processing"}[i%2], 1e12+int64(turn))
	}
	s.feed(file.String(), exitDone, fmt.Sprint(n, " created"))
	ready := read[[]view.Job](s, "job", "list", "--state", "ready", "--limit", "5000")
	for i, job := range ready {
		if job.Key != strconv.Itoa(i) {
			t.Fatalf("job %s is in place %d", job.Key, i)
		}
	}
	if len(ready) != n {
		t.Errorf("%d jobs are ready", len(ready))
	}
}

func TestImportChecksTheWholeFileFirst(t *testing.T) {
	s := newShell(t)
	file := "Key;At;Payload\n1;01.02.2127 10:00;old\n2;never;\n" + strings.Repeat("k", 513) + ";2127-01-01;\n"
	s.env["DUEQ_KIND"], s.env["DUEQ_ZONE"] = "k", "Asia/Tokyo"
	s.feed(file, exitFailed, `line 2: at: the date "01.02.2127 10:00"`, "--skip-bad")
	s.env["DUEQ_DATE_ORDER"] = "dmy"
	if got := s.feed(file, exitFailed, "nothing was stored: found 2 bad rows").stderr.String(); !strings.Contains(got, "line 3: at:") || !strings.Contains(got, "line 4: the key has 513") {
		t.Errorf("the rows are not named: %s", got)
	}
	s.feed(file, exitDone, "2127-02-01 10:00:00 +09:00", "--skip-bad", "--dry-run")
	s.feed(file, exitDone, `"at":"2127-02-01T01:00:00Z"`, "--skip-bad", "--dry-run", "--json")
	s.feed("key,at\n1,2020-01-01\n2,2127-01-01", exitDone, "read 2 jobs, 1 due at once", "--dry-run")
	s.feed(file, exitUsage, "no time zone", "--zone", "Mars")
	s.feed(file, exitUsage, "no encoding", "--encoding", "runes")
	if stored := s.exported(); len(stored) > 0 {
		t.Fatalf("stored %q", stored)
	}
	s.feed(file, exitDone, "1 created, 0 duplicate, 0 replaced, 2 bad rows skipped", "--skip-bad")
	const again = `{"key":1,"in":"10m","payload":{"id": 9007199254740993}}`
	s.feed(again, exitDone, `"duplicate": 1`, "--json")
	if quiet := s.feed(again, exitDone, "1 replaced", "--replace").stderr.String(); quiet != "" {
		t.Errorf("stderr is no terminal, and got %q", quiet)
	}
	if job := s.job("k", "1"); *job.Text != `{"id": 9007199254740993}` || time.Until(job.Due) > 11*time.Minute || job.State != "scheduled" {
		t.Errorf("got %s, %+v", *job.Text, job)
	}
}

func TestImportStopsWhileStdinIsSilent(t *testing.T) {
	s := newShell(t)
	out, in := io.Pipe()
	defer in.Close()
	s.stdin = out
	p := s.start("import", "-")
	fmt.Fprintln(in, `{"kind":"k"}`)
	p.stop()
	if p.wait() != exitFailed || !strings.Contains(p.stderr.String(), "nothing was stored: interrupted") || len(s.exported()) > 0 {
		t.Errorf("got %s", &p.stderr)
	}
}

func TestAResumedImportStoresRowsWithoutKeysOnce(t *testing.T) {
	s := newShell(t)
	// The second batch fails half way, at a queue whose key has the wrong type.
	file := "kind,queue,in\n" + strings.Repeat("k,a,1h\n", jobfile.BatchRows+100) + strings.Repeat("k,b,1h\n", 100)
	key := s.env["DUEQ_NAMESPACE"] + ":{b}:jobs"
	testredis.Do(t, key, "SET", key, "in the way")
	stopped := s.feed(file, exitFailed, "stopped after the first 500 of 700 jobs")
	_, mark, _ := strings.Cut(strings.TrimSpace(stopped.stderr.String()), "--resume ")
	testredis.Do(t, key, "DEL", key)

	s.feed(file+"k,a,2h\n", exitUsage, "other rows", "--resume", mark)
	s.feed(file, exitUsage, "give the bookmark", "--resume", "500")
	s.feed(file, exitDone, "100 created, 100 duplicate", "--resume", mark)
	if n := len(s.exported()); n != 700 {
		t.Errorf("%d jobs are stored", n)
	}
}

func TestAFailedExportLeavesTheOldFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "jobs.jsonl")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := writeAtomically(path, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return jobfile.ErrInterrupted
	})
	text, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(dir); !errors.Is(err, jobfile.ErrInterrupted) || string(text) != "old" || len(files) != 1 {
		t.Errorf("got %v, %.20q and files %v", err, text, files)
	}
}

func TestWhateverIsStoredCanBeExportedAndImported(t *testing.T) {
	s := newShell(t)
	nul := func(n int) string { return strings.Repeat(`\u0000`, n) }
	want := []string{
		`{"queue":"q","kind":"k","key":"largest","state":"scheduled","due":"2127-01-01T00:00:00Z","payload":"` + nul(1<<20) + `","payload_size":1048576,"attempts":0,"crashes":0,` +
			`"saved":[{"type":"signal","name":"s","at":"2020-01-01T00:00:00Z","payload":"` + nul(1<<20) + `"}]}`,
		`{"queue":"q","kind":"unreadable","key":"row","state":"dead","due":"2020-01-01T00:00:00Z","payload":"` + nul(8<<20) + `","attempts":0,"crashes":0,"cause":"unreadable"}`,
	}
	s.feed(strings.Join(want, "\n"), exitDone, "2 created")
	stored := s.exported()
	for _, file := range []string{"jobs.jsonl", "jobs.csv"} {
		path := filepath.Join(t.TempDir(), file)
		s.ok("", "export", "--output", path)
		s.env["DUEQ_NAMESPACE"] = testredis.Namespace(t)
		if s.ok("2 created", "import", path); !slices.Equal(s.exported(), stored) {
			t.Errorf("the jobs have changed on their way through %s", file)
		}
	}
}

func TestImportStoresASummaryAfterItsMembers(t *testing.T) {
	s := newShell(t)
	s.feed(`{"kind":"k","key":"last","state":"scheduled","due":"2027-01-01T00:00:00Z","after":"second","after_timeout":"1h"}
{"kind":"k","key":"second","state":"scheduled","due":"2027-01-02T00:00:00Z","after":"first","after_timeout":"1h","tags":["second"]}
`+strings.Repeat(`{"kind":"other","state":"scheduled","due":"2028-01-01T00:00:00Z"}`+"\n", 2*jobfile.BatchRows)+
		`{"kind":"k","key":"first","state":"scheduled","due":"2127-01-01T00:00:00Z","tags":["first"]}`, exitDone, "1003 created")
	// A revision ends with the job's stamp, which is made as it is stored.
	stamp := func(key string) string {
		text, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(s.job("k", key).Revision, "scheduled."))
		return string(text)
	}
	if stamps := []string{stamp("first"), stamp("second"), stamp("last")}; !slices.IsSorted(stamps) || stamps[0] == "" {
		t.Errorf("the stamps are %q", stamps)
	}
}

func TestImportRefusesAnIDThatWasSavedAsADecimalNumber(t *testing.T) {
	s := newShell(t)
	p := s.feed("kind,key,in\nk,1042.0,1h\nk,'7.0,10m\nk,1.5,1h\n", exitDone, "2 created", "--skip-bad")
	if said := p.stderr.String(); !strings.Contains(said, "line 2: the key 1042.0") || !strings.Contains(said, "Int64") {
		t.Errorf("it said %s", said)
	}
	if due := s.job("k", "7.0").Due; time.Until(due).Round(time.Minute) != 10*time.Minute {
		t.Errorf("the job is due %s", due)
	}
	path := filepath.Join(t.TempDir(), "jobs.csv")
	s.ok("", "export", "--output", path)
	s.ok("0 created, 2 duplicate", "import", path)
}

func TestWhatPHPWritesIsAccepted(t *testing.T) {
	s := newShell(t)
	s.feed(`{"kind":"k","key":"1","in":"600","headers":[]}`, exitDone, "1 created")
	if due := s.job("k", "1").Due; time.Until(due).Round(time.Minute) != 10*time.Minute {
		t.Errorf("the job is due %s", due)
	}
}

func TestAGroupsRateAndConcurrencyCanChangeAtOnce(t *testing.T) {
	s := newShell(t)
	for i := range 20 {
		group := strconv.Itoa(i)
		var both sync.WaitGroup
		both.Go(func() { s.ok("", "queue", "limit", "q", "--new", "--group", group, "--rate", "7/s") })
		both.Go(func() { s.ok("", "queue", "limit", "q", "--new", "--group", group, "--concurrency", "3") })
		both.Wait()
		if said := s.ok("", "queue", "limit", "q", "--group", group); !strings.Contains(said, "7/s") || !strings.Contains(said, "3") {
			t.Fatalf("the group has %s", said)
		}
	}
}

func TestImportGoesOnPastADuplicateWithANinthTag(t *testing.T) {
	s := newShell(t)
	file := `{"kind":"k","key":"full","in":"1h","tags":["1","2","3","4","5","6","7","8"]}` + "\n" + `{"kind":"k","key":"full","tags":["9"]}` + "\n"
	s.stdin = strings.NewReader(file + strings.Repeat(`{"kind":"k"}`+"\n", 600))
	p := s.expect(exitFailed, "line 2: the key has a job", "import", "-")
	p.stdout.await(t, "601 created")
	s.stdin = strings.NewReader(file)
	s.ok("1 duplicate, 0 replaced, 1 bad row skipped", "import", "-", "--skip-bad")
}

func TestAnExportCarriesWhatIsSetBesideTheJobs(t *testing.T) {
	for _, format := range []string{"jsonl", "csv"} {
		t.Run(format, func(t *testing.T) {
			s := newShell(t)
			s.needSh()
			worker := s.start("worker", "--exec", "true", "--with-mover", "--keep-dead-for", "90d")
			s.ok("", "schedule", "k", "--key", "done", "--unique-for", "1h", "--wait")
			testredis.Eventually(t, "the retention is stored", func() bool { return strings.Contains(s.ok("", "export"), "retention") })
			worker.stop()
			worker.wait()
			s.ok("", "cron", "set", "report", "0 3 * * *", "--zone", "Asia/Shanghai", "--payload", "=1+1", "--queue", "only a cron", "--skip-missed")
			s.ok("", "queue", "pause", "default")
			s.ok("", "queue", "limit", "default", "--rate", "5/s", "--concurrency", "2")
			s.ok("", "queue", "limit", "default", "--every-group", "--concurrency", "1")
			s.ok("", "queue", "pause", "default", "--group", "m7", "--for", "1h")
			s.ok("", "schedule", "k", "--key", "waits")
			file, want := filepath.Join(t.TempDir(), "all."+format), s.exported()
			s.ok("", "export", "--output", file)

			s.env["DUEQ_NAMESPACE"] = testredis.Namespace(t)
			s.ok("1 created, 0 duplicate, 0 replaced, and 6 settings", "import", file)
			if got := s.exported(); !slices.Equal(got, want) {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
			s.ok("is done, and keeps its key", "schedule", "k", "--key", "done")
			s.ok("Asia/Shanghai", "cron", "list")

			s.ok("", "queue", "limit", "default", "--rate", "9/s")
			s.ok("", "import", file)
			s.ok("9/s", "queue", "limit", "default")
			s.ok("", "import", file, "--replace")
			s.ok("5/s", "queue", "limit", "default")
		})
	}
}

func TestAnImportNeverLowersTheRetention(t *testing.T) {
	s := newShell(t)
	s.feed(`{"setting":{"retention":{"dead":2,"history":-1,"history_for_ns":9000000000000000}}}`, exitDone, "1 setting", "--replace")
	s.ok(`{"retention":{"history_for_ns":9000000000000000}}`, "export")
}

func TestAMistypedQueueEmptiesNoBackup(t *testing.T) {
	s, file := newShell(t), filepath.Join(t.TempDir(), "backup.jsonl")
	s.ok("", "schedule", "k", "--queue", "orders")
	s.ok("", "export", "--queue", "orders", "--output", file)
	s.expect(exitFailed, `no queue "ordres"`, "export", "--queue", "ordres", "--output", file)
	s.ok("1 duplicate", "import", file)
}

func TestASettingThatIsNotAsExportedIsRefused(t *testing.T) {
	s := newShell(t)
	for _, setting := range []string{`{}`, `{"queue":"q","flow":{"rate":"fast"}}`, `{"queue":"q","cron":{"name":"n","spec":"never"}}`, `{"retention":{"dead":-1}}`, `{"flwo":{}}`} {
		s.feed(`{"kind":"k"}`+"\n"+`{"setting":`+setting+"}\n", exitFailed, "line 2")
	}
	if got := s.exported(); len(got) > 0 {
		t.Errorf("stored %q", got)
	}
}

func TestAnImportKeepsALinesOrderWhileWorkersRun(t *testing.T) {
	s := newShell(t)
	s.needSh()
	s.start("worker", "--with-mover", "--queue", "lines", "--exec", "true")
	const row = `{"queue":"%s","kind":"k","key":"%s","state":"%s","due":"%s","group":"%[2]s","ordered":true}` + "\n"
	placed := func(key, state, due, place string) string {
		return strings.Replace(fmt.Sprintf(row, "lines", key, state, due), `"group":"`+key+`"`, `"group":"g","place":"`+place+`/AAAAAAAAAAAA"`, 1)
	}
	file := placed("refunded", "ready", "2020-01-01T00:00:02Z", "1577836802000000")
	for i := range 3000 { // which would part the two, were they stored by due time
		file += fmt.Sprintf(row, "others", strconv.Itoa(i), "ready", "2021-01-01T00:00:00Z")
	}
	s.feed(file+placed("paid", "dead", "2022-01-01T00:00:00Z", "1577836801000000"), exitDone, "3002 created")
	s.ok("waits until the dead job k paid is retried or cancelled", "job", "find", "refunded")
	s.ok(`"dead_in_line": 1`, "queue", "list", "--json")
	s.expect(exitFailed, "", "doctor").stdout.await(t, `the group "g" waits for the dead job "k" "paid"`)
}

func TestAnItemCanBeEditedOutOfAJobThatGathers(t *testing.T) {
	s := newShell(t)
	const call = `{"kind":"digest","key":"7","gather":true,"debounce":"1h","payload":[%q]}` + "\n"
	s.feed(fmt.Sprintf(call+call, "good", "poison"), exitDone, "1 created, 0 duplicate, 0 replaced, 1 gathered")
	s.feed(strings.Replace(s.ok("", "export"), `,\"poison\"`, "", 1), exitDone, "1 replaced", "--replace")
	s.ok(`"payload":"[\"good\"]"`, "export")
}

func TestAFilterThatIsGivenTwiceIsRefused(t *testing.T) {
	newShell(t).expect(exitUsage, "given twice", "job", "cancel", "--all", "--tag", "a", "--tag", "b")
}

func TestAPayloadThatWasShortenedInAnExportIsImported(t *testing.T) {
	s := newShell(t)
	s.ok("", "schedule", "k", "--key", "7", "--payload", "a long payload")
	s.feed(strings.Replace(s.ok("", "export"), "a long", "short", 1), exitDone, "1 replaced", "--replace")
	s.ok(`"payload":"short payload"`, "export")
}

// Redis can hold recurring jobs that `cron set` would refuse today, and a backup must bring them back.
func TestARecurringJobThatCanNoLongerBeSetIsRestored(t *testing.T) {
	for spec, zone := range map[string]string{"0 4 * * *": "localtime", "0 12 * * ? *": "UTC", "0 0 12 ? * 2": "UTC"} {
		t.Run(spec, func(t *testing.T) {
			if _, err := time.LoadLocation(zone); err != nil {
				t.Skip(err)
			}
			s := newShell(t)
			s.expect(exitUsage, "give", "cron", "set", "n", spec, "--zone", zone)
			row := fmt.Sprintf(`{"setting":{"queue":"q","cron":{"name":"n","spec":%q,"zone":%q,"job":{"kind":"k"}}}}`, spec, zone)
			s.feed(row, exitDone, "1 setting")
			s.ok(row, "export")
		})
	}
}
