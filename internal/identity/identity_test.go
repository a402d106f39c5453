package identity

import (
	"runtime/debug"
	"testing"
)

func TestTheVersionIsThatOfDueq(t *testing.T) {
	t.Parallel()
	shop := debug.Module{Path: "example.com/shop", Version: "v9.0.0"}
	for want, build := range map[string]*debug.BuildInfo{
		"v1.1.0": {Main: debug.Module{Path: module, Version: "v1.1.0"}},
		"v1.2.0": {Main: shop, Deps: []*debug.Module{{Path: "example.com/other", Version: "v3.0.0"}, {Path: module, Version: "v1.2.0"}}},
		"v1.2.1": {Main: shop, Deps: []*debug.Module{{Path: module, Version: "v1.2.0", Replace: &debug.Module{Path: "example.com/fork", Version: "v1.2.1"}}}},
		"":       nil,
	} {
		if got := versionIn(build); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
