package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// RelayInfo is what the leading relay of a source last said of it.
type RelayInfo struct {
	// Source names it, such as "zset:delayed". ID is the relay's, as in its events' Worker.
	Source, ID string
	// Lag is how long the source's oldest due entry has waited. While the source
	// cannot be read, it is the longest that one may have.
	Lag time.Duration
	// Err is why the relay's last step failed, or nil.
	Err error
}

// Relays returns the relays that lead, by source. Each reports once a second,
// and one that has died is listed for 15 s more.
func (c *Client) Relays(ctx context.Context) ([]RelayInfo, error) {
	states, err := c.store.Relays(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the relays' states: %w", err)
	}
	relays := make([]RelayInfo, len(states))
	for i, s := range states {
		relays[i] = RelayInfo{Source: s.Source, ID: s.ID, Lag: s.Lag}
		if s.Error != "" {
			relays[i].Err = errors.New(s.Error)
		}
	}
	return relays, nil
}
