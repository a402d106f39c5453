package containers

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
)

// `go mod tidy` follows the tests of the packages that an application imports,
// so what those tests import would end up in its go.sum.
func TestNothingOutsideTheIntegrationTestsImportsDocker(t *testing.T) {
	t.Parallel()
	harness.VisitSources(root)
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-test", "./cmd/...", "./internal/...", "./jobs/...", "./leader/...", "./mover/...", "./pool/...")
	list.Dir = root
	out, err := list.Output()
	if err != nil || !strings.Contains(string(out), "github.com/gomodule/redigo/redis\n") {
		t.Fatalf("%v:\n%s", err, out)
	}
	for name := range strings.Lines(string(out)) {
		if strings.Contains(name, "docker") || strings.Contains(name, "/integration_test/") {
			t.Errorf("imported: %s", name)
		}
	}
}
