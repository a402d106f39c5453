package store

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// An Ack is the outcome of a Delivery.
type Ack struct {
	Of      *Delivery
	Outcome record.Outcome
	Delay   time.Duration // until the next run
	Cause   record.Cause  // of death
	Error   string
	Payload []byte // of the successor, for Again
	// Start and End are on Redis's clock. Start is zero if no handler ran.
	Start, End time.Time
}

func (a *Ack) size() int {
	if a.Outcome == record.Done {
		return len(a.Of.Ticket)
	}
	return len(a.Of.raw) + len(a.Payload) + min(len(a.Error), record.MaxErrorBytes)
}

// Fit returns how many of items one exchange can acknowledge, and puts those in
// the order it needs: the done ones first, by list.
func Fit[T any](items []T, ack func(T) *Ack) int {
	n := 0
	for size := 0; n < min(len(items), maxBatch) && size < maxBatchBytes; n++ {
		size += ack(items[n]).size()
	}
	slices.SortStableFunc(items[:n], func(a, b T) int { return cmp.Compare(ack(a).group(), ack(b).group()) })
	return n
}

func (a *Ack) group() int {
	if a.Outcome != record.Done {
		return math.MaxInt
	}
	return a.Of.list
}

// appendAcks appends the groups that acknowledge.lua takes.
func appendAcks(args []any, acks []*Ack) []any {
	for len(acks) > 0 {
		first, n := acks[0], 1
		if first.Outcome != record.Done {
			args, acks = first.appendOutcome(args), acks[1:]
			continue
		}
		whole := first.Of.claim
		for ; n < len(acks) && acks[n].group() == first.group(); n++ {
			if acks[n].Of.claim != whole {
				whole = nil
			}
		}
		if whole != nil && whole.size == n && !whole.spoilt {
			args = append(args, "whole", strconv.Itoa(first.Of.list), strconv.Itoa(n), string(whole.newest))
			for _, a := range acks[:n] {
				args = append(args, a.Of.Ticket.Field())
			}
		} else {
			args = append(args, "done", strconv.Itoa(first.Of.list), strconv.Itoa(n))
			for _, a := range acks[:n] {
				args = append(args, string(a.Of.Ticket))
			}
		}
		acks = acks[n:]
	}
	return args
}

// appendOutcome appends an acknowledgement other than done.
func (a *Ack) appendOutcome(args []any) []any {
	list, ticket := strconv.Itoa(a.Of.list), string(a.Of.Ticket)
	counter, action, payload := a.Outcome.String(), "later", []byte(nil)
	next := a.Of.Record
	next.Cause = record.NoCause
	next.SetFirstDue(next.FirstDue())
	switch a.Outcome {
	case record.Released:
		return append(args, "="+counter, list, ticket, "front", "", "", "")
	case record.Failed:
		next.Attempts, next.Error = next.Attempts+1, a.Error
	case record.Dead:
		action, next.Cause, next.Error = "dead", a.Cause, a.Error
		if a.Cause == record.Exhausted || a.Cause == record.Permanent {
			next.Attempts++
		}
	case record.PutOff:
		// The due time stays at the first put-off, to tell how long this has gone on.
		action, next.Cause, next.Error = "hold", record.Waiting, a.Error
		if a.Of.Cause != record.Waiting {
			next.Due = a.End
		}
	case record.Again:
		counter, payload = record.Done.String(), []byte("-")
		next = record.Record{MaxAttempts: next.MaxAttempts, Headers: next.Headers, Payload: a.Payload}
		if after := a.Of.FirstDue().Add(time.Millisecond); a.End.Add(a.Delay).Before(after) {
			next.SetFirstDue(after) // two steps within one millisecond are still two jobs
		}
		if next.PlacePayload() {
			payload = append([]byte("+"), a.Payload...)
		}
	default:
	}
	return append(args, "="+counter, list, ticket, action, When{In: a.Delay}.String(), a.Of.successor(&next), payload)
}

// successor encodes the record that takes the place of d's, with a new ticket.
func (d *Delivery) successor(next *record.Record) []byte {
	next.Urgent = d.Ticket[record.StampSize] == record.UrgentLane
	if errors.Is(d.Err, record.ErrNewerFormat) {
		return next.ReplaceHead(d.raw)
	}
	return next.Encode()
}
