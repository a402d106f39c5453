package conn

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/textfmt"
)

// The rule for replicas: a change is confirmed once every replica that was healthy lately has it.
// One replica is not enough. In a planned failover the promoted replica leaves first, and the others
// go on confirming writes that will be lost.
//
//   - The number to wait for rises as soon as the primary shows more healthy replicas. While a
//     replica is catching up, a client asks before every change, since that may end at any moment.
//   - A client that is new to a primary, or has not polled it lately, also asks the witnesses (see
//     witnesses.go). A replica may have come and left meanwhile.
//   - The number falls only after a WAIT has failed, and only while the witnesses vouch for the
//     primary. It falls at once to the witnesses' count, and after failoverKnownIn to the primary's
//     count. While a replica that has left still answers, the number stays for primaryDemotedIn.
//
// integration_test/topology/replicas.pml is a model of this rule.
const (
	// failoverKnownIn is longer than it takes for a failover to become known.
	failoverKnownIn = 7 * time.Second
	// primaryDemotedIn is longer than it takes for an old primary to be made a replica.
	primaryDemotedIn = 30 * time.Second
	// pollReplicasEvery is how often a client that writes asks the primary about its replicas. It
	// is less than the time that a sentinel takes to promote a replica.
	pollReplicasEvery = 100 * time.Millisecond
	// pollByWaitEvery applies instead if the user may not run INFO. The client then counts the
	// replicas with WAIT, which is slow.
	pollByWaitEvery = 5 * time.Second
	// staleAfter is for how long a poll's result is still relied on once the next poll is due.
	staleAfter = time.Second
)

// NoReplicas is the value of Client.Replicas that waits for none.
const NoReplicas = -1

// ErrNotReplicated is the error for a change that the primary has made, and too few replicas have
// confirmed.
var ErrNotReplicated = errors.New("not replicated")

// A replication is what a client knows of the replicas at one address.
type replication struct {
	waitRefused atomic.Bool // the server lacks WAIT, or forbids it; never cleared

	mu sync.Mutex
	// primaryID is the server's replication id, which changes when it restarts or is promoted.
	// oldPrimaryID is the id that this address had before a failover behind the address.
	primaryID, oldPrimaryID string

	witnessesAsked bool     // about this primary
	need           int      // how many replicas must confirm a change
	addrs          []string // of the needed replicas, as far as they are known
	hadReplicas    bool     // need has been above 0 for this primary
	isCatchingUp   bool     // the primary lists a replica that is not needed yet
	nextPoll       time.Time
	staleAt        time.Time // from then on, the last poll's result is not relied on
	// failingSince is zero unless WAITs are failing. It is when the first of them began.
	failingSince time.Time
	// catchUpOffset is the primary's offset when that first WAIT failed. A replica counts as healthy
	// only once it has reached this offset, since a replica that is loading its data looks healthy.
	catchUpOffset int64
}

func (c *Client) replicationAt(addr string) *replication {
	found, ok := c.replications.Load(addr)
	if !ok {
		found, _ = c.replications.LoadOrStore(addr, &replication{})
	}
	r, _ := found.(*replication)
	return r
}

// Confirm calls write, which must run one command or script that writes, and waits until the
// replicas have that write. If they do not, the error is transient, so that [Client.Do] repeats the
// call on whichever server is primary by then.
func (c *Conn) Confirm(write func() error) error {
	need, err := c.replicasNeeded()
	began := time.Now()
	if err == nil {
		err = c.writeAndWait(write, need)
	}
	if err != nil || time.Since(began) < staleAfter {
		return err
	}
	// The write was slow, so the number of replicas needed may be out of date.
	switch needNow, err := c.replicasNeeded(); {
	case err != nil || needNow <= need && needNow != isReplica:
		return err
	case needNow == isReplica:
		return notPrimary(c.addr)
	default:
		began = time.Now()
		confirmed, err := c.AwaitReplicas(needNow)
		return c.checkWait(needNow, confirmed, began, err)
	}
}

// writeAndWait pipelines a WAIT for need replicas behind the write.
func (c *Conn) writeAndWait(write func() error, need int) error {
	if need <= 0 {
		return write()
	}
	began, limit := time.Now(), c.waitLimit(c.client.ReplicaTimeout)
	c.Behind("WAIT", need, limit.Milliseconds())
	err := write()
	c.pipelined = nil
	if c.raw.Err() != nil {
		return err
	}
	confirmed, waitErr := redis.Int(c.Receive())
	if Says(err, "NOSCRIPT") && c.raw.Err() == nil { // with nothing pipelined, Eval sends the source
		if err = write(); err == nil {
			confirmed, waitErr = c.AwaitReplicas(need)
		}
	}
	if err != nil {
		return err
	}
	return c.checkWait(need, confirmed, began, waitErr)
}

