package record

import (
	"encoding/binary"
	"time"
)

// An Outcome is what a delivery, or a caller, did to a job.
type Outcome byte

// Outcomes. Their numbers are stored.
const (
	Done Outcome = iota + 1
	Failed
	Dead
	Cancelled
	Replaced
	Recovered
	Released
	Snoozed
	Again
	PutOff
	Parked
	Rescheduled
	Retried
)

var outcomeNames = [...]string{
	Done: "done", Failed: "failed", Dead: "dead", Cancelled: "cancelled", Replaced: "replaced",
	Recovered: "recovered", Released: "released", Snoozed: "snoozed", Again: "again", PutOff: "put_off", Parked: "parked",
	Rescheduled: "rescheduled", Retried: "retried",
}

func (o Outcome) String() string {
	if int(o) >= len(outcomeNames) {
		return "unknown"
	}
	return outcomeNames[o]
}

const maxHistoryError = 300

// Flags in the byte of a packed entry's outcome.
const (
	HistoryHasOrigin = 0x80
	historyHadResult = 0x40
)

// A HistoryEntry is one outcome in a queue's history.
type HistoryEntry struct {
	ID
	Outcome         Outcome
	Due, Start, End time.Time // Start is zero if no handler ran
	Attempt         int
	Pool, Error     string
	// By is who cancelled, replaced, rescheduled or retried the job, if that is known. It is packed
	// in the place of Error, which those outcomes do not have.
	By string
	// Origin identifies the job among those that reuse its key. Entries written by format 1 or 2
	// have no origin.
	Origin    string
	HadResult bool
	// Ignored is set if the job was cancelled or replaced while it ran. It comes from the batch's
	// acknowledgement statuses, and is not packed in the entry.
	Ignored bool
}

// Append packs e, apart from its Pool: the outcome and flags in a byte, the id after a
// two-byte length, the due time as in a record, any origin, then as uvarints the attempt (0
// if no handler ran), the ms from due to start and from start to end, and the
// length of the error that follows.
func (e *HistoryEntry) Append(b []byte) []byte {
	b = append(b, byte(e.Outcome)|flagIf(e.Origin != "", HistoryHasOrigin)|flagIf(e.HadResult, historyHadResult))
	b = binary.BigEndian.AppendUint16(b, uint16(len(e.Kind)+1+len(e.Key)))
	b = append(append(append(b, e.Kind...), '\t'), e.Key...)
	b = append(appendTime(b, e.Due.UnixMilli()), e.Origin...)
	if e.Start.IsZero() {
		b = append(b, 0, 0, 0)
	} else {
		start := e.Start.UnixMilli()
		b = binary.AppendUvarint(b, uint64(e.Attempt))
		b = binary.AppendUvarint(b, uint64(max(start-e.Due.UnixMilli(), 0)))
		b = binary.AppendUvarint(b, uint64(max(e.End.UnixMilli()-start, 0)))
	}
	return appendText(b, shorten(e.Error, maxHistoryError))
}

// Unpack reads the entry at the start of b, and returns what follows it. End stays as it is if no
// handler ran.
func (e *HistoryEntry) Unpack(b []byte) (rest []byte, ok bool) {
	if len(b) < 3 {
		return nil, false
	}
	end := 3 + int(binary.BigEndian.Uint16(b[1:]))
	originEnd := end + TimeSize
	if b[0]&HistoryHasOrigin != 0 {
		originEnd += OriginSize
	}
	if len(b) < originEnd {
		return nil, false
	}
	e.Outcome, e.ID = Outcome(b[0]&^(HistoryHasOrigin|historyHadResult)), ParseID(string(b[3:end]))
	e.Origin, e.HadResult = string(b[end+TimeSize:originEnd]), b[0]&historyHadResult != 0
	if due := readTime(b[end:]); due > 0 {
		e.Due = time.UnixMilli(due)
	}
	b = b[originEnd:]
	var numbers [3]uint64
	for i := range numbers {
		number, n := binary.Uvarint(b)
		if n <= 0 {
			return nil, false
		}
		numbers[i], b = number, b[n:]
	}
	e.Attempt = int(numbers[0])
	if e.Attempt > 0 {
		e.Start = time.UnixMilli(max(e.Due.UnixMilli(), 0) + int64(numbers[1]))
		e.End = e.Start.Add(time.Duration(numbers[2]) * time.Millisecond)
	}
	text, rest, ok := cutText(b)
	if e.Outcome == Cancelled || e.Outcome == Replaced || e.Outcome == Rescheduled || e.Outcome == Retried {
		e.By = string(text)
	} else {
		e.Error = string(text)
	}
	return rest, ok
}
