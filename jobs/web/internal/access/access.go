// Package access says who makes a request, and what the roles allow.
package access

import (
	"context"
	"fmt"
	"strings"

	"github.com/dueq-go/dueq/internal/admin"
)

// Roles is a set of roles. A caller may use a route if it has one of the route's roles.
type Roles uint8

// The roles. Operate may do what the other two may.
const (
	Produce Roles = 1 << iota
	Read
	Operate
)

// ByName has each role under its name.
var ByName = map[string]Roles{"produce": Produce, "read": Read, "operate": Operate}

func (r Roles) String() string {
	var names []string
	for _, name := range []string{"produce", "read", "operate"} {
		if r&ByName[name] != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// A Caller is who makes a request. The zero Caller may do nothing.
type Caller struct {
	// Name is the caller's name in the history and the activity.
	Name  string
	Roles Roles
}

// May reports whether the caller may use a route. Nobody may use a route that names no role.
func (c Caller) May(needs Roles) bool {
	return needs != 0 && c.Roles&(needs|Operate) != 0
}

// Refusal says why the caller may not use a route.
func (c Caller) Refusal(needs Roles) string {
	return fmt.Sprintf("this needs the role %s, which the %s does not have", needs, c.Name)
}

type callerKey struct{}

// With returns the context for a caller's request.
func With(ctx context.Context, c Caller) context.Context {
	return context.WithValue(admin.WithActor(ctx, c.Name), callerKey{}, c)
}

// From returns the caller of a request.
func From(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}
