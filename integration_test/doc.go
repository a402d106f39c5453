// Package integration tests the built dueq binary, as real processes against a
// real server.
package integration
