package store

import (
	"cmp"
	"errors"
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
	// Moved says that the successor has been stored under another of the kind's names.
	Moved bool
	// Until, if it is not zero, is used instead of Delay. A parked job is also due when one of the
	// signals in WaitsFor comes.
	Until    time.Time
	WaitsFor string
	// Result is kept for the time KeepResult, if KeepResult is set and the job is done.
	Result     []byte
	KeepResult time.Duration
	// SavedStep says that the run has saved a step, so that earlier attempts and crashes no longer
	// count.
	SavedStep bool
	// Start and End are on Redis's clock. Start is zero if no handler ran.
	Start, End time.Time

	// Status is what became of the acknowledgement, once an exchange has sent it.
	Status AckStatus
}

// An AckStatus is what became of an acknowledgement. The history stores it.
type AckStatus byte

// Statuses of an acknowledgement.
const (
	Applied  AckStatus = '.'
	Detached AckStatus = 'd' // the job was cancelled or replaced while it ran
	Refused  AckStatus = 'r' // the ticket is not the pool's, or was acknowledged before
	Resend   AckStatus = '?' // the acknowledgement was not looked at, and is to be sent again
)

// statusAt returns the ith status in statuses. An empty string means that all are Applied.
func statusAt(statuses string, i int) AckStatus {
	if i >= len(statuses) {
		return Applied
	}
	return AckStatus(statuses[i])
}

// Fit returns how many of acks one exchange can take.
func Fit(acks []*Ack) (n int) {
	for size := 0; n < min(len(acks), maxBatch) && size < maxBatchBytes; n++ {
		a := acks[n]
		size += a.Of.Size() + len(a.Result)
		if a.Outcome != record.Done {
			size += len(a.Payload) + min(len(a.Error), record.MaxErrorBytes)
		}
	}
	return n
}

// A wholeClaim is the deliveries that one exchange put into an empty list. If all of them are
// acknowledged as done together, the list is deleted, rather than searched for each ticket.
type wholeClaim struct {
	size   int
	newest record.Ticket
	// ackIndividually is set once an acknowledgement has been sent, whatever came of that call. The
	// list may then no longer contain exactly this claim, and cannot be deleted whole.
	ackIndividually bool
}

// minWholeClaim is the size from which deleting a list is the cheaper way.
const minWholeClaim = 4

type wholeClaimArg struct {
	List   string
	Size   int
	Newest record.Ticket
}

// An outcomeArg is an acknowledgement that does more than delete its job.
type outcomeArg struct {
	List       string
	Ticket     record.Ticket
	Outcome    int
	When       string // of the next run, or until which a done job keeps its key
	Record     []byte // replaces the job's record; a released job needs none
	Payload    []byte // of the successor, if that is stored externally
	Grows      bool   // Record and Payload are much larger than what the job had stored
	Result     []byte
	KeepResult string // ms, or "" for no result
}

// onlyDeletes reports whether the acknowledgement leaves nothing of its job.
func (a *Ack) onlyDeletes() bool {
	return a.Outcome == record.Done && a.Of.UniqueFor == 0 && a.KeepResult == 0 && !a.Of.Gather
}

func listName(list int) string { return strconv.Itoa(list) }

// addAcks adds acknowledgements to an exchange, which claims into the list claimInto. It returns
// them in the order in which they are sent, and whether the fast path can take them all.
func (args *exchangeArgs) addAcks(acks []*Ack, claimInto int) (sent []*Ack, fitsFastPath bool) {
	if len(acks) == 0 {
		return nil, true
	}
	sent, fitsFastPath = make([]*Ack, 0, len(acks)), true
	// First come the claims whose jobs are all done.
	done := map[*wholeClaim][]*Ack{}
	for _, a := range acks {
		if c := a.Of.claim; a.onlyDeletes() && c != nil && !c.ackIndividually && a.Of.list != claimInto {
			if done[c] == nil {
				done[c] = make([]*Ack, 0, min(c.size, len(acks)))
			}
			done[c] = append(done[c], a)
			if len(done[c]) == c.size {
				args.WholeClaims = append(args.WholeClaims, wholeClaimArg{List: listName(a.Of.list), Size: c.size, Newest: c.newest})
				sent = append(sent, done[c]...)
			}
		}
		fitsFastPath = fitsFastPath && a.onlyDeletes() && a.Of.Format() == record.PlainFormat
	}
	args.WholeIDs = make([]string, len(sent))
	for i, a := range sent {
		args.WholeIDs[i] = a.Of.Ticket.Field()
	}

	// Then come the other jobs that are done, and last the outcomes that leave something behind.
	var others []*Ack
	for _, a := range acks {
		switch c := a.Of.claim; {
		case !a.onlyDeletes():
			others, args.Others = append(others, a), append(args.Others, a.outcomeArg())
		case c == nil || len(done[c]) < c.size:
			sent = append(sent, a)
			args.DoneLists, args.DoneTickets = append(args.DoneLists, listName(a.Of.list)), append(args.DoneTickets, string(a.Of.Ticket))
		}
	}
	sent = append(sent, others...)

	args.History = make([]byte, 0, 64*len(sent))
	for _, a := range sent {
		args.History = a.appendHistory(args.History)
		if a.Of.claim != nil {
			a.Of.claim.ackIndividually = true
		}
	}
	return sent, fitsFastPath
}

