package store

import (
	"context"
	"slices"
	"strconv"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// historyPage is how many items of the stream one call reads.
const historyPage = 100

// appendHistory packs the acknowledgement for the history.
func (a *Ack) appendHistory(b []byte) []byte {
	e := record.HistoryEntry{ID: a.Of.ID, Outcome: a.Outcome, Due: a.Of.Due, Start: a.Start, End: a.End, Attempt: a.Of.Attempts + 1, Error: a.Error}
	e.Origin, e.HadResult = a.Of.origin(), a.KeepResult > 0
	return e.Append(b)
}

// History calls visit with the queue's outcomes, newest first, until it returns
// false. A non-empty key leaves out the jobs with other keys.
func (q *Queue) History(ctx context.Context, key string, visit func(record.HistoryEntry) bool) error {
	return q.history(ctx, func(other string) bool { return key == "" || other == key }, visit)
}

// TimedHistory is History for the key name, and for those that are name, "@" and more.
func (q *Queue) TimedHistory(ctx context.Context, name string, visit func(record.HistoryEntry) bool) error {
	return q.history(ctx, func(key string) bool { return key == name || isTimed(key, name) }, visit)
}

func (q *Queue) history(ctx context.Context, wanted func(key string) bool, visit func(record.HistoryEntry) bool) error {
	for before := "+"; before != ""; {
		var page []record.HistoryEntry
		err := q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
			r := conn.Read(c.Do("XREVRANGE", q.key(historyKey), before, "-", "COUNT", historyPage))
			if r.Err() != nil {
				return r.Err()
			}
			last := r.Len() < historyPage
			for r.More() {
				entry := r.Array()
				before = "(" + entry.Text()
				page = appendEntries(page, entry.Array().Texts(), wanted)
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

// appendEntries appends the outcomes of one item of the stream, newest first.
func appendEntries(page []record.HistoryEntry, fields []string, wanted func(key string) bool) []record.HistoryEntry {
	for _, p := range slices.Backward(unpackEntries(fields)) {
		if p.Outcome != 0 && wanted(p.Key) {
			page = append(page, p)
		}
	}
	return page
}

// unpackEntries reads one item of the stream. That covers one batch, and has the fields at, by,
// marks and jobs, in this order. An entry of which its mark leaves nothing has the Outcome 0.
func unpackEntries(fields []string) (entries []record.HistoryEntry) {
	if len(fields) < 8 {
		return nil
	}
	at, _ := strconv.ParseInt(fields[1], 10, 64)
	for i, packed := 0, []byte(fields[7]); len(packed) > 0; i++ {
		p, mark := record.HistoryEntry{Pool: fields[3], End: instant(at)}, markAt(fields[5], i)
		var ok bool
		packed, ok = p.Unpack(packed)
		if !ok {
			break
		}
		p.Ignored = mark == Detached
		p.Outcome, ok = mark.Leaves(p.Outcome)
		if !ok {
			p.Outcome = 0
		}
		entries = append(entries, p)
	}
	return entries
}

// Leaves returns what is left of an outcome once its acknowledgement has the mark:
// nothing if it was refused, and only how the handler ended if it was detached.
func (m Mark) Leaves(o record.Outcome) (record.Outcome, bool) {
	switch {
	case m == Applied:
		return o, true
	case m == Detached && (o == record.Done || o == record.Again):
		return record.Done, true
	case m == Detached && (o == record.Failed || o == record.Dead):
		return record.Failed, true
	default:
		return o, false
	}
}
