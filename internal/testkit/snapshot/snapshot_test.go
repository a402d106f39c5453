package snapshot

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

type recorder struct {
	testing.TB
	complaints string
}

func (r *recorder) Errorf(format string, args ...any) { r.complaints += fmt.Sprintf(format, args...) }

func TestLinesComeAndNeverGo(t *testing.T) {
	file := filepath.Join(t.TempDir(), "api.txt")
	for _, step := range []struct{ mode, lines, want string }{
		{"add", "a b", ""},
		{"", "b a", ""},
		{"", "a b c", "for good:\nc"},
		{"add", "a c", "removed or changed: b"},
		{"", "a c", "removed or changed: b"},
		{"", "a b c", ""},
	} {
		t.Setenv("DUEQ_TEST_SNAPSHOT", step.mode)
		r := &recorder{TB: t}
		Check(r, file, strings.Fields(step.lines))
		if !strings.HasSuffix(r.complaints, step.want) || step.want == "" && r.complaints != "" {
			t.Errorf("%+v: got %q", step, r.complaints)
		}
	}
}
