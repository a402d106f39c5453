// Package view defines the JSON forms, called shapes, of jobs, recurring jobs, events and requests,
// so that all of dueq's interfaces agree on them. Times are RFC 3339 in UTC, durations are strings
// such as "1m30s" unless the field's name ends in _seconds, and lists are never null.
package view

import (
	"runtime"
	"runtime/debug"

	"github.com/dueq-go/dueq/internal/record"
)

// Each returns the shapes of all items.
func Each[T, Shape any](items []T, shapeOf func(T) Shape) []Shape {
	shapes := make([]Shape, len(items))
	for i, item := range items {
		shapes[i] = shapeOf(item)
	}
	return shapes
}

// A Build says what this program was built from.
type Build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	Format   int    `json:"format"` // of the records that it writes
}

// ThisBuild describes the running program.
func ThisBuild() Build {
	b := Build{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Format: record.Format}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		b.Version = info.Main.Version
	}
	return b
}
