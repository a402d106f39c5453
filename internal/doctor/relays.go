package doctor

import (
	"context"
	"fmt"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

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
			found[i] = checkRelays.is(problemIf(r.Lag >= lateProblem), fmt.Sprintf("the relay of %s is %s behind", r.Source, lag),
				"if that does not fall, look at the source's load and in the log of the relay "+r.ID)
		default:
			found[i] = checkRelays.ok("the relay of " + r.Source + " keeps up")
		}
	}
	return found
}
