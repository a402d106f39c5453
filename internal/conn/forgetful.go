package conn

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrForgetful means that the server is set up so that it can lose jobs.
var ErrForgetful = errors.New("this Redis can lose jobs")

// The commands that mend a forgetful server.
const (
	EvictionRemedy    = "in Redis, `CONFIG SET maxmemory-policy noeviction`, and the same in its configuration"
	PersistenceRemedy = "in Redis, `CONFIG SET appendonly yes`, and the same in its configuration"
)

// A dataLossCheck says whether the server may be given jobs.
//
// A client checks the server at its first call. An acceptance is final, so a client never begins to
// refuse jobs during an outage, when a replica is away. After a refusal the client checks again, so
// mending the server is enough.
type dataLossCheck struct {
	refusal error // nil for an acceptance
	at      time.Time
}

const recheckAfter = time.Second

// AllowsDataLoss reports whether the URL has allow_data_loss=true.
func (c *Client) AllowsDataLoss() bool { return c.target.allowDataLoss }

// CheckKeepsJobs returns an error that matches [ErrForgetful] if the server can lose jobs. If no
// earlier check applies, it checks the server that holds key.
func (c *Client) CheckKeepsJobs(ctx context.Context, key string) error {
	if check := c.dataLossCheck.Load(); check == nil || check.refusal != nil && time.Since(check.at) > recheckAfter {
		if err := c.Do(ctx, key, c.checkDataLoss); err != nil {
			return err
		}
	}
	if check := c.dataLossCheck.Load(); check != nil {
		return check.refusal
	}
	return nil // the server is loading or is a replica, and will refuse the job itself
}

// checkDataLoss sets c.dataLossCheck, unless the server cannot be judged just now.
func (c *Client) checkDataLoss(cn *Conn) error {
	info, err := cn.Info()
	if err != nil && !refusedForGood(err) {
		return err
	}
	// While a server loads its data, it says that its append-only log is off.
	if loginRefused(err) || info.Int("loading") == 1 || info["role"] == "slave" {
		return nil
	}
	check := &dataLossCheck{at: time.Now()} // a server that denies INFO is accepted
	refuse := func(why, remedy string) {
		check.refusal = withRemedy(fmt.Errorf("%w, so it is given none: at %s, %s", ErrForgetful, cn.addr, why),
			remedy+"; or add allow_data_loss=true to the URL's parameters")
	}
	if info.Evicts() {
		refuse("maxmemory-policy is "+info["maxmemory_policy"], EvictionRemedy)
	} else if info.ForgetsAtRestart() {
		refuse("appendonly is off and there is no replica", PersistenceRemedy)
	}
	if old := c.dataLossCheck.Load(); old == nil || old.refusal != nil {
		c.dataLossCheck.CompareAndSwap(old, check)
	}
	return nil
}
