package conn

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/textfmt"
)

// The rule for replicas: a change is confirmed once every replica that was healthy lately has it.
// One replica is not enough. In a planned failover the promoted replica leaves first, and the others
// go on confirming writes that will be lost.
//
//   - The number to wait for rises as soon as the primary shows more healthy replicas.
//   - A client that is new to a primary, or has not looked at it lately, also asks the witnesses. A
//     replica may have come and left meanwhile.
//   - The number falls only after a wait has failed, and only while the witnesses vouch for the
//     primary: at once to what they count, and after holdFor to what the primary has. While
//     a replica that has left still answers, that takes holdForRival.
//
// integration_test/topology/replicas.pml is a model of this rule.
const (
	// holdFor is longer than it takes for a failover to become known.
	holdFor = 7 * time.Second
	// holdForRival is longer than it takes for an old primary to be made a replica.
	holdForRival = 30 * time.Second
	// lookEvery is how often a client that writes looks at the primary's replicas. It is less than
	// a sentinel takes to promote one.
	lookEvery = 100 * time.Millisecond
	// countEvery takes its place where the user may not run INFO, and counting takes a while.
	countEvery = 5 * time.Second
	// staleAfter is for how long a look is relied on once the next is due.
	staleAfter = time.Second
)

// NoReplicas is the value of Client.Replicas that waits for none.
const NoReplicas = -1

// ErrNotReplicated is the error for a change that the primary has made, and too few replicas have
// confirmed.
var ErrNotReplicated = errors.New("not replicated")

// A replication is what a client knows of the replicas at one address.
type replication struct {
	mu sync.Mutex
	// primary is the server's replication id, which changes when it restarts or is promoted.
	// deposed is the id that it had before a failover behind this address.
	primary, deposed string
	known            bool     // the witnesses have been asked about this primary
	need             int      // how many replicas must confirm a change
	addrs            []string // of those replicas, as far as they are known
	hadReplicas      bool     // need has been above 0 for this primary
	nextLook         time.Time
	staleAt          time.Time // from then on, what the last look found is not relied on
	// shortSince is when the first wait began of those that have failed in a row, or zero.
	shortSince time.Time
	// caughtUpAt is the primary's offset when that wait failed. Until they reach it, replicas do
	// not count as healthy, whatever the primary says: one that loads its data looks healthy.
	caughtUpAt  int64
	waitRefused bool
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
	// The write was slow, so the number may be out of date.
	switch now, err := c.replicasNeeded(); {
	case err != nil || now <= need && now != isReplica:
		return err
	case now == isReplica:
		return notPrimary(c.addr)
	default:
		began = time.Now()
		confirmed, err := c.AwaitReplicas(now)
		return c.judgeWait(now, confirmed, began, err)
	}
}

func (c *Conn) writeAndWait(write func() error, need int) error {
	if need <= 0 {
		return write()
	}
	began, limit := time.Now(), c.waitLimit(c.client.ReplicaTimeout)
	c.Behind("WAIT", need, limit.Milliseconds())
	err := write()
	c.behind = nil
	if c.raw.Err() != nil {
		return err
	}
	confirmed, waitErr := redis.Int(c.Receive())
	if Says(err, "NOSCRIPT") && c.raw.Err() == nil {
		if err = write(); err == nil {
			confirmed, waitErr = c.AwaitReplicas(need)
		}
	}
	if err != nil {
		return err
	}
	return c.judgeWait(need, confirmed, began, waitErr)
}

// waitLimit returns how long a WAIT may block, and allows for that. It is at most half of what is
// left, so that the answer still comes within the deadline, and never 0, which would mean no limit.
func (c *Conn) waitLimit(wanted time.Duration) time.Duration {
	c.Allow(wanted)
	return max(min(wanted, c.Left()/2), time.Millisecond)
}

// AwaitReplicas waits for n replicas to have what c has written, and returns how many have it.
func (c *Conn) AwaitReplicas(n int) (confirmed int, err error) {
	return redis.Int(c.ask("WAIT", n, c.waitLimit(c.client.ReplicaTimeout).Milliseconds()))
}

// RefusesWait reports whether the error of a WAIT means that the server lacks it or forbids it.
func RefusesWait(err error) bool {
	return refused(err) && !explain("", err).transient && !Says(err, "replica instances")
}

func (c *Conn) judgeWait(need, confirmed int, began time.Time, err error) error {
	r, isAutomatic := c.client.replicationAt(c.addr), c.client.Replicas == 0
	switch {
	case RefusesWait(err) && isAutomatic:
		c.client.stopWaiting(r, c.addr, err)
		return nil
	case RefusesWait(err):
		return withRemedy(fmt.Errorf("%w: the primary has the change, but refuses WAIT: %w", ErrNotReplicated, err),
			"allow the Redis user +wait or, if the server has no WAIT, leave out --replicas (Replicas in Go)")
	case refused(err): // the server has become a replica
	case err != nil:
		return err
	case confirmed >= need:
		r.noteConfirmed(confirmed)
		return nil
	case isAutomatic:
		if need, err = c.reconsider(r, confirmed, began); err != nil || confirmed >= need {
			return err
		}
	}
	return &Error{transient: true, cause: withRemedy(
		fmt.Errorf("%w: the primary at %s has the change, but %d of %s confirmed it, so a failover may undo it", ErrNotReplicated, c.addr, confirmed, textfmt.Count(need, "replica")),
		"if this lasts, check the replicas with `dueq doctor`")}
}

func (c *Client) stopWaiting(r *replication, addr string, refusal error) {
	r.mu.Lock()
	isNews := !r.waitRefused
	r.waitRefused = true
	r.mu.Unlock()
	if isNews {
		c.Warn(fmt.Sprintf("the Redis at %s refuses WAIT, so changes are confirmed before its replicas have them: allow the user +wait if you can (%v)", addr, refusal))
	}
}

