package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

// historyPage is how many items of the stream one call reads.
const historyPage = 100

// outcomesField, of meta, counts the outcomes that the history has ever had.
const outcomesField = "outcomes"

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

// SuffixedHistory is History for the key name, and for the keys that begin with name and "@".
func (q *Queue) SuffixedHistory(ctx context.Context, name string, visit func(record.HistoryEntry) bool) error {
	return q.history(ctx, func(key string) bool { return key == name || isSuffixed(key, name) }, visit)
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

// unpackEntries reads one item of the stream. An item covers one batch, and has the fields "at",
// "by", "marks" (the AckStatus of each entry) and "jobs", in this order. An entry that has no
// effective outcome gets the Outcome 0.
func unpackEntries(fields []string) (entries []record.HistoryEntry) {
	if len(fields) < 8 {
		return nil
	}
	at := writtenAt(fields)
	for i, packed := 0, []byte(fields[7]); len(packed) > 0; i++ {
		p, status := record.HistoryEntry{Pool: fields[3], End: at}, statusAt(fields[5], i)
		var ok bool
		packed, ok = p.Unpack(packed)
		if !ok {
			break
		}
		p.Ignored = status == Detached
		p.Outcome, ok = status.EffectiveOutcome(p.Outcome)
		if !ok {
			p.Outcome = 0
		}
		entries = append(entries, p)
	}
	return entries
}

// writtenAt returns when an item of the stream was added, or zero if it is damaged.
func writtenAt(fields []string) time.Time {
	if len(fields) < 2 {
		return time.Time{}
	}
	ms, _ := strconv.ParseInt(fields[1], 10, 64)
	return instant(ms)
}

// EffectiveOutcome is the outcome to record, given whether Redis applied the acknowledgement. A
// refused acknowledgement has no outcome, and a detached one only says how the handler ended.
func (m AckStatus) EffectiveOutcome(o record.Outcome) (record.Outcome, bool) {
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

// These begin the names of two keys that expire. The second lasts for as long as its job keeps its
// key taken.
const (
	resultKey     = "result:"      // + origin + id: the outcome in a byte, and any result after resultPrefix
	lastResultKey = "last-result:" // + id: the origin of its latest result, a space, and when that was stored in Unix ms
)

// LastResult returns the latest result of any job with the id, and when it was stored. That time is
// zero if none is kept.
func (q *Queue) LastResult(ctx context.Context, id record.ID) (result []byte, at time.Time, err error) {
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
		var (
			origin string
			ms     int64
		)
		c.Send("GET", q.prefix+lastResultKey+id.Field())
		r := c.Flush()
		if n, _ := fmt.Sscan(r.Text(), &origin, &ms); n < 2 {
			return r.Err()
		}
		c.Send("GET", q.prefix+resultKey+origin+id.Field())
		r = c.Flush()
		if value, ok := strings.CutPrefix(r.Text(), string(rune(record.Done))+resultPrefix); ok {
			result, at = []byte(value), instant(ms)
		}
		return r.Err()
	})
	return result, at, err
}

var purgeResultsScript = load[purgeResultsArgs, lua.None]("purge_results")

type purgeResultsArgs struct{ Keys []string }

// PurgeResults deletes the results that the queue's jobs have left.
func (q *Queue) PurgeResults(ctx context.Context) (err error) {
	for cursor := scanStart; cursor != "" && err == nil; {
		cursor, err = q.PurgeSomeResults(ctx, cursor)
	}
	return err
}

// PurgeSomeResults is one page of PurgeResults. The first cursor is "0", and the cursor after the
// last page is "".
func (q *Queue) PurgeSomeResults(ctx context.Context, cursor string) (next string, err error) {
	return q.scanKeys(ctx, "*"+resultKey+"*", cursor, func(c *conn.Conn, keys []string) error {
		keys = slices.DeleteFunc(keys, func(key string) bool { // a job's key may hold that word too
			return !strings.HasPrefix(key, q.prefix+resultKey) && !strings.HasPrefix(key, q.prefix+lastResultKey)
		})
		_, err := purgeResultsScript.Run(c, q.void, &purgeResultsArgs{Keys: keys})
		return err
	})
}
