//go:build unix

package external

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/jobstest"
)

// obedient runs each job's kind as a command, and logs its process id.
const obedient = `while read -r line; do echo $$ >> "$LOG"; kind=${line#*'"kind":"'}; eval "$(printf %s "${kind%%'","key"'*}" | tr ^ '"')"; done`

// A scripted is a Resident whose processes log their ids.
type scripted struct {
	*Resident
	log string
}

type residentConfig struct {
	MaxJobs int
	Stdout  io.Writer
}

func newScripted(t *testing.T, command string, cfg residentConfig) *scripted {
	h := &scripted{log: filepath.Join(t.TempDir(), "log")}
	var err error
	if h.Resident, err = NewResident(Shell{Command: "LOG='" + h.log + "'; " + command, Stdout: cfg.Stdout}, cfg.MaxJobs); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return h
}

// do has the command run a script, in which ^ stands for a double quote.
func (h *scripted) do(ctx context.Context, script string) error {
	return h.Handle(ctx, &jobs.Job[[]byte]{Ref: jobs.Ref{Kind: script, Key: "1"}})
}

// processes returns how many have logged.
func (h *scripted) processes() int {
	text, _ := os.ReadFile(h.log) // there is none before the first
	return len(slices.Compact(slices.Sorted(strings.FieldsSeq(string(text)))))
}

func says(answer string) string { return "echo '" + strings.ReplaceAll(answer, `"`, "^") + "' >&3" }

var saysDone = says(`{"outcome":"done"}`)

func TestAResidentsAnswerIsTheOutcome(t *testing.T) {
	t.Parallel()
	h := newScripted(t, obedient, residentConfig{})
	for script, want := range map[string]string{
		"echo stray; echo >&3; " + saysDone:                              "<nil> 0 0s",
		says(`{"progress":{"done":1,"total":2}}`) + "; " + saysDone:      "<nil> 0 0s",
		says(`{"outcome":"done","key":1,"error":"","in":null}`):          "<nil> 0 0s",
		says(`{"outcome":"retry"}`):                                      "the command answered retry 0 0s",
		says(`{"outcome":"retry","error":"the bank is away","in":"1m"}`): fmt.Sprint("the bank is away ", dispatch.RetryAfter, " 1m0s"),
		says(`{"outcome":"snooze","in":1.5}`):                            fmt.Sprint("snoozed for 1.5s ", dispatch.Snooze, " 1.5s"),
		says(`{"outcome":"dead","error":"no such order"}`):               fmt.Sprint("no such order ", dispatch.Permanent, " 0s"),
	} {
		err, verdict := h.do(t.Context(), script), &dispatch.Verdict{}
		errors.As(err, &verdict)
		if got := fmt.Sprintf("%v %d %s", err, verdict.Action, verdict.Delay); got != want {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
	if n := h.processes(); n != 1 {
		t.Errorf("%d processes, want one", n)
	}
}

func TestAResidentThatMisbehavesFailsOnlyItsJob(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		"exit 0":                             "without an answer (exit status 0)",
		"echo the cause >&2; exit 65":        "(exit status 65): the cause",
		"kill -9 $$":                         "killed",
		"echo ok >&3":                        "give a line of JSON",
		says(`{"outcome":"success"}`):        "done, retry, snooze or dead",
		says(`{}`):                           "done, retry, snooze or dead",
		says(`{"outcome":"snooze"}`):         `needs "in"`,
		says(`{"status":"done"}`):            "unknown field",
		says(`{"outcome":"done","key":"2"}`): "does not hold",
		"cat /dev/zero >&3":                  "a line of over",
		"sleep 60":                           "deadline",
		"trap '' TERM; exec 3>&-; sleep 60":  "deadline",
		"yes":                                "deadline",
		"while :; do " + says(`{"progress":{}}`) + "; done": "deadline",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			h := newScripted(t, obedient, residentConfig{})
			timeout := time.Minute
			if want == "deadline" {
				timeout = 200 * time.Millisecond
			}
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			if err := h.do(ctx, script); err == nil || isPermanent(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			if err := h.do(t.Context(), saysDone); err != nil {
				t.Errorf("the next job: %v", err)
			}
		})
	}
}

