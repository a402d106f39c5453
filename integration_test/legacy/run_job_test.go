package legacy

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestTheReleasedScriptSucceedsOnlyIfTheClassReturnsTrue(t *testing.T) {
	t.Parallel()
	const listed = `app\job\CloseOrder`
	for name, c := range map[string]struct {
		class, payload string
		code           int
		says           string
	}{
		"true":                {listed, `{"order_id":9007199254740993,"note":"订单"}`, 0, ""},
		"no arguments":        {listed, `null`, 0, ""},
		"a leading backslash": {`\` + listed, `[]`, 0, ""},
		"false":               {listed, `{"then":"false"}`, 1, "did not return true"},
		"only truthy":         {listed, `{"then":"one"}`, 1, "did not return true"},
		"an exception":        {listed, `{"then":"throw"}`, 1, "RuntimeException: the database is away"},
		"die":                 {listed, `{"then":"die"}`, 1, "ended by die()"},
		"its own exit code":   {listed, `{"then":"exit 65"}`, 1, "ended by die()"},
		"a fatal error":       {listed, `{"then":"fatal"}`, 1, "fatal error. Allowed memory size"},
		"a class not listed":  {`app\job\Unlisted`, `[]`, 65, "not on the list"},
		"a broken payload":    {listed, `{"order_id":`, 65, "not JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var stderr strings.Builder
			cmd := exec.CommandContext(t.Context(), "php", "released-run-job.php")
			cmd.Dir, cmd.Env = phpApp(t), append(os.Environ(), "DUEQ_JOB_KIND="+c.class)
			cmd.Stdin, cmd.Stderr = strings.NewReader(c.payload), &stderr
			err := cmd.Run()
			if cmd.ProcessState.ExitCode() != c.code || !strings.Contains(stderr.String(), c.says) {
				t.Errorf("ended with %v and %q, want exit %d and %q", err, &stderr, c.code, c.says)
			}
			var want []string
			if c.code != 65 {
				want = []string{c.payload}
			}
			if got := recorded(t, cmd.Dir); !slices.Equal(got, want) {
				t.Errorf("the class was run with %q, want %q", got, want)
			}
		})
	}
}
