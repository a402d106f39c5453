package legacy

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func TestTheReleasedScriptServesResident(t *testing.T) {
	t.Parallel()
	const listed = `app\job\CloseOrder`
	s := newSiteAt(t, testredis.URL(t))
	s.launcher.Dir = phpApp(t)
	s.start("worker", "--exec", "exec php released-run-job.php", "--resident", "--concurrency", "1", "--max-attempts", "1")
	for _, c := range [][3]string{
		{listed, `{"order_id":9007199254740993,"note":"订单"}`, ""},
		{listed, `{"then":"false"}`, "did not return true"},
		{listed, `{"then":"throw"}`, "RuntimeException: the database is away"},
		{listed, `{"then":"die"}`, "ended by die()"},
		{listed, `{"then":"fatal"}`, "Allowed memory size"},
		{`app\job\Unlisted`, `[]`, "not on the list"},
		{listed, "\xff", "not JSON"},
		{listed, `null`, ""},
	} {
		receipt, err := jobs.Define[[]byte](c[0]).Schedule(s.ctx, s.client, []byte(c[1]))
		s.must(err)
		if _, err := jobs.Await[[]byte](s.ctx, s.client, receipt); (err == nil) != (c[2] == "") || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[1], err, c[2])
		}
	}
	if got := recorded(t, s.launcher.Dir); len(got) != 6 || got[0] != `{"order_id":9007199254740993,"note":"订单"}` {
		t.Errorf("the class was run with %q", got)
	}
}

func TestRunJobSucceedsOnlyIfTheClassReturnsTrue(t *testing.T) {
	t.Parallel()
	const listed = `app\job\CloseOrder`
	s := newSiteAt(t, testredis.URL(t))
	s.launcher.Dir = phpApp(t)
	s.start("worker", "--exec", "exec php run-job.php", "--with-mover", "--resident", "--concurrency", "1", "--max-attempts", "1")
	_, err := jobs.Define[[]byte](`app\job\Unlisted`).Schedule(s.ctx, s.client, []byte("[]"), jobs.Key("unlisted"))
	s.must(err)
	for _, c := range [][3]string{
		{listed, `{"order_id":9007199254740993,"note":"订单"}`, ""},
		{listed, `{"then":"false"}`, "did not return true"},
		{listed, `{"then":"one"}`, "did not return true"},
		{listed, `{"then":"throw"}`, "RuntimeException: the database is away"},
		{listed, `{"then":"die"}`, "ended without an answer"},
		{listed, `{"then":"fatal"}`, "Allowed memory size"},
		{`\` + listed, `null`, ""},
	} {
		receipt, err := jobs.Define[[]byte](c[0]).Schedule(s.ctx, s.client, []byte(c[1]))
		s.must(err)
		if _, err := jobs.Await[[]byte](s.ctx, s.client, receipt); (err == nil) != (c[2] == "") || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[1], err, c[2])
		}
	}
	if got := recorded(t, s.launcher.Dir); len(got) != 7 || got[0] != `{"order_id":9007199254740993,"note":"订单"}` {
		t.Errorf("the class was run with %q", got)
	}
	if got := s.run("job", "show", `app\job\Unlisted`, "unlisted"); !strings.Contains(got, "no handler for the kind") {
		t.Error(got)
	}
}

func TestTheReleasedPythonHandler(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("python3"); err != nil {
		testredis.Missing(t, "Python (apt install python3)")
	}
	s := newSiteAt(t, testredis.URL(t))
	s.start("worker", "--exec", "exec python3 testdata/released-handle.py", "--resident", "--max-attempts", "1")
	if _, err := s.launcher.Run(s.ctx, "schedule", "k", "--payload", "{}", "--wait"); err == nil || !strings.Contains(err.Error(), "KeyError") {
		t.Errorf("without an id: %v", err)
	}
	if got := s.run("schedule", "k", "--payload", `{"id":1042}`, "--wait"); got != `{"closed": 1042}` {
		t.Errorf("the result is %s", got)
	}
}
