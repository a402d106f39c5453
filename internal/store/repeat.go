package store

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

// A schedule whose reply was lost may have stored its job, and that job may have run since. So a
// repeat first looks for the job by its origin: in its record, and then in the history. In that
// order, a job that ends meanwhile is found in one of the two. So scheduling writes nothing extra
// for a repeat, which seldom comes.

var touchScript = load[lua.None, lua.None]("touch")

// An earlierJob is a job that an earlier attempt has stored.
type earlierJob struct {
	Receipt
	outcome record.Outcome // how it ended, or 0 if it has a record
}

// earlierReceipts returns the receipts of the entries that an earlier attempt has stored, by index.
func (q *Queue) earlierReceipts(c *conn.Conn, entries []entry) (receipts map[int]Receipt, err error) {
	var wanted []endKey
	for i := range entries {
		for _, origin := range entries[i].earlierOrigins() {
			wanted = append(wanted, endKey{record.Ticket(entries[i].ticket).ID(), origin})
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	var seen map[endKey]earlierJob
	err = c.Read(func() (err error) {
		seen, err = q.findByOrigin(c, wanted)
		return err
	})
	receipts = map[int]Receipt{}
	for i := range entries {
		e := &entries[i]
		for _, origin := range e.earlierOrigins() {
			s, found := seen[endKey{record.Ticket(e.ticket).ID(), origin}]
			switch {
			case !found:
			case origin == e.origin && e.unconfirmed != nil:
				receipts[i] = *e.unconfirmed
			case origin == e.origin:
				receipts[i] = e.dropTokenIfNotAwaitable(Receipt{Status: Created, Due: s.Due, Token: s.Token})
			case s.outcome != record.Cancelled && s.outcome != record.Replaced: // or else the caller wants the job anew
				receipts[i] = e.dropTokenIfNotAwaitable(Receipt{Status: Duplicate, Due: s.Due, Token: s.Token})
			}
		}
	}
	return receipts, err
}

// earlierOrigins returns the origins under which e's job may have been stored already.
func (e *entry) earlierOrigins() []string {
	if e.wasSent {
		return append(slices.Clip(e.unanswered), e.origin)
	}
	return e.unanswered
}

func (q *Queue) findByOrigin(c *conn.Conn, wanted []endKey) (map[endKey]earlierJob, error) {
	fields, oldest := []any{q.key(jobsKey)}, time.Now()
	for _, key := range wanted {
		fields = append(fields, key.Field())
		if made := record.StampTime(key.origin); made.Before(oldest) {
			oldest = made
		}
	}
	c.AllowBytes(maxBatchBytes)
	c.Send("TIME")
	c.Send("HGET", q.key(metaKey), outcomesField)
	c.Send("HMGET", fields...)
	r := c.Flush()
	if err := r.Refusal(); err != nil {
		return nil, err
	}
	now, outcomes, records := clockOf(r.Array()), r.Int(), r.Array()

	seen, missing := map[endKey]earlierJob{}, map[endKey]bool{}
	for _, key := range wanted {
		raw := records.Bytes()
		d := Delivery{Ticket: record.TicketOf(raw, key.ID)}
		// A debounced call that came during the job's run has taken the record, and names that run.
		if d.Decode(raw) == nil && (d.origin() == key.origin || d.Follows() && bytes.Contains(raw, []byte(key.origin))) {
			seen[key] = earlierJob{Receipt: Receipt{Due: d.FirstDue(), Token: tokenOfStored(key.origin, outcomes, d.Cause.IsDeath())}}
		} else {
			missing[key] = true
		}
	}
	if r.Err() != nil {
		return nil, r.Err()
	}
	const margin = time.Second
	return seen, q.findInHistory(c, now.Add(-time.Since(oldest)-margin), missing, seen)
}

// findInHistory moves jobs from missing to seen as it finds their outcomes. It reads back to since.
func (q *Queue) findInHistory(c *conn.Conn, since time.Time, missing map[endKey]bool, seen map[endKey]earlierJob) error {
	const page = 10 * historyPageSize
	for before := "+"; len(missing) > 0; {
		r := conn.Read(c.Do("XREVRANGE", q.key(historyKey), before, "-", "COUNT", page))
		isLast := r.Len() < page
		for _, item := range readItems(r, historyKey) {
			for _, e := range slices.Backward(item.entries) {
				// An ignored outcome is from a run that went on, and comes after the job's own end.
				if key := (endKey{e.ID, e.Origin}); missing[key] {
					token := JobToken{Origin: e.Origin, Outcomes: item.last - int64(len(item.entries))}
					seen[key] = earlierJob{Receipt{Due: e.Due, Token: token}, e.Outcome}
					if !e.Ignored {
						delete(missing, key)
					}
				}
			}
			before, isLast = "("+item.id, isLast || item.written.Before(since)
		}
		if r.Err() != nil || isLast {
			return r.Err()
		}
	}
	return nil
}

// scheduleUnstored makes one attempt to store the entries that no earlier attempt has stored. It
// returns a receipt for each of the first entries, as many as the script has processed.
//
// It can take several round trips. Once ctx has ended it stores nothing more, since the caller may
// have gone on to repeat the call elsewhere.
func (q *Queue) scheduleUnstored(ctx context.Context, c *conn.Conn, entries []entry) ([]Receipt, error) {
	stored, err := q.earlierReceipts(c, entries)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	} else if len(stored) == 0 {
		return q.runSchedule(c, entries)
	}
	// The replicas never confirmed the earlier attempt. WAIT covers it only after a new write.
	if _, err := confirm(c, q, touchScript, &lua.None{}); err != nil {
		return nil, err
	}
	var receipts []Receipt
	for len(receipts) < len(entries) {
		first := len(receipts)
		if r, found := stored[first]; found {
			receipts = append(receipts, r)
			continue
		}
		last := first + 1
		for last < len(entries) && stored[last].Status == 0 {
			last++
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		some, err := q.runSchedule(c, entries[first:last])
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, some...)
	}
	return receipts, nil
}

// sendEntries stores a batch of entries. It is the send function of the queue's batcher.
func (q *Queue) sendEntries(ctx context.Context, entries []entry) ([]Receipt, error) {
	return inSeveralCalls(entries, func(left []entry) ([]Receipt, error) {
		return repeatChange(ctx, q, func(c *conn.Conn) ([]Receipt, error) { return q.scheduleUnstored(ctx, c, left) })
	})
}
