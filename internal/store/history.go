package store

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

// An Outcome is what a delivery, or a caller, did to a job.
type Outcome byte

// Outcomes, as history stores them. ledger.lua knows some by number.
const (
	Done Outcome = iota + 1
	Failed
	Buried
	Cancelled
	Superseded
	Recovered
	Released
	Snoozed
	Again
	PutOff
)

var outcomeNames = [...]string{
	Done: "done", Failed: "failed", Buried: "dead", Cancelled: "cancelled", Superseded: "replaced",
	Recovered: "recovered", Released: "released", Snoozed: "snoozed", Again: "again", PutOff: "put_off",
}

func (o Outcome) String() string {
	if int(o) >= len(outcomeNames) {
		return "unknown"
	}
	return outcomeNames[o]
}

const maxHistoryError = 300

// appendHistory packs the acknowledgement for the history.
//
// A history entry has the fields at, by, marks and jobs, in that order, and
// covers one batch. Its jobs are, for each: the outcome in a byte, the id after
// a two-byte length, the due time as in a record, then as uvarints the attempt
// (0 if no handler ran), the ms from due to start and from start to end, and
// the length of the error that follows.
func (a *Ack) appendHistory(b []byte) []byte {
	field := a.Of.Ticket.field()
	b = append(binary.BigEndian.AppendUint16(append(b, byte(a.Outcome)), uint16(len(field))), field...)
	b = appendTime(b, a.Of.Due.UnixMilli())
	if a.Start.IsZero() {
		b = append(b, 0, 0, 0)
	} else {
		start := a.Start.UnixMilli()
		b = binary.AppendUvarint(b, uint64(a.Of.Attempts+1))
		b = binary.AppendUvarint(b, uint64(max(start-a.Of.Due.UnixMilli(), 0)))
		b = binary.AppendUvarint(b, uint64(max(a.End.UnixMilli()-start, 0)))
	}
	return appendText(b, shorten(a.Error, maxHistoryError))
}

// A Past is one outcome in the history.
type Past struct {
	ID
	Outcome         Outcome
	Due, Start, End time.Time // Start is zero if no handler ran
	Attempt         int
	Pool, Error     string
}

// History calls visit with the queue's outcomes, newest first, until it returns
// false. A non-empty key leaves out the jobs with other keys.
func (q *Queue) History(ctx context.Context, key string, visit func(Past) bool) error {
	return q.history(ctx, func(other string) bool { return key == "" || other == key }, visit)
}

// TimedHistory is History for the key name, and for those that are name, "@" and more.
func (q *Queue) TimedHistory(ctx context.Context, name string, visit func(Past) bool) error {
	return q.history(ctx, func(key string) bool { return key == name || isTimed(key, name) }, visit)
}

func (q *Queue) history(ctx context.Context, wanted func(key string) bool, visit func(Past) bool) error {
	for before := "+"; before != ""; {
		var page []Past
		err := q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
			const entries = 100
			r := conn.Read(c.Do("XREVRANGE", q.prefix+"history", before, "-", "COUNT", entries))
			if r.Err() != nil {
				return r.Err()
			}
			last := r.Len() < entries
			for r.More() {
				entry := r.Array()
				before = "(" + entry.Text()
				page = appendPast(page, entry.Array().Texts(), wanted)
			}
			if last {
				before = ""
			}
			return r.Err()
		})
		if err != nil {
			return err
		}
		for _, p := range page {
			if !visit(p) {
				return nil
			}
		}
	}
	return nil
}

// appendPast appends an entry's outcomes, newest first.
func appendPast(page []Past, fields []string, wanted func(key string) bool) []Past {
	if len(fields) < 8 {
		return page
	}
	at, _ := strconv.ParseInt(fields[1], 10, 64)
	marks, first := fields[5], len(page)
	for i, packed := 0, []byte(fields[7]); len(packed) > 0; i++ {
		p := Past{Pool: fields[3], End: instant(at)}
		var ok bool
		if packed, ok = p.unpack(packed); !ok {
			break
		}
		mark := Applied
		if i < len(marks) {
			mark = Mark(marks[i])
		}
		if p.Outcome, ok = p.Outcome.After(mark); ok && wanted(p.Key) {
			page = append(page, p)
		}
	}
	slices.Reverse(page[first:])
	return page
}

// After returns what is left of an outcome once its acknowledgement has a mark:
// nothing if it was refused, and only how the handler ended if it was detached.
func (o Outcome) After(m Mark) (Outcome, bool) {
	switch {
	case m == Applied:
		return o, true
	case m == Detached && (o == Done || o == Again):
		return Done, true
	case m == Detached && (o == Failed || o == Buried):
		return Failed, true
	default:
		return o, false
	}
}

func (p *Past) unpack(b []byte) (rest []byte, ok bool) {
	if len(b) < 3 {
		return nil, false
	}
	end := 3 + int(binary.BigEndian.Uint16(b[1:]))
	if len(b) < end+6 {
		return nil, false
	}
	p.Outcome, p.ID, p.Due = Outcome(b[0]), parseID(string(b[3:end])), instant(readTime(b[end:]))
	b = b[end+6:]
	var numbers [3]uint64
	for i := range numbers {
		number, n := binary.Uvarint(b)
		if n <= 0 {
			return nil, false
		}
		numbers[i], b = number, b[n:]
	}
	if p.Attempt = int(numbers[0]); p.Attempt > 0 {
		p.Start = time.UnixMilli(max(p.Due.UnixMilli(), 0) + int64(numbers[1]))
		p.End = p.Start.Add(time.Duration(numbers[2]) * time.Millisecond)
	}
	text, rest, ok := cutText(b)
	p.Error = string(text)
	return rest, ok
}
