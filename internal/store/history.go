package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

// historyPageSize is how many items of the stream one call reads.
const historyPageSize = 100

// outcomesField, of meta, counts the outcomes that the history has ever had.
const outcomesField = "outcomes"

// keepHistoryField, of meta, is how many outcomes the history keeps.
const keepHistoryField = "keep history"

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

// History is [Queue.History] for all parts, merged by time.
func (w Whole) History(ctx context.Context, key string, visit func(record.HistoryEntry) bool) (err error) {
	if key != "" || w.parts == 1 {
		return w.For(key).History(ctx, key, visit)
	}
	type reader struct {
		head record.HistoryEntry
		next func() (record.HistoryEntry, bool)
	}
	var readers []reader
	for _, q := range w.Parts() {
		next, stop := iter.Pull(func(yield func(record.HistoryEntry) bool) {
			failure := q.History(ctx, "", yield)
			err = cmp.Or(err, failure)
		})
		defer stop()
		if head, ok := next(); ok {
			readers = append(readers, reader{head, next})
		} else if err != nil {
			return err
		}
	}
	for len(readers) > 0 && err == nil {
		newest := 0
		for i := range readers {
			if readers[i].head.End.After(readers[newest].head.End) {
				newest = i
			}
		}
		if !visit(readers[newest].head) {
			break
		}
		if head, ok := readers[newest].next(); ok {
			readers[newest].head = head
		} else {
			readers = slices.Delete(readers, newest, newest+1)
		}
	}
	return err
}

// SuffixedHistory is History for the key name, and for the keys that begin with name and "@".
func (q *Queue) SuffixedHistory(ctx context.Context, name string, visit func(record.HistoryEntry) bool) error {
	return q.history(ctx, func(key string) bool { return key == name || isSuffixed(key, name) }, visit)
}

// longHistoryFillsIn is how long the long history takes at least to fill: see lib/history_upkeep.lua.
const longHistoryFillsIn = 6 * time.Hour

// history reads the history, and then the older outcomes that only the long history still has.
func (q *Queue) history(ctx context.Context, wanted func(key string) bool, visit func(record.HistoryEntry) bool) error {
	oldest := int64(math.MaxInt64) // the position of the last item that was read
	for _, stream := range []key{historyKey, longHistoryKey} {
		for before := "+"; before != ""; {
			items, err := q.historyPage(ctx, "XREVRANGE", stream, before, "-")
			if err != nil {
				return err
			}
			before = ""
			for _, item := range items {
				if item.last >= oldest {
					continue
				}
				oldest = item.last
				for _, e := range slices.Backward(item.entries) {
					if e.Outcome != 0 && wanted(e.Key) && !visit(e) {
						return nil
					}
				}
			}
			if len(items) == historyPageSize {
				before = "(" + items[historyPageSize-1].id
			} else if len(items) > 0 && items[len(items)-1].isFirst() {
				return nil // nothing has been trimmed
			}
		}
	}
	return nil
}

// A historyItem is one item of a stream of outcomes.
type historyItem struct {
	id        string
	last      int64 // the position of its last outcome among all that the queue has had
	written   time.Time
	signature string // when and by which pool it was written
	entries   []record.HistoryEntry
}

func (h *historyItem) isFirst() bool { return h.last <= int64(len(h.entries)) }

// historyPage returns a page of a stream's items, by XRANGE or XREVRANGE.
func (q *Queue) historyPage(ctx context.Context, command string, stream key, from, to any) ([]historyItem, error) {
	r := q.read(ctx, command, stream, from, to, "COUNT", historyPageSize)
	items := readItems(r, stream)
	return items, r.Err()
}

func readItems(r *conn.Reply, stream key) (items []historyItem) {
	for r.More() {
		reply := r.Array()
		id, fields := reply.Text(), reply.Array().Texts()
		position, inHistory, _ := strings.Cut(id, "-")
		if stream == longHistoryKey {
			position = inHistory
		}
		last, _ := strconv.ParseInt(position, 10, 64)
		signature := strings.Join(fields[:min(len(fields), 4)], " ")
		items = append(items, historyItem{id: id, last: last, written: writtenAt(fields), signature: signature, entries: unpackEntries(fields)})
	}
	return items
}

// A HistoryReach says how far back a queue's history goes. It is zero if the history has every
// outcome that the queue has had.
type HistoryReach struct {
	// Since is the time from which the history has every outcome.
	Since time.Time
	// PartlySince, unless it is zero, is an earlier time from which the history has every outcome
	// except during bursts.
	PartlySince time.Time
}

// HistoryReach says how far back the queue's history goes.
func (q *Queue) HistoryReach(ctx context.Context) (reach HistoryReach, err error) {
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
		c.Send("TIME")
		c.Send("HMGET", q.key(metaKey), outcomesField, keepHistoryField)
		c.Send("XRANGE", q.key(historyKey), "-", "+", "COUNT", 1)
		c.Send("XRANGE", q.key(longHistoryKey), "-", "+", "COUNT", 1)
		r := c.Flush()
		if err := r.Refusal(); err != nil {
			return err
		}
		now, meta := clockOf(r.Array()), r.Array().Texts()
		oldest, oldestLong := readItems(r.Array(), historyKey), readItems(r.Array(), longHistoryKey)
		switch {
		case r.Err() != nil:
		case len(oldest) == 0 && (meta[0] != "" || meta[1] == "0"):
			reach.Since = now
		case len(oldest) > 0 && !oldest[0].isFirst():
			reach.Since = oldest[0].written
		}
		if len(oldestLong) > 0 && oldestLong[0].written.Before(reach.Since) {
			reach.PartlySince = oldestLong[0].written
		}
		return r.Err()
	})
	return reach, err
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
		e, status := record.HistoryEntry{Pool: fields[3], End: at}, statusAt(fields[5], i)
		var ok bool
		packed, ok = e.Unpack(packed)
		if !ok {
			break
		}
		e.Ignored = status == Detached
		e.Outcome, ok = status.EffectiveOutcome(e.Outcome)
		if !ok {
			e.Outcome = 0
		}
		entries = append(entries, e)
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
func (s AckStatus) EffectiveOutcome(o record.Outcome) (record.Outcome, bool) {
	switch {
	case s == Applied:
		return o, true
	case s == Detached && (o == record.Done || o == record.Again):
		return record.Done, true
	case s == Detached && (o == record.Failed || o == record.Dead):
		return record.Failed, true
	default:
		return o, false
	}
}

// These begin the names of two Redis keys that expire. A lastResultKey lasts for as long as its
// job's key stays taken.
const (
	resultKey     = "result:"      // + origin + id: the outcome in a byte, and any result after resultPrefix
	lastResultKey = "last-result:" // + id: the origin of its latest result, a space, and when that was stored in Unix ms
)

// LastResult returns the latest result of any job with the id, and when it was stored. That time is
// zero if none is kept.
func (q *Queue) LastResult(ctx context.Context, id record.ID) (result []byte, at time.Time, err error) {
	latest, err := stringOrNil(command(ctx, q.store.conn.Do, "GET", q.prefix+lastResultKey+id.Field()))
	var origin string
	var ms int64
	if n, _ := fmt.Sscan(string(latest), &origin, &ms); n < 2 {
		return nil, time.Time{}, err
	}
	value, err := stringOrNil(command(ctx, q.store.conn.Do, "GET", q.prefix+resultKey+origin+id.Field()))
	if result, ok := bytes.CutPrefix(value, []byte(string(rune(record.Done))+resultPrefix)); ok {
		return result, instant(ms), nil
	}
	return nil, time.Time{}, err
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
