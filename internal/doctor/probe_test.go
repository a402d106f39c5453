package doctor

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gomodule/redigo/redis"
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

func TestACommandWithTwoTrialsIsNamedOnce(t *testing.T) {
	t.Parallel()
	var s server
	for _, command := range []string{"SET", "GET", "SET", "GET"} {
		s.note(command, redis.Error("NOPERM User u has no permissions to run the '"+strings.ToLower(command)+"' command"))
		s.note(command, redis.Error("ERR unknown command '"+command+"'"))
	}
	if want := []string{"SET", "GET"}; !slices.Equal(s.denied, want) || !slices.Equal(s.missing, want) {
		t.Errorf("denied are %q and missing %q, want %q for both", s.denied, s.missing, want)
	}
}
