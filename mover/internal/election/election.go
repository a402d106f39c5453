// Package election sets up the leader election for both movers and relays.
package election

import (
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/leader"
)

// Candidate returns a candidate for the lock at key on s's Redis. The candidate adds an event to
// events when it starts or stops leading.
func Candidate(s *store.Store, key string, cfg leader.Config, events *report.Events[jobs.Event]) (c *leader.Candidate, err error) {
	cfg.TLS, cfg.Credentials, cfg.Logger = s.TLS, s.Credentials, s.Log
	cfg.OnChange = func(leading bool) {
		e := jobs.Event{Type: jobs.EventFollowing, Worker: c.ID()}
		if leading {
			e.Type = jobs.EventLeading
		}
		events.Add(e)
	}
	if c, err = leader.New(s.URL, key, cfg); err != nil {
		return nil, record.Invalid("%v", err)
	}
	return c, nil
}
