package store

import (
	"context"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

var exchangeScript = loadFast[exchangeArgs, exchangeReply]("exchange")

type exchangeArgs struct {
	Pool    string
	Entry   string // its value in the hash of pools
	Lease   int64  // ms
	Stamp   string // a fresh one
	Want    int    // jobs to claim
	List    string // the number of the list to claim into
	Suspect bool

	// The acknowledgements come in three parts. History and the reply's marks have them in this order.
	History     []byte
	WholeClaims []wholeClaimArg
	WholeIDs    []string // of all the jobs of those claims
	DoneLists   []string // for each of the other jobs that are done
	DoneTickets []string
	Others      []outcomeArg
}

type exchangeReply struct {
	Now, Micros int64
	Marks       string // "" if all were applied
	Tickets     []record.Ticket
	Records     [][]byte
	More        bool
	Rare        *rareRow // nil from the fast path
}

type rareRow struct {
	NoLease  bool
	Limited  bool
	Wait     int64 // microseconds
	Suspects bool
	Dead     []movedRow
}

const (
	// MaxClaim is the most that one exchange claims.
	MaxClaim = 250
	// SuspectCrashes is the number of crashes from which a job runs apart from others like it.
	SuspectCrashes = 2
)

// A Delivery is a claimed job.
type Delivery struct {
	Ticket record.Ticket
	record.ID
	record.Record
	// Err is ErrNewerFormat or ErrUnreadable if the record cannot be used.
	Err error

	raw   []byte
	list  int
	claim *claim // nil unless its list was empty before
}

// An ExchangeRequest is what a pool wants of an exchange.
type ExchangeRequest struct {
	Acks    []*Ack // as many as Fit allows
	Want    int    // jobs to claim
	Suspect bool   // one of them may have crashed twice or more
	// Renew renews the lease. Without it that may happen too, and does if the lease is over.
	Renew bool
}

// An ExchangeResult is what an exchange did.
type ExchangeResult struct {
	Now     time.Time // on Redis's clock
	Claimed []Delivery
	Dead    []Moved // found expired or unreadable
	NoLease bool    // the pool is new, or recovery has begun
	More    bool    // more may be ready
	Limited bool    // the queue has a pause or a limit
	// Wait is how long that holds the pool back, unless it is notified.
	Wait     time.Duration
	Suspects bool // jobs wait that have crashed twice or more
}

// Exchange acknowledges and claims, in one attempt, and sets each Ack's Mark.
// After an error the acknowledgements are to be sent again, and Held shows what
// the claim may have taken.
func (m *Member) Exchange(ctx context.Context, request ExchangeRequest) (ExchangeResult, error) {
	list := slices.Index(m.lengths, slices.Min(m.lengths))
	args := exchangeArgs{
		Pool: m.id, Entry: m.entry, Lease: m.lease.Milliseconds(), Stamp: record.NewStamp(),
		Want: min(request.Want, MaxClaim), List: listName(list), Suspect: request.Suspect,
	}
	sent, usual := args.addAcks(request.Acks, list)
	reply, err := try(ctx, m.queue, exchangeScript.choose(usual && !request.Renew && !m.unusual), &args)
	if err != nil {
		return ExchangeResult{}, err
	}

	result := ExchangeResult{Now: time.UnixMicro(reply.Now*1000 + reply.Micros), More: reply.More, Claimed: m.deliveries(&reply, list)}
	if r := reply.Rare; r != nil {
		result.NoLease, result.Limited, result.Suspects, result.Dead = r.NoLease, r.Limited, r.Suspects, readMoved(r.Dead)
		result.Wait = time.Duration(r.Wait) * time.Microsecond
	}
	m.unusual = result.Limited || result.Suspects
	for i, a := range sent {
		a.Mark = markAt(reply.Marks, i)
		if a.Mark != Resend {
			m.lengths[a.Of.list]--
		}
	}
	return result, nil
}

// deliveries decodes the jobs that were claimed into a list.
func (m *Member) deliveries(reply *exchangeReply, list int) []Delivery {
	n := len(reply.Tickets)
	var whole *claim
	if n >= minWholeClaim && m.lengths[list] == 0 {
		whole = &claim{size: n, newest: reply.Tickets[n-1]}
	}
	m.lengths[list] += n
	claimed := make([]Delivery, n)
	for i, ticket := range reply.Tickets {
		d := &claimed[i]
		d.Ticket, d.ID, d.raw, d.list, d.claim = ticket, ticket.ID(), reply.Records[i], list, whole
		d.Err = d.Decode(d.raw)
	}
	return claimed
}