// waitLimit returns how long a WAIT may block, and gives the server that much extra time. The limit
// is at most half of the time left, so that the answer still comes within the deadline. It is never
// 0, which would mean no limit.
func (c *Conn) waitLimit(wanted time.Duration) time.Duration {
	c.Allow(wanted)
	return max(min(wanted, time.Until(c.deadline)/2), time.Millisecond)
}

// AwaitReplicas waits for n replicas to have what c has written, and returns how many have it.
func (c *Conn) AwaitReplicas(n int) (confirmed int, err error) {
	return redis.Int(c.query("WAIT", n, c.waitLimit(c.client.ReplicaTimeout).Milliseconds()))
}

// refusesWait reports whether the error of a WAIT means that the server lacks it or forbids it.
func refusesWait(err error) bool {
	return refusedForGood(err) && !Says(err, "replica instances")
}

// checkWait returns nil if a change counts as confirmed, given the reply and the error of its WAIT.
func (c *Conn) checkWait(need, confirmed int, began time.Time, err error) error {
	r, isAutomatic := c.client.replicationAt(c.addr), c.client.Replicas == 0
	switch {
	case refusesWait(err) && isAutomatic:
		if !r.waitRefused.Swap(true) {
			c.client.Warn(fmt.Sprintf("the Redis at %s refuses WAIT, so changes are confirmed before its replicas have them: "+
				"allow the user +wait if you can (%v)", c.addr, err))
		}
		return nil
	case refusesWait(err):
		return withRemedy(fmt.Errorf("%w: the primary has the change, but refuses WAIT: %w", ErrNotReplicated, err),
			"allow the Redis user +wait or, if the server has no WAIT, leave out --replicas (Replicas in Go)")
	case refused(err): // the server has become a replica
	case err != nil:
		return err
	case confirmed >= need:
		r.noteConfirmed(confirmed)
		return nil
	case isAutomatic:
		if need, err = c.lowerNeed(r, confirmed, began); err != nil || confirmed >= need {
			return err
		}
	}
	err = fmt.Errorf("%w: the primary at %s has the change, but %d of %s confirmed it, so a failover may undo it",
		ErrNotReplicated, c.addr, confirmed, textfmt.Count(need, "replica"))
	return &Error{transient: true, cause: withRemedy(err, "if this lasts, check the replicas with `dueq doctor`")}
}

func (r *replication) noteConfirmed(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n >= r.need {
		r.need, r.failingSince = n, time.Time{}
	}
}

// isReplica is what replicasNeeded returns for a server that is itself a replica.
const isReplica = -1

// replicasNeeded returns how many replicas must confirm a change on this server.
func (c *Conn) replicasNeeded() (int, error) {
	if c.client.Replicas != 0 {
		return max(c.client.Replicas, 0), nil
	}
	r := c.client.replicationAt(c.addr)
	if r.waitRefused.Load() {
		return 0, nil
	}
	r.mu.Lock()
	now := time.Now()
	isStale := now.After(r.staleAt)
	need, mustPoll := r.need, !r.witnessesAsked || r.isCatchingUp || isStale || now.After(r.nextPoll)
	if mustPoll {
		r.nextPoll = now.Add(pollReplicasEvery) // other callers go on meanwhile
	}
	r.mu.Unlock()
	if !mustPoll {
		return need, nil
	}
	return c.pollReplicas(r, isStale)
}

