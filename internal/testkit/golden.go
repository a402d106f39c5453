// Package testkit has what the tests of many packages share.
package testkit

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Golden fails the test unless the file has the given lines, sorted. With DUEQ_TEST_UPDATE=1 it writes them instead.
func Golden(t testing.TB, file string, lines []string) {
	t.Helper()
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	if os.Getenv("DUEQ_TEST_UPDATE") == "1" {
		if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if diff := cmp.Diff(want, lines); diff != "" {
		t.Errorf("%s differs (-want +got). If that is meant, note it in CHANGELOG.md and run with DUEQ_TEST_UPDATE=1:\n%s", file, diff)
	}
}
