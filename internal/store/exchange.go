package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var exchangeScript = loadFast[exchangeArgs, exchangeReply]("exchange", "exchange")

type exchangeArgs struct {
	Pool    string
	Entry   string // its value in the hash of pools
	Lease   int64  // ms
	Stamp   string // a new stamp, from record.NewStamp
	Want    int    // jobs to claim
	List    string // the number of the list to claim into
	Suspect bool
	Renew   bool
	Move    bool

	// The acknowledgements come in three parts. History and the reply's statuses have them in this
	// order.
	History     []byte
	WholeClaims []wholeClaimArg
	WholeIDs    []string // of all the jobs of those claims
	DoneLists   []string // for each of the other jobs that are done
	DoneTickets []string
	Others      []outcomeArg

	Progress []Progress
}

type exchangeReply struct {
	Now, Micros int64
	Statuses    string // "" if all were applied
	Tickets     []record.Ticket
	Records     [][]byte
	More        bool
	Next        *upcomingRow // nil unless the fast path has made a move
	Rare        *rareRow     // nil from the fast path
}

type rareRow struct {
	NoLease  bool
	Alone    bool
	Limited  bool
	Wait     int64 // microseconds
	Suspects bool
	Dead     []movedRow

	DroppedResults int
}

// SuspectCrashes is the number of crashes from which a job is a suspect. A pool runs only one
// suspect at a time.
const SuspectCrashes = 2

// A Delivery is a claimed job.
type Delivery struct {
	Ticket record.Ticket
	record.ID
	record.Record
	// Err is ErrNewerFormat or ErrUnreadable if the record cannot be used.
	Err error

	raw   []byte
	pool  string // the id of the pool that claimed it
	list  int
	claim *wholeClaim // nil unless its list was empty before
}

// Size returns the bytes that a script reads for the job.
func (d *Delivery) Size() int { return len(d.Ticket) + len(d.raw) }

// origin returns the job's first stamp, without the digit that a repeated call changes.
func (d *Delivery) origin() string {
	return cmp.Or(d.Place.Birth, string(d.Ticket))[:record.OriginSize]
}

// An ExchangeRequest is what a pool wants of an exchange.
type ExchangeRequest struct {
	Acks     []*Ack     // as many as Fit allows
	Progress []Progress // of as many runs as FitProgress allows
	Want     int        // jobs to claim
	Suspect  bool       // one of the claimed jobs may have crashed twice or more
	// Renew forces a renewal of the lease. Without Renew the lease may still be renewed, and always
	// is if it is over.
	Renew bool
	// Move asks for the due jobs to be moved first: see MoveRequest.
	Move bool
}

// An ExchangeResult is what an exchange did.
type ExchangeResult struct {
	Now     time.Time // on Redis's clock
	Claimed []Delivery
	Dead    []Moved // found expired or unreadable
	NoLease bool    // the pool is new, or recovery has begun
	More    bool    // more may be ready
	Limited bool    // the queue has a pause or a limit
	// Wait is how long the pause or limit makes the pool wait, unless the pool is notified earlier.
	Wait     time.Duration
	Suspects bool // jobs wait that have crashed twice or more
	// DroppedResults counts the results that Redis had no room for.
	DroppedResults int
	// Upcoming is nil unless the exchange has made the move that was asked for.
	Upcoming *Upcoming
}

// An Exchange is one call that acknowledges and claims. A pool may have several under way:
// [Exchange.Send] is safe to call concurrently with the Member's methods.
type Exchange struct {
	member       *Member
	script       script[exchangeArgs, exchangeReply]
	args         exchangeArgs
	acks         []*Ack // in the order sent
	list         int    // to claim into
	listWasEmpty bool

	reply exchangeReply
	err   error
}

// Exchange is Prepare, Send and Finish.
func (m *Member) Exchange(ctx context.Context, request ExchangeRequest) (ExchangeResult, error) {
	e := m.Prepare(request)
	e.Send(ctx)
	return e.Finish()
}

// Prepare returns an exchange, which must be sent and then finished.
func (m *Member) Prepare(request ExchangeRequest) *Exchange {
	list := slices.Index(m.lengths, slices.Min(m.lengths))
	e := &Exchange{member: m, list: list, listWasEmpty: m.lengths[list] == 0, args: exchangeArgs{
		Pool: m.id, Entry: m.entry, Lease: m.lease.Milliseconds(), Stamp: record.NewStamp(),
		Want: min(request.Want, MaxClaim), List: listName(list), Suspect: request.Suspect,
		Renew: request.Renew, Move: request.Move, Progress: request.Progress,
	}}
	m.lengths[list] += e.args.Want
	var fitsFastPath bool
	e.acks, fitsFastPath = e.args.addAcks(request.Acks, list)
	e.script = exchangeScript.choose(fitsFastPath && !request.Renew && len(request.Progress) == 0 && !m.skipFastPath)
	return e
}

