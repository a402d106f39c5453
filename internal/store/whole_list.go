package store

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// List is [Queue.List] for all parts. Ready jobs come part by part, and all others in one order.
func (w Whole) List(ctx context.Context, s Selection, at Cursor) (page []Listed, next *Cursor, err error) {
	return list(s, at, func(from key, at Cursor) ([]Listed, *Cursor, error) {
		if from.redisType == "list" {
			return w.readInTurn(at, func(q *Queue, at Cursor) ([]Listed, *Cursor, error) { return q.readSource(ctx, from, s, at, pageSize) })
		}
		// A page of each part is read, and about half of each comes before the first of them ends.
		const fewest = 8
		size := min(max(2*pageSize/w.parts, fewest), pageSize)
		return w.readMerged(func(q *Queue) ([]Listed, *Cursor, error) { return q.readSource(ctx, from, s, at, size) })
	})
}

// Scan is [Queue.Scan] for one part after the other.
func (w Whole) Scan(ctx context.Context, at Cursor) (page []Listed, next *Cursor, err error) {
	return w.readInTurn(at, func(q *Queue, at Cursor) ([]Listed, *Cursor, error) { return q.Scan(ctx, at) })
}

// readInTurn reads a page of the cursor's part, or of the next part that has any job.
func (w Whole) readInTurn(at Cursor, read func(*Queue, Cursor) ([]Listed, *Cursor, error)) (page []Listed, next *Cursor, err error) {
	for ; at.part < w.parts; at = (Cursor{source: at.source, part: at.part + 1}) {
		if len(page) > 0 {
			return page, &at, nil
		}
		if page, next, err = read(w.part(at.part), at); next != nil || err != nil {
			break
		}
	}
	return page, next, err
}

// readMerged reads a page of each part, for a source in which one cursor holds for all parts. It
// returns the jobs up to the earliest end of a page that has more behind it.
func (w Whole) readMerged(read func(*Queue) ([]Listed, *Cursor, error)) (page []Listed, next *Cursor, err error) {
	type partPage struct {
		jobs []Listed
		next *Cursor
	}
	pages, err := ReadParts(w, func(q *Queue) (p partPage, err error) {
		p.jobs, p.next, err = read(q)
		return p, err
	})
	if err != nil || w.parts == 1 {
		return pages[0].jobs, pages[0].next, err
	}
	compare := func(a, b Cursor) int {
		return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.after, b.after))
	}
	for _, p := range pages {
		if page = append(page, p.jobs...); p.next != nil && (next == nil || compare(*p.next, *next) < 0) {
			next = p.next
		}
	}
	page = slices.DeleteFunc(page, func(l Listed) bool { return next != nil && compare(l.Next, *next) > 0 })
	slices.SortFunc(page, func(a, b Listed) int { return compare(a.Next, b.Next) })
	return page, next, nil
}

// CountByTime adds up [Queue.CountByTime].
func (w Whole) CountByTime(ctx context.Context, s Selection) (sum int, err error) {
	counts, err := ReadParts(w, func(q *Queue) (int, error) { return q.CountByTime(ctx, s) })
	for _, n := range counts {
		sum += n
	}
	return sum, err
}

// NthLatestDeath returns a time since which about n of the dead jobs have died, or zero if there are
// not so many. It is exact for a queue without parts.
func (w Whole) NthLatestDeath(ctx context.Context, n int) (time.Time, error) {
	if w.parts > 1 {
		if dead, err := w.CountByTime(ctx, Selection{State: Dead}); dead < n || err != nil {
			return time.Time{}, err
		}
	}
	times, err := ReadParts(w, func(q *Queue) (time.Time, error) { return q.NthLatestDeath(ctx, (n+w.parts-1)/w.parts) })
	return slices.MaxFunc(times, time.Time.Compare), err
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
