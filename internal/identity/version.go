package identity

import (
	"cmp"
	"runtime/debug"
)

const module = "github.com/dueq-go/dueq"

// Version returns the version of dueq in this program, whether dueq is the main module or a
// dependency. It is "(devel)" if the build does not say.
func Version() string {
	build, _ := debug.ReadBuildInfo()
	return cmp.Or(versionIn(build), "(devel)")
}

func versionIn(build *debug.BuildInfo) string {
	if build == nil {
		return ""
	}
	for _, m := range append([]*debug.Module{&build.Main}, build.Deps...) {
		switch {
		case m.Path != module:
		case m.Replace != nil:
			return m.Replace.Version
		default:
			return m.Version
		}
	}
	return ""
}