// Send makes the call, in one attempt.
func (e *Exchange) Send(ctx context.Context) {
	e.reply, e.err = try(ctx, e.member.queue, e.script, &e.args)
}

// SendAndPop is Send for a pool that will be idle afterwards. The BRPOPLPUSH of the pool's next Pop
// travels with the call. So no Pop may be running, and the pool must call Pop next.
func (e *Exchange) SendAndPop(ctx context.Context) {
	m, q := e.member, e.member.queue
	if !m.popConn.Open() {
		e.Send(ctx)
		return
	}
	e.err = m.popConn.Try(ctx, func(c *conn.Conn) (err error) {
		c.Behind("BRPOPLPUSH", q.key(readyKey), q.key(processingKey), blockForText)
		e.reply, err = e.script.Run(c, q.void, &e.args)
		return err
	})
	m.popSent = m.popConn.Open()
	if conn.Says(e.err, "NOSCRIPT") {
		e.Send(ctx)
		return
	}
	e.err = q.afterError(ctx, e.err)
}

// Finish returns the result, and sets each Ack's Status. After an error the acknowledgements are to
// be sent again, and [Member.Claimed] shows which jobs the claim may have taken.
func (e *Exchange) Finish() (ExchangeResult, error) {
	m, reply := e.member, &e.reply
	m.lengths[e.list] -= e.args.Want
	if e.err != nil {
		return ExchangeResult{}, e.err
	}
	m.lengths[e.list] += len(reply.Tickets)

	result := ExchangeResult{Now: time.UnixMicro(reply.Now*1000 + reply.Micros), More: reply.More, Claimed: e.deliveries()}
	if r := reply.Rare; r != nil {
		result.NoLease, result.Limited, result.Suspects, result.Dead = r.NoLease, r.Limited, r.Suspects, readMoved(r.Dead)
		result.Wait, result.DroppedResults = time.Duration(r.Wait)*time.Microsecond, r.DroppedResults
		m.isAlone = r.Alone
	}
	if reply.Next != nil {
		result.Upcoming = new(reply.Next.upcoming())
	}
	m.skipFastPath = result.Limited || result.Suspects
	for i, a := range e.acks {
		a.Status = statusAt(reply.Statuses, i)
		if a.Status != Resend {
			m.lengths[a.Of.list]--
		}
	}
	return result, nil
}

// deliveries decodes the jobs that were claimed.
func (e *Exchange) deliveries() []Delivery {
	reply, list := &e.reply, e.list
	n := len(reply.Tickets)
	var whole *wholeClaim
	if n >= minWholeClaim && e.listWasEmpty {
		whole = &wholeClaim{size: n, newest: reply.Tickets[n-1]}
	}
	claimed := make([]Delivery, n)
	for i, ticket := range reply.Tickets {
		d := &claimed[i]
		d.Ticket, d.ID, d.raw, d.pool, d.list, d.claim = ticket, ticket.ID(), reply.Records[i], e.member.id, list, whole
		d.Err = d.Decode(d.raw)
	}
	return claimed
}

// LoadPayloads reads the payloads of one claim that are stored externally. It returns the
// deliveries whose job was cancelled or replaced since the claim: their payload is gone, and they
// must not run. It is safe to call concurrently with the Member's other methods.
func (m *Member) LoadPayloads(ctx context.Context, external []*Delivery) (gone map[record.Ticket]bool, err error) {
	gone = map[record.Ticket]bool{}
	if len(external) == 0 {
		return gone, nil
	}
	q, size := m.queue, 0
	payloadsOf, recordsOf := redis.Args{q.key(payloadsKey)}, redis.Args{q.key(jobsKey)}
	for _, d := range external {
		payloadsOf, recordsOf = append(payloadsOf, d.Ticket.Field()), append(recordsOf, d.Ticket.Field())
		size += d.ExternalPayloadSize
	}
	return gone, q.store.conn.Try(ctx, q.void, func(c *conn.Conn) error {
		c.AllowBytes(size)
		payloads := conn.Read(c.Do("HMGET", payloadsOf...))
		if payloads.Err() != nil {
			return payloads.Err()
		}
		// A ticket never becomes live again, so if it is still live after the read, the payload
		// belongs to its job.
		records := conn.Read(c.Do("HMGET", recordsOf...))
		for _, d := range external {
			isComplete := d.SetExternalPayload(payloads.Bytes())
			switch {
			case record.TicketOf(records.Bytes(), d.ID) != d.Ticket:
				gone[d.Ticket] = true
			case !isComplete:
				d.Err = record.ErrUnreadable
			}
		}
		return records.Err()
	})
}
