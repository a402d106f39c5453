package integration

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
)

// tutorialFiles returns the files that a reader of the tutorial has before the given heading.
func tutorialFiles(t *testing.T, heading string) map[string]string {
	t.Helper()
	page, err := os.ReadFile("../docs/tutorial.md")
	testkit.Must(t, err)
	text, _, found := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), "\n## "+heading)
	if !found {
		t.Fatalf("the tutorial has no step %q", heading)
	}
	files := map[string]string{}
	for _, m := range regexp.MustCompile("(?ms)^`(\\w+\\.go)`([^\n]*):\n\n```go\n(.*?)^```").FindAllStringSubmatch(text, -1) {
		switch name, where, code := m[1], m[2], m[3]; where {
		case ", at the end":
			files[name] += "\n" + code
		case ", above `default:`":
			files[name] = strings.Replace(files[name], "\tdefault:", code+"\tdefault:", 1)
		default:
			files[name] = code
		}
	}
	return files
}

// buildShop builds the reader's program, with its imports taken from this module.
func buildShop(t *testing.T, heading string) (program string) {
	t.Helper()
	dir := t.TempDir()
	program = filepath.Join(dir, "shop")
	args := []string{"build", "-o", program}
	for name, code := range tutorialFiles(t, heading) {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(code), 0o600))
		args = append(args, filepath.Join(dir, name))
	}
	if out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput(); err != nil {
		t.Fatalf("before step %s: %v\n%s", heading, err, out)
	}
	return program
}

// A reader follows the tutorial in terminals that have its variables.
type reader struct {
	*testing.T
	env []string
}

func newReader(t *testing.T) *reader {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are for a POSIX shell")
	}
	r := &reader{t, append(os.Environ(), "PATH="+filepath.Dir(string(binary()))+string(os.PathListSeparator)+os.Getenv("PATH"))}
	url := regexp.MustCompile(`redis://\S+`)
	r.env = append(r.env, "DUEQ_REDIS="+url.FindString(r.await(r.start("dueq dev --no-worker --redis-port 0 --listen 127.0.0.1:0"), "redis://")))
	return r
}

func (r *reader) command(line string) *exec.Cmd {
	sh := exec.CommandContext(r.Context(), "sh", "-ec", line)
	sh.Env = r.env
	return sh
}

func (r *reader) run(line string) string {
	r.Helper()
	out, err := r.command(line).CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

// start runs a command until the test ends, and returns its output.
func (r *reader) start(line string) *bufio.Scanner {
	sh := r.command("exec " + line + " 2>&1")
	out, err := sh.StdoutPipe()
	testkit.Must(r, err)
	testkit.Must(r, sh.Start())
	r.Cleanup(func() { _ = sh.Wait() })
	return bufio.NewScanner(out)
}

func (r *reader) await(output *bufio.Scanner, text string) (line string) {
	r.Helper()
	for output.Scan() {
		if strings.Contains(output.Text(), text) {
			return output.Text()
		}
	}
	r.Fatalf("the command ended without printing %q", text)
	return ""
}

// follow runs the tutorial's block of commands that has the given text.
func (r *reader) follow(program, text string) string {
	r.Helper()
	for _, block := range blocks(r.T, "docs/tutorial.md", "sh") {
		if strings.Contains(block, text) {
			return r.run(strings.ReplaceAll(block, "go run .", "'"+program+"'"))
		}
	}
	r.Fatalf("the tutorial has no command with %q", text)
	return ""
}

func TestTheTutorialEndsWithTheExample(t *testing.T) {
	t.Parallel()
	names, err := filepath.Glob("../docs/examples/shop/*.go")
	testkit.Must(t, err)
	example := map[string]string{}
	for _, name := range names {
		code, err := os.ReadFile(name)
		testkit.Must(t, err)
		example[filepath.Base(name)] = strings.ReplaceAll(string(code), "\r\n", "\n")
	}
	if diff := cmp.Diff(example, tutorialFiles(t, "7.")); diff != "" {
		t.Errorf("(-example +tutorial):\n%s", diff)
	}
}

func TestTheTutorialsFirstJobRunsAndItsSecondIsCancelled(t *testing.T) {
	t.Parallel()
	r, first := newReader(t), buildShop(t, "3.")
	workers := r.start("'" + first + "' work")
	r.follow(first, "-order 1042 place")
	r.await(workers, "closing order 1042")
	if said := r.follow(buildShop(t, "4."), "-order 1043 pay"); !strings.Contains(said, "cancelled") {
		t.Errorf("of the paid order, dueq says:\n%s", said)
	}
}

func TestTheFinishedShopClosesOnlyItsUnpaidOrder(t *testing.T) {
	t.Parallel()
	db := testsql.Start(t, true).NewDatabase(t)
	r, shop := newReader(t), buildShop(t, "7.")
	r.env = append(r.env, "DUEQ_DSN="+db.URL)
	for _, block := range blocks(t, "docs/tutorial.md", "sh") {
		if tables, ok := strings.CutSuffix(block, "dueq relay outbox\n"); ok {
			r.run(tables)
		}
	}
	r.start("dueq relay outbox")
	r.start("'" + shop + "' work")
	r.run("for step in '1044 place' '1045 place' '1045 pay'; do '" + shop + "' -order $step; done")
	testredis.Eventually(t, "the outbox is empty", func() bool { return db.Text("SELECT count(*) FROM dueq_outbox") == "0" })
	r.run("dueq job reschedule order.close 1044 --in 1s")
	testredis.Eventually(t, "1044 is closed and 1045 paid", func() bool {
		return db.Text("SELECT string_agg(status, ' ' ORDER BY id) FROM orders") == "closed paid"
	})
	if said := r.run("dueq job find 1045"); !strings.Contains(said, "cancelled") {
		t.Errorf("of the paid order, dueq says:\n%s", said)
	}
	if err := r.command("'" + shop + "' -order 1044 pay").Run(); err == nil {
		t.Error("a closed order was paid")
	}
}
