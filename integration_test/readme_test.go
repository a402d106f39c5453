package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/tools/imports"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// blocks returns the code in one language on a page.
func blocks(t *testing.T, page, language string) (all []string) {
	t.Helper()
	binary()
	text, err := os.ReadFile(filepath.Join("..", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?ms)^```"+language+"\r?\n(.*?)^```").FindAllSubmatch(text, -1) {
		all = append(all, string(block[1]))
	}
	if len(all) == 0 {
		t.Fatalf("%s has no %s", page, language)
	}
	return all
}

// runGo runs a go command on one file, which takes its imports from this module.
func runGo(t *testing.T, name string, source []byte, args ...string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, source, 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := exec.CommandContext(t.Context(), "go", append(args, file)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s\n%s", err, out, source)
	}
	return string(out)
}

func TestTheReadmeExamplesCompile(t *testing.T) {
	t.Parallel()
	for _, block := range blocks(t, "README.md", "go") {
		runGo(t, "main.go", []byte(block), "build", "-o", os.DevNull)
	}
}

func TestTheGuidesPassTheirOwnTests(t *testing.T) {
	t.Parallel()
	head := "package shop\n"
	for _, name := range []string{"jobs", "jobs/jobstest", "jobs/outbox", "mover/relay", "pool"} {
		head += fmt.Sprintf("import %q\n", "github.com/dueq-go/dueq/"+name)
	}
	for page, want := range map[string]string{
		"writing-jobs": "--- PASS", "groups": "--- PASS", "steps": "--- PASS", "subscriptions": "--- PASS", "transactions": "no tests to run",
	} {
		// A page that does not show its test has it in testdata.
		test, err := os.ReadFile("testdata/manual/" + page + ".txt")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
		code := append(blocks(t, "docs/"+page+".md", "go"), string(test))
		source, err := imports.Process("shop_test.go", []byte(head+strings.Join(code, "\n")), nil)
		if err != nil {
			t.Fatal(err)
		}
		if out := runGo(t, "shop_test.go", source, "test", "-v"); !strings.Contains(out, want) {
			t.Errorf("the code of %s does not print %q:\n%s", page, want, out)
		}
	}
}

func TestTheFirstCommandsOfTheManualRun(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the commands are for a POSIX shell")
	}
	var script strings.Builder
	for line := range strings.Lines(blocks(t, "docs/cli.md", "sh")[0]) {
		if command, _, _ := strings.Cut(line, " #"); strings.HasSuffix(strings.TrimSpace(command), "&") {
			line += "started=\"$started $!\"\n"
		}
		if !strings.HasPrefix(line, "export DUEQ_REDIS=") {
			script.WriteString(line)
		}
	}
	sh := exec.CommandContext(t.Context(), "sh", "-ec", `trap 'kill $started; wait' EXIT
`+script.String()+`
for try in $(seq 600); do dueq job find 1043 | grep done && exit; sleep 0.1; done`)
	sh.Env = append(os.Environ(), "DUEQ_REDIS="+testredis.URL(t), "DUEQ_NAMESPACE="+testredis.Namespace(t),
		"PATH="+filepath.Dir(string(binary()))+string(os.PathListSeparator)+os.Getenv("PATH"))
	out, err := sh.CombinedOutput()
	if text := string(out); err != nil || !strings.Contains(text, "closing order 1043") || strings.Contains(text, "closing order 1042") || !strings.Contains(text, "cancelled") {
		t.Errorf("%v:\n%s", err, out)
	}
}
