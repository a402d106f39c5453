// Package handlers holds the handlers of the stock worker, "dueq worker".
//
// To add one, copy greet.go, add a line to [Register] and rebuild.
package handlers

import "github.com/dueq-go/dueq/jobs"

// Register adds the stock worker's handlers to r.
func Register(r *jobs.Registry) {
	greetKind.Handle(r, greet)
}
