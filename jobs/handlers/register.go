// Package handlers holds the handlers of the stock worker, "dueq worker".
//
// To add one, write a file like example_test.go, add a line to [Register] and rebuild.
package handlers

import "github.com/dueq-go/dueq/jobs"

// Register adds the stock worker's handlers to r. It has none until you add yours, each by a line
// such as greetKind.Handle(r, greet).
func Register(r *jobs.Registry) {
}
