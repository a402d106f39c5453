package record

import (
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"
)

// A Ticket names one delivery of a job: a stamp, a lane, the kind, a tab and the key. Sorted sets
// and lists hold tickets. A record names its one live ticket, and any other ticket with the same id
// is stale.
//
// A stamp is a unique text that changes whenever the job gets a new ticket. The job's first stamp is
// its birth, which the record keeps. The birth without its last digit is the job's origin, and the
// token of a receipt is that origin with a position in the history.
type Ticket string

// The parts of a ticket.
const (
	StampSize      = 12
	TicketHeadSize = StampSize + 1
	// OriginSize is the length of a job's origin, which identifies the job among those that reuse
	// its key. The origin is the job's first stamp without the last digit, which a repeated call
	// changes.
	OriginSize = StampSize - 1
	PlainLane  = '.'
	UrgentLane = '!'
)

// An ID is a job's identity within its queue.
type ID struct{ Kind, Key string }

// A Name is what a kind's jobs are stored under. A kind that was renamed or moved has several.
type Name struct {
	Queue string `json:"queue"`
	Kind  string `json:"kind"`
}

func (n Name) String() string { return fmt.Sprintf("%q in the queue %q", n.Kind, n.Queue) }

// NewKey returns a random key of 80 bits. A longer one would take a larger allocation in Redis.
func NewKey() string { return cryptorand.Text()[:16] }

// JobKey returns the key. Any type that embeds an ID has this method.
func (id ID) JobKey() string { return id.Key }

// Field returns the id as Redis holds it.
func (id ID) Field() string { return id.Kind + "\t" + id.Key }

// ParseID undoes [ID.Field].
func ParseID(field string) ID {
	kind, key, _ := strings.Cut(field, "\t")
	return ID{kind, key}
}

// TicketOf returns the live ticket of a stored record, or "" if the record is too short to have a
// ticket.
func TicketOf(stored []byte, id ID) Ticket {
	if len(stored) < HeadSize {
		return ""
	}
	return Ticket(string(stored[StampAt:DueAt]) + id.Field())
}

// ID returns the job that t delivers.
func (t Ticket) ID() ID { return ParseID(t.Field()) }

// Field returns the id in t, as Redis holds it.
func (t Ticket) Field() string { return string(t[min(TicketHeadSize, len(t)):]) }

// stampDigits is in ASCII order, so stamps sort as their numbers do.
const stampDigits = "-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz"

// stampTimeSize is how many of a stamp's digits are its time.
const stampTimeSize = 9

var lastStamp atomic.Int64

// NewStamp returns a stamp, which makes a ticket unique: 54 bits of time, 12 random bits, and a
// digit that counts the repeats of a call.
//
// The time increases strictly within a process, which keeps one producer's
// jobs in order when they are due together; it never decides when a job runs.
// No counter in Redis is involved, since a failover could wind that back. A
// ticket also holds its job's id, so stamps have to differ only within one key.
func NewStamp() string {
	micros := time.Now().UnixMicro()
	for {
		last := lastStamp.Load()
		if next := max(micros, last+1); lastStamp.CompareAndSwap(last, next) {
			return stampAt(next)
		}
	}
}

// StampAfter returns a stamp that sorts after the given one, and before any that is made later.
func StampAfter(stamp string) string { return stampAt(StampTime(stamp).UnixMicro() + 1) }

func stampAt(micros int64) string {
	var stamp [StampSize]byte
	for i := range stampTimeSize {
		stamp[stampTimeSize-1-i] = stampDigits[micros>>(6*i)&63]
	}
	random := rand.Uint32()
	stamp[9], stamp[10], stamp[11] = stampDigits[random&63], stampDigits[random>>6&63], stampDigits[0]
	return string(stamp[:])
}

// StampLater returns a stamp whose time is n microseconds later, and whose other digits are the same.
func StampLater(stamp string, n int64) string {
	return stampAt(StampTime(stamp).UnixMicro() + n)[:stampTimeSize] + stamp[stampTimeSize:]
}

// StampTime returns when a stamp was made, on its writer's clock.
func StampTime(stamp string) time.Time {
	var micros int64
	for i := range min(len(stamp), stampTimeSize) {
		micros = micros<<6 | int64(max(strings.IndexByte(stampDigits, stamp[i]), 0))
	}
	return time.UnixMicro(micros)
}

// Repeated returns the ticket or stamp for the repeat of a call whose reply was lost. Only the last
// digit changes, so scripts recognize the same call by the other digits. The last digit must change
// because the job that the first try made may since have run or been cancelled, and its ticket must
// not become live a second time.
func Repeated(s string) string {
	next := stampDigits[(strings.IndexByte(stampDigits, s[StampSize-1])+1)%len(stampDigits)]
	return s[:StampSize-1] + string(next) + s[StampSize:]
}