func (r *replication) noteConfirmed(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n >= r.need {
		r.need, r.shortSince = n, time.Time{}
	}
}

// isReplica is the number of replicas needed on a server that is itself a replica.
const isReplica = -1

// replicasNeeded returns how many replicas must confirm a change on this server.
func (c *Conn) replicasNeeded() (int, error) {
	if c.client.Replicas != 0 {
		return max(c.client.Replicas, 0), nil
	}
	r := c.client.replicationAt(c.addr)
	r.mu.Lock()
	now := time.Now()
	isStale := now.After(r.staleAt)
	need, refused, mustLook := r.need, r.waitRefused, !r.known || isStale || now.After(r.nextLook)
	if mustLook {
		r.nextLook = now.Add(lookEvery) // other callers go on meanwhile
	}
	r.mu.Unlock()
	if refused {
		return 0, nil
	} else if !mustLook {
		return need, nil
	}
	return c.look(r, isStale)
}

// look raises the number of replicas needed to the number that are healthy, and returns it.
func (c *Conn) look(r *replication, isStale bool) (int, error) {
	began := time.Now()
	info, err := c.Info("replication")
	if err != nil && !refused(err) {
		return 0, err
	}
	if info["role"] == "slave" {
		return isReplica, nil // it will refuse the write, and say why
	}
	var counted int
	if err != nil {
		const many, briefly = 64, 50 * time.Millisecond
		if counted, err = redis.Int(c.ask("WAIT", many, c.waitLimit(briefly).Milliseconds())); err != nil && !refused(err) {
			return 0, err
		}
	}
	isNew, err := c.notePrimary(r, info)
	said := testimony{replicas: unknown}
	if (isNew || isStale) && err == nil {
		said, err = c.askWitnesses()
	}
	if err != nil {
		return 0, err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.staleAt = began.Add(lookEvery + staleAfter)
	if len(info) == 0 {
		r.nextLook, r.staleAt = time.Now().Add(countEvery), began.Add(countEvery+staleAfter)
	}
	if !r.known && said.vouched && said.replicas != unknown {
		r.need = 0 // it was that of an earlier primary
	}
	if r.shortSince.IsZero() && info.replicasAt(r.caughtUpAt) == len(info.replicas()) {
		r.caughtUpAt = 0
	}
	r.known, r.need = true, max(r.need, counted, info.replicasAt(r.caughtUpAt), said.replicas)
	r.hadReplicas = r.hadReplicas || r.need > 0
	if attached := info.replicaAddrs(); len(attached) >= r.need {
		r.addrs = attached
	} else if len(said.addrs) > 0 {
		r.addrs = said.addrs
	}
	return r.need, nil
}

// notePrimary notes which primary answers at c's address, and reports whether it is new to the client.
func (c *Conn) notePrimary(r *replication, info Info) (isNew bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := info["master_replid"]
	switch {
	case id != "" && id == r.deposed:
		return false, notPrimary(c.addr)
	case id == r.primary:
		return !r.known, nil
	}
	// A server that has restarted keeps the old number, since a replica may be taking over from it.
	isPromoted := r.need > 0 && info["master_replid2"] == r.primary
	r.known, r.hadReplicas, r.shortSince, r.caughtUpAt = false, false, time.Time{}, 0
	if !isPromoted {
		r.primary = id
		return true, nil
	}
	r.deposed, r.primary, r.need = r.primary, id, 0
	c.client.sever(c.addr) // other connections to this address may still reach the old primary
	return true, notPrimary(c.addr)
}

func notPrimary(addr string) *Error {
	return &Error{transient: true, cause: withRemedy(fmt.Errorf("the Redis at %s is changing roles", addr), "wait for the failover to end")}
}

// reconsider is called after a wait has failed. It lowers the number of replicas needed if that is
// safe, and returns the number.
func (c *Conn) reconsider(r *replication, confirmed int, waitBegan time.Time) (int, error) {
	said, err := c.askWitnesses()
	if err != nil {
		return 0, err
	}
	r.mu.Lock()
	if r.shortSince.IsZero() {
		r.caughtUpAt = said.info.Int("master_repl_offset")
	}
	r.shortSince = cmp.Or(r.shortSince, waitBegan)
	before := r.need
	switch {
	case !said.vouched, said.hasRival && time.Since(r.shortSince) < holdForRival:
	case time.Since(r.shortSince) >= holdFor:
		r.need = min(r.need, max(confirmed, said.info.replicasAt(r.caughtUpAt)))
	case said.replicas != unknown:
		r.need = min(r.need, max(confirmed, said.replicas))
	}
	need := r.need
	if confirmed >= need {
		r.shortSince = time.Time{}
	}
	r.mu.Unlock()
	if need < before {
		c.client.Warn(fmt.Sprintf("the Redis at %s has lost a replica, so changes now wait for %d of %d: bring it back", c.addr, need, before))
	}
	return need, nil
}

// ExpectsReplicas reports whether a primary is meant to have replicas: it has lately had one, or
// sentinels watch it.
func (c *Client) ExpectsReplicas(primary Info) bool {
	return primary.HadReplicas() || c.target.mode == sentinelMode
}

// IsUnprotected reports whether a primary is meant to have replicas, and this client's changes are
// confirmed by none.
func (c *Conn) IsUnprotected() (bool, error) {
	info, err := c.Info("replication")
	r := c.client.replicationAt(c.addr)
	r.mu.Lock()
	defer r.mu.Unlock()
	return c.client.ExpectsReplicas(info) && (info.HealthyReplicas() == 0 || r.waitRefused || c.client.Replicas == NoReplicas), err
}
