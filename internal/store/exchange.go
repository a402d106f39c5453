package store

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var exchangeScript = load("exchange")

// MaxClaim is the most that one exchange claims.
const MaxClaim = 250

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

// A claim is the deliveries that came together into an empty list. If all are
// done together, the list is deleted rather than searched for each.
type claim struct {
	size   int
	newest record.Ticket
	spoilt bool // the list is no longer just this claim
}

// A Mark is what became of an acknowledgement.
type Mark byte

// Marks, as acknowledge.lua writes them.
const (
	Applied  Mark = '.'
	Detached Mark = 'd' // the job was cancelled or replaced while it ran
	Refused  Mark = 'r' // the ticket is not the pool's, or was acknowledged before
	Resend   Mark = '?' // the acknowledgement was not looked at, and is to be sent again
)

// An ExchangeRequest is what a pool wants of an exchange.
type ExchangeRequest struct {
	Acks    []*Ack // as many as Fit allows
	Want    int    // jobs to claim
	Suspect bool   // one of them may have crashed twice or more
}

// ExchangeResult is the result of an exchange.
type ExchangeResult struct {
	Now     time.Time // on Redis's clock
	Claimed []Delivery
	Buried  []Moved
	NoLease bool // the pool is new, or recovery has begun
	More    bool // more may be ready
	// Wait is how long a pause or limit holds the pool back, unless it is nudged.
	Wait      time.Duration
	Suspects  bool // jobs wait that have crashed twice or more
	markTexts string
}

// Mark returns what became of ExchangeRequest.Acks[i].
func (e *ExchangeResult) Mark(i int) Mark {
	if i >= len(e.markTexts) {
		return Applied
	}
	return Mark(e.markTexts[i])
}

// Exchange renews the lease, acknowledges and claims, in one attempt. After an
// error the acknowledgements are to be sent again, and Held shows what the
// claim may have taken.
func (m *Member) Exchange(ctx context.Context, ask ExchangeRequest) (ExchangeResult, error) {
	lengths := slices.Clone(m.lengths)
	size := 0
	packed := make([]byte, 0, 64*len(ask.Acks))
	for _, a := range ask.Acks {
		size += a.size()
		lengths[a.Of.list]--
		packed = a.appendHistory(packed)
	}
	list := slices.Index(lengths, slices.Min(lengths))

	args := append(make([]any, 0, 12+len(ask.Acks)),
		m.id, m.entry, m.lease.Milliseconds(), record.NewStamp(),
		strconv.Itoa(min(ask.Want, MaxClaim)), strconv.Itoa(list), flag(ask.Suspect), packed)
	args = appendAcks(args, ask.Acks)
	for _, a := range ask.Acks {
		if a.Of.claim != nil {
			a.Of.claim.spoilt = true // whatever comes of this call, a second goes ticket by ticket
		}
	}

	var e ExchangeResult
	err := m.queue.try(ctx, request{script: exchangeScript, args: args, bytes: size, read: func(r *conn.Reply) {
		e.Now = time.UnixMicro(r.Int()*1000 + r.Int())
		e.NoLease, e.More, e.Wait = r.Int() == 1, r.Int() == 1, time.Duration(r.Int())*time.Microsecond
		e.Suspects, e.markTexts = r.Int() == 1, r.Text()
		tickets, records := r.Array(), r.Array()
		e.Claimed = make([]Delivery, tickets.Len())
		for i := range e.Claimed {
			d := &e.Claimed[i]
			d.Ticket, d.raw, d.list = record.Ticket(tickets.Text()), records.Bytes(), list
			d.ID, d.Err = d.Ticket.ID(), d.Decode(d.raw)
		}
		e.Buried = readMoved(r.Array())
	}})
	if err != nil {
		return ExchangeResult{}, err
	}
	for i, a := range ask.Acks {
		if e.Mark(i) == Resend {
			lengths[a.Of.list]++
		}
	}
	if n := len(e.Claimed); n > 0 && lengths[list] == 0 {
		whole := &claim{size: n, newest: e.Claimed[n-1].Ticket}
		for i := range e.Claimed {
			e.Claimed[i].claim = whole
		}
	}
	lengths[list] += len(e.Claimed)
	m.lengths = lengths
	return e, nil
}
