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

// A verdict says whether the server may be given jobs.
//
// A client reaches its verdict at its first call. An acceptance is final, so a client never begins
// to refuse jobs during an outage, when a replica is away. A refusal is reconsidered, so mending the
// server is enough.
type verdict struct {
	refusal error
	at      time.Time
}

const reconsiderAfter = time.Second

// AllowsDataLoss reports whether the URL has allow_data_loss=true.
func (c *Client) AllowsDataLoss() bool { return c.target.allowDataLoss }

// CheckKeepsJobs returns an error that matches [ErrForgetful] if the server can lose jobs. If it
// has to ask, it asks the server that holds key.
func (c *Client) CheckKeepsJobs(ctx context.Context, key string) error {
	if v := c.verdict.Load(); v == nil || v.refusal != nil && time.Since(v.at) > reconsiderAfter {
		if err := c.Do(ctx, key, c.judge); err != nil {
			return err
		}
	}
	if v := c.verdict.Load(); v != nil {
		return v.refusal
	}
	return nil // the server is loading or is a replica, and will refuse the job itself
}

// judge reaches the verdict, if the server is in a state to be judged.
func (c *Client) judge(cn *Conn) error {
	info, err := cn.Info()
	if err != nil && (!refused(err) || explain("", err).transient) {
		return err
	}
	if loginRefused(err) || info.Int("loading") == 1 || info["role"] == "slave" { // the log is off while a server loads
		return nil
	}
	v := &verdict{at: time.Now()} // a server that denies INFO is accepted
	refuse := func(why, remedy string) {
		v.refusal = withRemedy(fmt.Errorf("%w, so it is given none: at %s, %s", ErrForgetful, cn.addr, why),
			remedy+"; or add allow_data_loss=true to the URL's parameters")
	}
	if info.Evicts() {
		refuse("maxmemory-policy is "+info["maxmemory_policy"], EvictionRemedy)
	} else if info.ForgetsAtRestart() {
		refuse("appendonly is off and there is no replica", PersistenceRemedy)
	}
	if old := c.verdict.Load(); old == nil || old.refusal != nil {
		c.verdict.CompareAndSwap(old, v)
	}
	return nil
}