// usualGrowth is what a short error and a retry's own fields add to a record.
const usualGrowth = 256

// When returns the time of the job's next run.
func (a *Ack) When() When {
	if a.Until.IsZero() {
		return When{In: a.Delay}
	}
	return When{At: a.Until}
}

func (a *Ack) outcomeArg() outcomeArg {
	arg := outcomeArg{List: listName(a.Of.list), Ticket: a.Of.Ticket, Outcome: int(a.Outcome), When: a.When().String()}
	switch {
	case a.Moved:
		arg.Outcome, arg.When = int(record.Done), ""
	case a.Outcome == record.Done && a.Of.Gather: // the script makes this follow-up only if more calls have come
		followUp := record.Record{Settings: a.Of.Settings, HasSteps: true}
		arg.Record, arg.When = followUp.Encode(), When{At: a.Of.FirstDue().Add(time.Millisecond)}.String()
	case a.Outcome == record.Done && a.Of.UniqueFor > 0:
		arg.When = When{In: a.Of.UniqueFor}.String()
	case a.Outcome == record.Done:
		arg.When = ""
	}
	if a.KeepResult > 0 && (a.Outcome == record.Done || a.Outcome == record.Again) {
		arg.Result, arg.KeepResult = append([]byte(resultPrefix), a.Result...), strconv.FormatInt(record.WholeMillis(a.KeepResult), 10)
	}
	if a.Outcome == record.Released || a.Outcome == record.Done || a.Moved {
		return arg
	}
	next := a.nextRecord()
	if a.Outcome == record.Again {
		arg.Payload = next.SplitPayload()
	}
	next.Urgent = a.Of.Ticket[record.StampSize] == record.UrgentLane // an unreadable record does not say
	if errors.Is(a.Of.Err, record.ErrNewerFormat) {
		arg.Record = next.ReplaceHead(a.Of.raw)
	} else {
		arg.Record = next.Encode()
	}
	arg.Grows = len(arg.Record)+len(arg.Payload) > len(a.Of.raw)+a.Of.ExternalPayloadSize+usualGrowth
	return arg
}

// nextRecord returns the record that the outcome leaves. The script sets its due time.
func (a *Ack) nextRecord() record.Record {
	next := a.Of.Record
	next.Cause, next.PutOff = record.NoCause, ""
	next.After, next.AfterTimeout, next.WaitsFor = "", 0, a.WaitsFor
	next.Place.Birth = cmp.Or(next.Place.Birth, string(a.Of.Ticket[:record.StampSize]))
	next.SetFirstDue(next.FirstDue())
	if a.SavedStep {
		next.Attempts, next.Crashes, next.Error = 0, 0, ""
	}
	switch a.Outcome {
	case record.Parked:
		next.Error = ""                                 // this run got past the earlier failure
		next.HasSteps, next.StartBy = true, time.Time{} // it has started, and would otherwise expire in its wait
	case record.Failed:
		next.Attempts, next.Error = next.Attempts+1, cmp.Or(a.Error, "an error without text")
	case record.Dead:
		next.Cause, next.Error = a.Cause, a.Error
		if a.Cause == record.Exhausted || a.Cause == record.Permanent {
			next.Attempts++
		}
	case record.PutOff:
		// The due time stays at the first put-off, to tell how long this has gone on.
		next.Cause, next.PutOff = record.Waiting, a.Error
		if a.Of.Cause != record.Waiting {
			next.Due = a.End
		}
	case record.Again:
		next = next.Successor(a.Payload)
		if after := a.Of.FirstDue().Add(time.Millisecond); cmp.Or(a.Until, a.End.Add(a.Delay)).Before(after) {
			next.SetFirstDue(after) // a job and its successor need different first due times, even within one millisecond
		}
	}
	return next
}
