package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/wait"
)

var poolsScript = load[poolsArgs, poolsReply]("pools")

type poolsArgs struct{ Cursor string }

type poolsReply struct {
	Cursor string
	Now    int64
	Pools  []poolRow
}

type poolRow struct {
	ID, Entry  string
	LeaseEnds  int64
	Processing int
}

// A Profile is what a pool says of itself.
type Profile struct {
	Host        string    `json:"host"`
	PID         int       `json:"pid"`
	Started     time.Time `json:"started"`
	Concurrency int       `json:"concurrency"`
	Kinds       []string  `json:"kinds"`
	Version     string    `json:"version,omitempty"` // of its dueq
	// Overruns are the first few of its handlers that have outlasted their timeout.
	Overruns []Overrun `json:"overruns,omitempty"`
	// NotReady is why its handlers cannot run. It claims no job meanwhile.
	NotReady string `json:"not_ready,omitempty"`
}

// notReadyText is in a pool's entry if its profile has NotReady.
const notReadyText = `"not_ready":`

// An Overrun is a handler that runs on after its timeout.
type Overrun struct {
	Kind    string    `json:"kind"`
	Key     string    `json:"key"`
	Started time.Time `json:"started"`
	Timeout float64   `json:"timeout_seconds"`
}

// A Member is one pool's membership of one queue. It is not safe for concurrent use, except for
// Pop, Renew, LoadPayloads and the Send of an Exchange.
type Member struct {
	queue        *Queue
	id           string
	profile      Profile
	entry        string // its value in the hash of pools
	lease        time.Duration
	lengths      []int // of its processing lists
	skipFastPath bool  // the last exchange found a pause, a limit or a suspect
	isAlone      bool  // the queue had no other pool at the last renewal
	moves        chan MoveRequest
	popConn      *conn.Dedicated
	popSent      bool // an exchange has sent the BRPOPLPUSH of the next Pop
}

// jobsPerList keeps processing lists short, because LREM is linear.
const jobsPerList = 100

// listsFor returns how many lists a pool has. The spare lists let each of two exchanges under way
// claim into an empty list, which a single DEL acknowledges.
func listsFor(concurrency int) int { return (concurrency+jobsPerList-1)/jobsPerList + 3 }

// Join returns a pool's membership of the queue, which its first Exchange registers. The id is
// unique and holds no space.
func (q *Queue) Join(id string, lease time.Duration, p Profile) *Member {
	q.Keep()
	m := &Member{queue: q, id: id, profile: p, lease: lease, lengths: make([]int, listsFor(p.Concurrency)), popConn: q.store.conn.Dedicated(q.void)}
	moves, _ := q.store.idlePools.LoadOrStore(q.Name, make(chan MoveRequest))
	m.moves, _ = moves.(chan MoveRequest)
	m.encodeEntry()
	return m
}

// MoveRequests returns the channel on which the pool may take a request while it is idle. It is nil
// if the queue has other pools, since this pool would get all their jobs.
func (m *Member) MoveRequests() <-chan MoveRequest {
	if !m.isAlone || m.skipFastPath {
		return nil
	}
	return m.moves
}

// NameOverruns changes the pool's profile, from its next renewal on.
func (m *Member) NameOverruns(overruns []Overrun) {
	m.profile.Overruns = overruns
	m.encodeEntry()
}

// SetNotReady changes the pool's profile, from its next renewal on. A reason of "" means ready.
func (m *Member) SetNotReady(reason string) {
	m.profile.NotReady = fmt.Sprintf("%.2000s", reason)
	m.encodeEntry()
}

func (m *Member) encodeEntry() {
	description, _ := json.Marshal(m.profile) //nolint:errchkjson // strings, numbers and times of today
	m.entry = fmt.Sprintf("%d %d %s", len(m.lengths), m.lease.Milliseconds(), description)
}

// blockFor is the time-out of BRPOPLPUSH. It bounds how long a connection that has gone silent
// stays unnoticed.
const blockFor = 2 * time.Second

var blockForText = fmt.Sprint(blockFor.Seconds())

// Pop blocks in BRPOPLPUSH for a while, and reports whether a ticket came.
//
// The ticket goes to the queue's shared processing list, which every claim
// empties first. So nothing is stranded if the reply is lost or the pool dies.
func (m *Member) Pop(ctx context.Context) (came bool, err error) {
	q, sent := m.queue, m.popSent
	m.popSent = false
	err = m.popConn.Try(ctx, func(c *conn.Conn) (err error) {
		c.Allow(blockFor - time.Second)
		var reply any
		if sent {
			reply, err = c.Receive()
		} else {
			reply, err = c.Do("BRPOPLPUSH", q.key(readyKey), q.key(processingKey), blockForText)
		}
		came = reply != nil
		return err
	})
	return came, err
}

// EndPop closes the connection of Pop, which must not be running.
func (m *Member) EndPop() { m.popConn.Close() }

// Leave puts back whatever the pool still has, with no crash counted, and
// removes it from the queue.
func (m *Member) Leave(ctx context.Context) error {
	_, err := m.queue.takeBack(ctx, m.id, true)
	return err
}

// A Pool is a registered pool.
type Pool struct {
	Profile
	ID         string
	Lease      time.Duration
	LeaseEnds  time.Time
	Expired    bool
	Processing int
}

