// Package view defines the JSON forms, called shapes, of jobs, recurring jobs, events and requests,
// so that all of dueq's interfaces agree on them. Times are RFC 3339 in UTC, durations are strings
// such as "1m30s" unless the field's name ends in _seconds, and lists are never null.
package view

import (
	"runtime"
	"runtime/debug"
	"unicode/utf8"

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

// Bytes is a payload as a string, even when it is JSON, so that no encoder or
// reader rounds its numbers or respaces it. One that is not UTF-8 is in Base64 instead.
type Bytes struct {
	Text   *string `json:"payload,omitempty"`
	Base64 []byte  `json:"payload_base64,omitempty"`
}

// BytesOf returns the shape of payload.
func BytesOf(payload []byte) Bytes {
	if utf8.Valid(payload) {
		return Bytes{Text: new(string(payload))}
	}
	return Bytes{Base64: payload}
}

// A Payload is a payload and its size. In a listing, a large payload has only its size.
type Payload struct {
	Bytes
	Size int `json:"payload_size"`
}

func payloadOf(payload []byte, size int) Payload {
	if len(payload) < size {
		return Payload{Size: size}
	}
	return Payload{BytesOf(payload), size}
}
