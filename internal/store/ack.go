package store

import (
	"time"
)

// An Ack is the outcome of a Delivery.
type Ack struct {
	Of      *Delivery
	Outcome Outcome
	Delay   time.Duration // until the next run
	Cause   Cause         // of death
	Error   string
	Payload []byte // of the successor, for Again
	// Start and End are on Redis's clock. Start is zero if no handler ran.
	Start, End time.Time
}

func (a *Ack) size() int {
	if a.Outcome == Done {
		return len(a.Of.Ticket)
	}
	return len(a.Of.raw) + len(a.Payload) + min(len(a.Error), maxErrorBytes)
}

// appendArgs appends the acknowledgement as exchange.lua takes it.
func (a *Ack) appendArgs(args []any) []any {
	args = append(args, string(a.Of.Ticket))
	if a.Outcome == Done {
		return args
	}
	counter, action, payload := a.Outcome.String(), "later", []byte(nil)
	next := a.Of.Record
	next.Cause = NoCause
	switch a.Outcome {
	case Released:
		return append(args, counter, "front", "", "", "")
	case Failed:
		next.Attempts, next.Error = next.Attempts+1, a.Error
	case Buried:
		action, next.Cause, next.Error = "dead", a.Cause, a.Error
		if a.Cause == Exhausted || a.Cause == Permanent {
			next.Attempts++
		}
	case PutOff:
		// The due time stays at the first put-off, to tell how long this has gone on.
		action, next.Cause, next.Error = "hold", Waiting, a.Error
		if a.Of.Cause != Waiting {
			next.Due = a.End
		}
	case Again:
		counter, payload = Done.String(), []byte("-")
		next = Record{MaxAttempts: next.MaxAttempts, Headers: next.Headers, Payload: a.Payload}
		if next.placePayload() {
			payload = append([]byte("+"), a.Payload...)
		}
	default:
	}
	return append(args, counter, action, When{In: a.Delay}.String(), a.Of.successor(&next), payload)
}

// successor encodes the record that takes the place of d's, with a new ticket.
func (d *Delivery) successor(next *Record) []byte {
	newer := d.Err == ErrNewerFormat //nolint:errorlint // decode returns it as it is
	b := append(make([]byte, 0, len(d.raw)+len(next.Error)+8), Format)
	if newer {
		b[0] = d.raw[0]
	}
	b = append(append(b, newStamp()...), d.Ticket[stampSize])
	b = appendTime(b, next.Due.UnixMilli())
	if newer {
		return append(next.appendStatus(b), d.raw[headSize:]...)
	}
	return next.appendBody(b)
}