// pollReplicas raises the number of replicas needed to the number that are healthy, and returns it.
func (c *Conn) pollReplicas(r *replication, isStale bool) (int, error) {
	began := time.Now()
	info, err := c.Info("replication")
	if err != nil && !refused(err) {
		return 0, err
	}
	if info["role"] == "slave" {
		return isReplica, nil // it will refuse the write, and say why
	}
	var counted int
	if err != nil { // INFO is denied, but a WAIT for too many replicas tells how many there are
		const many, briefly = 64, 50 * time.Millisecond
		if counted, err = redis.Int(c.query("WAIT", many, c.waitLimit(briefly).Milliseconds())); err != nil && !refused(err) {
			return 0, err
		}
	}
	isNew, err := c.notePrimary(r, info)
	report := witnessReport{replicas: unknown}
	if (isNew || isStale) && err == nil {
		report, err = c.askWitnesses()
	}
	if err != nil {
		return 0, err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.staleAt = began.Add(pollReplicasEvery + staleAfter)
	if len(info) == 0 {
		r.nextPoll, r.staleAt = time.Now().Add(pollByWaitEvery), began.Add(pollByWaitEvery+staleAfter)
	}
	if !r.witnessesAsked && report.vouched && report.replicas != unknown {
		r.need = 0 // the number belonged to an earlier primary
	}
	if r.failingSince.IsZero() && info.replicasAt(r.catchUpOffset) == len(info.replicas()) {
		r.catchUpOffset = 0
	}
	r.witnessesAsked, r.need = true, max(r.need, counted, info.replicasAt(r.catchUpOffset), report.replicas)
	r.hadReplicas, r.isCatchingUp = r.hadReplicas || r.need > 0, len(info.replicas()) > r.need
	if attached := info.replicaAddrs(); len(attached) >= r.need {
		r.addrs = attached
	} else if len(report.addrs) > 0 {
		r.addrs = report.addrs
	}
	return r.need, nil
}

// notePrimary records which primary answers at c's address, and reports whether that primary is new
// to the client.
func (c *Conn) notePrimary(r *replication, info Info) (isNew bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := info["master_replid"]
	switch {
	case id != "" && id == r.oldPrimaryID:
		return false, notPrimary(c.addr)
	case id == r.primaryID:
		return !r.witnessesAsked, nil
	}
	// A server that has restarted keeps its old need, since a replica may be taking over from it.
	isPromoted := r.need > 0 && info["master_replid2"] == r.primaryID
	r.witnessesAsked, r.hadReplicas, r.failingSince, r.catchUpOffset = false, false, time.Time{}, 0
	if !isPromoted {
		r.primaryID = id
		return true, nil
	}
	r.oldPrimaryID, r.primaryID, r.need = r.primaryID, id, 0
	c.client.disconnect(c.addr) // other connections to this address may still reach the old primary
	return true, notPrimary(c.addr)
}

func notPrimary(addr string) *Error {
	return &Error{transient: true, cause: withRemedy(fmt.Errorf("the Redis at %s is changing roles", addr), "wait for the failover to end")}
}

// lowerNeed is called after a WAIT has failed. It lowers the number of replicas needed if that is
// safe, and returns the number.
func (c *Conn) lowerNeed(r *replication, confirmed int, waitBegan time.Time) (int, error) {
	report, err := c.askWitnesses()
	if err != nil {
		return 0, err
	}
	r.mu.Lock()
	if r.failingSince.IsZero() {
		r.catchUpOffset = report.info.Int("master_repl_offset")
	}
	r.failingSince = cmp.Or(r.failingSince, waitBegan)
	before := r.need
	switch {
	case !report.vouched, report.hasRival && time.Since(r.failingSince) < primaryDemotedIn:
	case time.Since(r.failingSince) >= failoverKnownIn:
		r.need = min(r.need, max(confirmed, report.info.replicasAt(r.catchUpOffset)))
	case report.replicas != unknown:
		r.need = min(r.need, max(confirmed, report.replicas))
	}
	need := r.need
	r.isCatchingUp = len(report.info.replicas()) > need
	if confirmed >= need {
		r.failingSince = time.Time{}
	}
	r.mu.Unlock()
	if need < before {
		c.client.Warn(fmt.Sprintf("the Redis at %s has lost a replica, so changes now wait for %d of %d: bring it back", c.addr, need, before))
	}
	return need, nil
}

// ExpectsReplicas reports whether a primary is meant to have replicas: it has lately had a replica,
// or sentinels watch it.
func (c *Client) ExpectsReplicas(primary Info) bool {
	return primary.hadReplicas() || c.target.mode == sentinelMode
}

// IsUnprotected reports whether a primary is meant to have replicas, and this client's changes are
// confirmed by none.
func (c *Conn) IsUnprotected() (bool, error) {
	info, err := c.Info("replication")
	waitsForNone := c.client.Replicas == NoReplicas || c.client.replicationAt(c.addr).waitRefused.Load()
	return c.client.ExpectsReplicas(info) && (info.HealthyReplicas() == 0 || waitsForNone), err
}