func TestASecondAnswerIsNotTheNextJobs(t *testing.T) {
	t.Parallel()
	h := newScripted(t, obedient, residentConfig{})
	if err := h.do(t.Context(), saysDone+"; "+saysDone); err != nil {
		t.Fatal(err)
	}
	testredis.Eventually(t, "the second has come", func() bool { return len(h.idle[0].answers) > 0 })
	if err := h.do(t.Context(), says(`{"outcome":"dead"}`)); !isPermanent(err) || h.processes() != 2 {
		t.Errorf("got %v from %d processes", err, h.processes())
	}
}

func TestAResidentMayLeaveBetweenJobs(t *testing.T) {
	t.Parallel()
	for script, cfg := range map[string]residentConfig{saysDone: {MaxJobs: 1}, saysDone + "; exit": {}, saysDone + "; sleep 0.02; exit 1": {}} {
		h := newScripted(t, obedient, cfg)
		for range 20 {
			if err := h.do(t.Context(), script); err != nil {
				t.Fatalf("%s: %v", script, err)
			}
		}
		if n := h.processes(); n != 20 {
			t.Errorf("%s: %d processes, want 20", script, n)
		}
	}
}

func TestAResidentThatCannotBootIsNotReadyUntilItCan(t *testing.T) {
	t.Parallel()
	h := newScripted(t, `[ -e "$LOG.mended" ] || { echo on stdout; echo on stderr >&2; exit 3; }; `+obedient, residentConfig{})
	for i := range 2 {
		err := h.Handle(t.Context(), &jobs.Job[[]byte]{Args: make([]byte, i<<20)})
		if v, ok := errors.AsType[*dispatch.Verdict](err); !ok || v.Action != dispatch.Release {
			t.Errorf("got %v, want the job to go back", err)
		}
	}
	if text := fmt.Sprint(h.Ready()); !strings.Contains(text, "exit status 3") || !strings.Contains(text, "on stdout") || !strings.Contains(text, "on stderr") {
		t.Errorf("got %s", text)
	}
	testkit.Background(t, func(ctx context.Context) error { h.Run(ctx); return nil })
	testredis.Eventually(t, "it is tried ever less", func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return time.Until(h.startAt) > 2*minRestart
	})
	testkit.Must(t, os.WriteFile(h.log+".mended", nil, 0o600))
	testredis.Eventually(t, "it is ready", func() bool { return h.Ready() == nil })
	testkit.Must(t, h.do(t.Context(), saysDone))

	testkit.Must(t, os.Remove(h.log+".mended"))
	h.Reload()
	testredis.Eventually(t, "the reload shows the fault, with no job", func() bool { return h.Ready() != nil })
}

func TestAProcessThatWorksServesWhileNewOnesCannotBoot(t *testing.T) {
	t.Parallel()
	h := newScripted(t, `mkdir "$LOG.only" || exit 3; `+obedient, residentConfig{})
	testkit.Must(t, h.do(t.Context(), saysDone))
	var all errgroup.Group
	for range 4 {
		all.Go(func() error { return h.do(t.Context(), "sleep 0.05; "+saysDone) })
	}
	if err := errors.Join(all.Wait(), h.Ready()); err != nil || h.processes() != 1 {
		t.Errorf("got %v, with %d processes", err, h.processes())
	}
}

func TestAnInterruptAndCloseLeaveNoProcess(t *testing.T) {
	t.Parallel()
	w, awaitLine, awaitEnd := outputPipe(t)
	h := newScripted(t, obedient+"; echo tidied; sleep 60", residentConfig{Stdout: w})
	ctx, cancel := context.WithCancelCause(t.Context())
	done := make(chan error)
	go func() { done <- h.do(ctx, "sleep 60 & echo started; wait") }()
	awaitLine()
	if err := h.do(t.Context(), saysDone); err != nil {
		t.Error(err)
	}
	cancel(jobs.ErrInterrupted)
	if !errors.Is(<-done, jobs.ErrInterrupted) {
		t.Error("the job was not interrupted")
	}
	h.Close()
	if awaitEnd() != "tidied\n" {
		t.Error("the idle process did not see the end of its stdin")
	}
}

