package topology

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestTheModelOfReplicas(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"spin", "gcc"} {
		if _, err := exec.LookPath(tool); err != nil {
			testredis.Missing(t, "Spin and a C compiler (apt install spin gcc)")
		}
	}
	model, err := os.ReadFile("replicas.pml")
	testkit.Must(t, err)
	for rule, want := range map[string]string{"THE_RULE": "errors: 0", "ANY_ONE": "assertion violated", "NO_WITNESSES": "assertion violated"} {
		dir := t.TempDir()
		testkit.Must(t, os.WriteFile(filepath.Join(dir, "replicas.pml"), model, 0o600))
		spin := exec.CommandContext(t.Context(), "spin", "-D"+rule, "-run", "-m100000", "replicas.pml")
		spin.Dir = dir
		out, err := spin.CombinedOutput()
		t.Logf("%s:\n%s", rule, out)
		if !strings.Contains(string(out), want) || strings.Contains(string(out), "max search depth too small") {
			t.Errorf("%s: want %q and a whole search: %v", rule, want, err)
		}
	}
}
