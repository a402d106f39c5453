package store

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryCommandOfAScriptIsTried(t *testing.T) {
	t.Parallel()
	own, _ := fs.Glob(sources, "*.lua")
	shared, _ := fs.Glob(sources, "shared/*.lua")
	called := regexp.MustCompile(`call\('([A-Z]+)'`)
	for _, file := range append(own, shared...) {
		for _, m := range called.FindAllStringSubmatch(source(strings.TrimSuffix(file, ".lua")), -1) {
			if !slices.ContainsFunc(trials, func(trial string) bool { return strings.Fields(trial)[0] == m[1] }) {
				t.Errorf("%s calls %s, which is not among the trials", file, m[1])
			}
		}
	}
}
