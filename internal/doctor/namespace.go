package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/wait"
)

// allClear is what each check of the queues says when no queue has a finding.
var allClear = map[check]string{
	checkWorkers:  "every queue with jobs has a worker",
	checkHandlers: "no worker has a handler that fails to start",
	checkDying:    "no job has died lately",
	checkFailing:  "few attempts fail, or none",
	checkLate:     "no job is late",
	checkPaused:   "no queue is paused",
	checkKinds:    "no job lacks a handler among its queue's workers",
	checkStuck:    "no job is held by a dead worker, or past its timeout",
	checkDead:     "no job is dead",
	checkCrons:    "every recurring job can be read, and none is paused",
	checkTypes:    "every key has its type",
	checkData:     "records, tickets and payloads agree",
}

func diagnoseNamespace(ctx context.Context, s *store.Store) []Finding {
	wrong, err := s.WrongKeys(ctx)
	if err != nil {
		return []Finding{checkReach.failed(err)}
	}
	if len(wrong) > 0 {
		return wrongTypes(wrong)
	}
	leader, err := s.Leader(ctx)
	if err != nil {
		return []Finding{checkReach.failed(err)}
	}
	names, err := s.WholeNames(ctx)
	if err != nil {
		return []Finding{checkReach.failed(err)}
	}
	queues, errs := store.ReadWholes(ctx, s, names, func(q store.Whole) (*queueCheck, error) {
		c := &queueCheck{snapshot: snapshot{queue: q, noMover: func() bool { return leader == "" }}}
		c.run(ctx)
		return c, nil
	})
	for i, err := range errs {
		if err != nil { // its server does not answer
			queues[i] = &queueCheck{snapshot: snapshot{queue: s.Whole(names[i])}}
			queues[i].fail(err)
		}
	}
	found := append(summarize(queues), diagnoseRelays(ctx, s)...)
	return append(found, diagnoseLeader(ctx, s, leader, queues), diagnoseListing(ctx, s))
}

// summarize keeps the queues' findings, and adds one line for each check that had none.
func summarize(queues []*queueCheck) []Finding {
	var found []Finding
	hasFinding, sampled, incomplete := map[check]bool{}, map[check]bool{}, 0
	for _, c := range queues {
		if c.incomplete {
			incomplete++
		}
		sampled[checkKinds] = sampled[checkKinds] || c.sampledKinds
		sampled[checkData] = sampled[checkData] || c.sampledData
		for _, f := range c.found {
			hasFinding[f.Check], found = true, append(found, f)
		}
	}
	for name, seen := range allClear {
		switch {
		case hasFinding[name]:
		case incomplete > 0:
			found = append(found, name.unknown(textfmt.Count(incomplete, "queue")+" could not be read", "mend the problems, and look again"))
		default:
			found = append(found, name.ok(seen).sampled(sampled[name]))
		}
	}
	return found
}

// leaderChangeTime is longer than the lock stays free between two leaders.
const leaderChangeTime = 300 * time.Millisecond

func diagnoseLeader(ctx context.Context, s *store.Store, leader string, queues []*queueCheck) Finding {
	const remedy = "start `dueq mover`, or give a worker --with-mover (WithMover in Go)"
	needed := slices.ContainsFunc(queues, func(c *queueCheck) bool { return c.stats.Scheduled > 0 || !c.stats.NextTick.IsZero() })
	inUse := needed || slices.ContainsFunc(queues, func(c *queueCheck) bool { return len(c.pools) > 0 })
	if leader == "" && inUse && wait.Sleep(ctx, leaderChangeTime, nil) {
		var err error
		if leader, err = s.Leader(ctx); err != nil {
			return checkLeader.failed(err)
		}
	}
	switch {
	case leader != "":
		return checkLeader.ok("the mover " + leader + " leads")
	case needed:
		return checkLeader.problem("no mover leads, so scheduled and recurring jobs will not run", remedy)
	case inUse:
		return checkLeader.warning("no mover leads, so no job would be retried or recovered", remedy)
	default:
		return checkLeader.ok("no mover leads, and no job waits for one")
	}
}

func diagnoseListing(ctx context.Context, s *store.Store) Finding {
	unlisted, whole, err := s.Unlisted(ctx)
	switch {
	case conn.Forbidden(err):
		return checkListing.unknown("queues cannot be searched for without SCAN", "allow SCAN, or see that `dueq queue list` has all your queues")
	case err != nil:
		return checkListing.failed(err)
	case len(unlisted) > 0:
		return checkListing.problem("the list of queues lacks "+someOf(unlisted)+", so a new mover would not find their jobs", repairRemedy).sampled(!whole)
	default:
		return checkListing.ok("every queue is in the list of queues").sampled(!whole)
	}
}

const repairRemedy = "run `dueq doctor --repair`"

func wrongTypes(wrong []store.WrongKey) []Finding {
	found := make([]Finding, len(wrong))
	for i, k := range wrong {
		found[i] = checkTypes.problem(fmt.Sprintf("the key %s is a %s, not a %s", k.Key, k.Is, k.Want),
			fmt.Sprintf("stop whatever wrote it; in Redis, copy it if you need it and `UNLINK %q`; then %s", k.Key, repairRemedy))
	}
	return found
}

// diagnoseRelays has a finding for each source that a relay reports on.
func diagnoseRelays(ctx context.Context, s *store.Store) []Finding {
	relays, err := s.Relays(ctx)
	if err != nil {
		return []Finding{checkRelays.failed(err)}
	}
	found := make([]Finding, len(relays))
	for i, r := range relays {
		lag := textfmt.FormatRounded(r.Lag)
		switch {
		case r.Error != "":
			found[i] = checkRelays.problem(fmt.Sprintf("the relay of %s fails, and is up to %s behind: %s", r.Source, lag, r.Error),
				"see that the relay "+r.ID+" can reach its source; it goes on by itself")
		case r.Lag >= lateWarning:
			found[i] = checkRelays.finding(problemIf(r.Lag >= lateProblem), fmt.Sprintf("the relay of %s is %s behind", r.Source, lag),
				"if that does not fall, look at the source's load and in the log of the relay "+r.ID)
		default:
			found[i] = checkRelays.ok("the relay of " + r.Source + " keeps up")
		}
	}
	return found
}