// Pools returns the queue's pools, including pools whose lease is over.
func (q *Queue) Pools(ctx context.Context) ([]Pool, error) {
	first, err := retry(ctx, q, poolsScript, &poolsArgs{Cursor: scanStart})
	if err != nil {
		return nil, err
	}
	return q.poolsFrom(ctx, first)
}

// Pools returns each pool once, with the jobs that it has from all parts.
func (w Whole) Pools(ctx context.Context) ([]Pool, error) {
	parts, err := ReadParts(w, func(q *Queue) ([]Pool, error) { return q.Pools(ctx) })
	return joinPools(parts), err
}

// joinPools gives each pool the lease that ends first.
func joinPools(parts [][]Pool) (all []Pool) {
	indexes := map[string]int{}
	for _, p := range slices.Concat(parts...) {
		i, known := indexes[p.ID]
		if !known {
			indexes[p.ID], all = len(all), append(all, p)
			continue
		}
		sum := &all[i]
		sum.Processing, sum.Overruns = sum.Processing+p.Processing, append(sum.Overruns, p.Overruns...)
		sum.LeaseEnds, sum.Expired = wait.Earliest(sum.LeaseEnds, p.LeaseEnds), sum.Expired || p.Expired
	}
	return all
}

// Pools returns the pools of queues as users name them, and an error for each queue.
func (s *Store) Pools(ctx context.Context, names []string) ([][]Pool, []error) {
	parts, args := PartNames(names...), &poolsArgs{Cursor: scanStart}
	pools := make([][]Pool, len(parts))
	firsts, errs := ReadQueues(ctx, s, parts, runForEach(poolsScript, args), func(q *Queue) (poolsReply, error) { return retry(ctx, q, poolsScript, args) })
	for i, name := range parts {
		if errs[i] == nil {
			pools[i], errs[i] = s.Queue(name).poolsFrom(ctx, firsts[i])
		}
	}
	return joinParts(names, pools, errs, joinPools)
}

// poolsFrom returns the pools of a page and of all later pages.
func (q *Queue) poolsFrom(ctx context.Context, page poolsReply) (all []Pool, err error) {
	for err == nil {
		for _, row := range page.Pools {
			p := Pool{ID: row.ID, LeaseEnds: instant(row.LeaseEnds), Expired: row.LeaseEnds < page.Now, Processing: row.Processing}
			if entry := strings.SplitN(row.Entry, " ", 3); len(entry) == 3 {
				p.Lease, _ = time.ParseDuration(entry[1] + "ms")
				_ = json.Unmarshal([]byte(entry[2]), &p.Profile) // a pool is worth listing without it
			}
			all = append(all, p)
		}
		if page.Cursor == scanStart {
			break
		}
		page, err = retry(ctx, q, poolsScript, &poolsArgs{Cursor: page.Cursor})
	}
	return all, err
}

// CountProcessing counts the jobs that pools have claimed, the runs of cancelled jobs too.
func CountProcessing(pools []Pool) (n int) {
	for _, p := range pools {
		n += p.Processing
	}
	return n
}

var reconcileScript = load[reconcileArgs, reconcileReply]("reconcile")

type reconcileArgs struct {
	Pool             string
	FirstList, Lists int
}

type reconcileReply struct {
	NextList int   // the first list that was not read
	Overdue  int64 // ms that the earliest scheduled job or tick is overdue
	Held     []claimedRow
}

type claimedRow struct {
	Ticket    record.Ticket
	List      int
	Interrupt bool
}

// A ClaimedTicket is a ticket in one of a pool's lists.
type ClaimedTicket struct {
	Interrupt bool
	list      int
}

// Claimed returns the tickets that Redis has in the pool's lists, and how long the queue's earliest
// scheduled job is overdue.
func (m *Member) Claimed(ctx context.Context) (claimed map[record.Ticket]ClaimedTicket, overdue time.Duration, err error) {
	claimed = map[record.Ticket]ClaimedTicket{}
	lengths := make([]int, len(m.lengths))
	for next := 0; next < len(lengths); {
		reply, err := try(ctx, m.queue, reconcileScript, &reconcileArgs{Pool: m.id, FirstList: next, Lists: len(lengths)})
		if err != nil {
			return nil, 0, err
		}
		next, overdue = reply.NextList, time.Duration(reply.Overdue)*time.Millisecond
		for _, row := range reply.Held {
			claimed[row.Ticket] = ClaimedTicket{Interrupt: row.Interrupt, list: row.List}
			lengths[row.List]++
		}
	}
	m.lengths = lengths
	return claimed, overdue, nil
}

// Update tells d which list it is in, which a failover can change.
func (c ClaimedTicket) Update(d *Delivery) {
	if d.list != c.list {
		d.list, d.claim = c.list, nil
	}
}

// Stranded returns a Delivery with which to release a ticket whose claim the
// pool never heard of.
func (c ClaimedTicket) Stranded(t record.Ticket) *Delivery {
	return &Delivery{Ticket: t, ID: t.ID(), list: c.list}
}

var renewScript = load[renewArgs, lua.None]("renew")

type renewArgs struct {
	Pool  string
	Lease int64 // ms
}

// Renew extends the lease, in one attempt and ahead of other calls. It is safe to call concurrently
// with the other methods.
func (m *Member) Renew(ctx context.Context) error {
	_, err := try(conn.Reserved(ctx), m.queue, renewScript, &renewArgs{Pool: m.id, Lease: m.lease.Milliseconds()})
	return err
}
