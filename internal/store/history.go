package store

import (
	"context"
	"slices"
	"strconv"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// appendHistory packs the acknowledgement for the history.
func (a *Ack) appendHistory(b []byte) []byte {
	e := record.HistoryEntry{ID: a.Of.ID, Outcome: a.Outcome, Due: a.Of.Due, Start: a.Start, End: a.End, Attempt: a.Of.Attempts + 1, Error: a.Error}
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
			const entries = 100
			r := conn.Read(c.Do("XREVRANGE", q.key(historyKey), before, "-", "COUNT", entries))
			if r.Err() != nil {
				return r.Err()
			}
			last := r.Len() < entries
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
// That covers one batch, and has the fields at, by, marks and jobs, in this order.
func appendEntries(page []record.HistoryEntry, fields []string, wanted func(key string) bool) []record.HistoryEntry {
	if len(fields) < 8 {
		return page
	}
	at, _ := strconv.ParseInt(fields[1], 10, 64)
	marks, first := fields[5], len(page)
	for i, packed := 0, []byte(fields[7]); len(packed) > 0; i++ {
		p := record.HistoryEntry{Pool: fields[3], End: instant(at)}
		var ok bool
		packed, ok = p.Unpack(packed)
		if !ok {
			break
		}
		p.Ignored = markAt(marks, i) == Detached
		p.Outcome, ok = markAt(marks, i).Leaves(p.Outcome)
		if ok && wanted(p.Key) {
			page = append(page, p)
		}
	}
	slices.Reverse(page[first:])
	return page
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
