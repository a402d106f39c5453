package web

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/dueq-go/dueq/jobs/web/internal/access"
)

// A Token lets those who know one of its secrets do what its roles allow.
type Token struct {
	// Roles are one or more of these:
	//
	//   - "produce": schedule; and read, cancel, reschedule, signal or await one job by its key.
	//   - "read": lists, pages and metrics.
	//   - "operate": everything.
	Roles []string
	// Secrets are all valid, so that a new one can be added before the old one is removed.
	Secrets []string
}

var tokenName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_.@ -]{0,29}$`)

func (t Token) caller(name string) (access.Caller, error) {
	c := access.Caller{Name: "token " + name}
	switch {
	case !tokenName.MatchString(name): // not repeated, since it may be a secret in the wrong place
		return c, errors.New("a token's name must be up to 30 letters, digits, spaces and . _ - @")
	case len(t.Secrets) == 0:
		return c, fmt.Errorf("the %s has no secret: give one, such as the output of `openssl rand -hex 16`", c.Name)
	case len(t.Roles) == 0:
		return c, fmt.Errorf("the %s has no role: give produce, read or operate", c.Name)
	}
	for _, role := range t.Roles {
		if access.ByName[role] == 0 {
			return c, fmt.Errorf("the %s has the unknown role %.10q: give produce, read or operate", c.Name, role)
		}
		c.Roles |= access.ByName[role]
	}
	return c, nil
}