func TestAResidentsResultIsAwaited(t *testing.T) {
	t.Parallel()
	var r jobs.Registry
	r.HandleMatch("*", newScripted(t, obedient, residentConfig{}).Handle)
	kit := jobstest.New(t, &r, jobstest.Config{})
	receipt, err := jobs.Define[int](says(`{"outcome":"done","result":9007199254740993}`)).Schedule(t.Context(), kit.Client, 0)
	kit.Advance(0)
	if got, awaitErr := jobs.Await[int](t.Context(), kit.Client, receipt); got != 9007199254740993 {
		t.Error(got, err, awaitErr)
	}
}

func TestABatchAnswersForSingleJobs(t *testing.T) {
	t.Parallel()
	const dead = `echo '{"key":"2","outcome":"dead"}' >&3; `
	for script, want := range map[string]string{
		dead:            "done done dead",
		dead + "exit 1": "failed failed dead",
		`echo '{"kind":"b","key":"1","outcome":"done"}' >&3; exit 65`: "dead done dead",
		dead + `echo '{"key":"1","outcome":"dead"}' >&3`:              "failed failed dead",
		dead + `echo '{"key":"3","outcome":"dead"}' >&3`:              "failed failed dead",
		dead + `yes >&3`: "failed failed dead",
	} {
		var r jobs.Registry
		r.HandleBatchMatch("*", jobs.BatchConfig{Size: 3, Wait: time.Minute}, ExecBatch(Shell{Command: script, Stdout: io.Discard, Stderr: io.Discard}))
		kit, refs := jobstest.New(t, &r, jobstest.Config{}), []jobs.Ref{{Kind: "a", Key: "1"}, {Kind: "b", Key: "1"}, {Kind: "a", Key: "2"}}
		if _, err := kit.Client.Schedule(t.Context(), jobs.Request{Ref: refs[0]}, jobs.Request{Ref: refs[1]}, jobs.Request{Ref: refs[2]}); err != nil {
			t.Fatal(err)
		}
		got := make([]string, len(refs))
		for _, e := range kit.Advance(0) {
			got[slices.Index(refs, jobs.Ref{Kind: e.Kind, Key: e.Key})] = string(e.Type)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", script, got, want)
		}
	}
}

func TestAResidentsResultCanBeAnyBytes(t *testing.T) {
	t.Parallel()
	var r jobs.Registry
	r.HandleMatch("*", newScripted(t, obedient, residentConfig{}).Handle)
	kit := jobstest.New(t, &r, jobstest.Config{})
	receipt, err := jobs.Define[int](says(`{"outcome":"done","result_base64":"/wA="}`)).Schedule(t.Context(), kit.Client, 0)
	kit.Advance(0)
	if got, awaitErr := jobs.Await[[]byte](t.Context(), kit.Client, receipt); string(got) != "\xff\x00" {
		t.Error(got, err, awaitErr)
	}
}

func TestAJobThatNoProcessBeganUsesNoAttempt(t *testing.T) {
	t.Parallel()
	// It reads the next job, and then exits as it had planned to.
	h := newScripted(t, obedient, residentConfig{})
	for _, script := range []string{saysDone + "; read -r ahead; exit 0", saysDone} {
		testkit.Must(t, h.do(t.Context(), script))
	}
	// One that has said that it is ready reads only what it begins, so that job is not run twice.
	h = newScripted(t, `echo '{"ready":true}' >&3; `+obedient, residentConfig{})
	testkit.Must(t, h.do(t.Context(), saysDone))
	if err := h.do(t.Context(), "exit 0"); err == nil || h.processes() != 1 {
		t.Errorf("got %v from %d processes", err, h.processes())
	}

	h = newScripted(t, "echo connecting; sleep 60", residentConfig{})
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if v, ok := errors.AsType[*dispatch.Verdict](h.do(ctx, saysDone)); !ok || v.Action != dispatch.Release || !strings.Contains(fmt.Sprint(h.Ready()), "in time") {
		t.Errorf("a boot that hangs gives %v, and %v", v, h.Ready())
	}
}

func TestAResultThatCannotBeReadEndsTheJob(t *testing.T) {
	t.Parallel()
	h := newScripted(t, obedient, residentConfig{})
	if err := h.do(t.Context(), says(`{"outcome": "done", "result": {"total": NaN}}`)); !isPermanent(err) || !strings.Contains(err.Error(), "NaN") {
		t.Errorf("got %v", err)
	}
}
