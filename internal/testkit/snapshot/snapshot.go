// Package snapshot holds an interface against the lines that describe what has been released of it.
package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

// Check fails if a line of the file is not among lines, since that breaks somebody's
// program. It also fails if one is new, unless DUEQ_TEST_SNAPSHOT=add, which adds it
// to the file. Nothing removes a line.
func Check(t testing.TB, file string, lines []string) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	released := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range without(released, lines) {
		t.Errorf("released, and now removed or changed: %s", line)
	}
	added := without(lines, released)
	if len(added) == 0 {
		return
	}
	if os.Getenv("DUEQ_TEST_SNAPSHOT") != "add" {
		t.Errorf("not in %s yet; DUEQ_TEST_SNAPSHOT=add adds them, for good:\n%s", file, strings.Join(added, "\n"))
		return
	}
	all := slices.Compact(slices.Sorted(slices.Values(append(released, added...))))
	if err := os.WriteFile(file, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
