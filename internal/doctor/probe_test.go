package doctor

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryCommandOfAScriptIsTried(t *testing.T) {
	t.Parallel()
	sources, called, calls := os.DirFS("../store"), regexp.MustCompile(`call\('([A-Z]+)'`), 0
	err := fs.WalkDir(sources, ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(file) != ".lua" {
			return err
		}
		text, err := fs.ReadFile(sources, file)
		for _, m := range called.FindAllStringSubmatch(string(text), -1) {
			calls++ // scripts do without INFO
			if m[1] != "INFO" && !slices.ContainsFunc(trials, func(trial string) bool { return strings.Fields(trial)[0] == m[1] }) {
				t.Errorf("%s calls %s, which is not among the trials", file, m[1])
			}
		}
		return err
	})
	if err != nil || calls == 0 {
		t.Errorf("found %d calls in the store's scripts, with the error %v", calls, err)
	}
}
