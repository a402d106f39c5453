package store

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var listScript = load[listArgs, listReply]("list")

type listArgs struct {
	Key, Type       string
	Size            int
	Position, After string // as in a Cursor
	Group           string // the only group whose line to read, or "" for all
	Tag             string // whose jobs to read, of the key tag:jobs
}

type listReply struct {
	More   bool
	Cursor string // of a hash
	Passed int64  // how many tickets of a list lie before the page
	Page   []listedRow
}

type listedRow struct {
	Ticket string
	Score  int64
	Job    *jobRow // nil if the ticket is stale
}

// A listSource is a key that holds the jobs of a state.
type listSource struct {
	state State
	key   key
}

// listSources are in the order in which their jobs will leave their state, urgent ones first.
var listSources = []listSource{
	{Scheduled, scheduledUrgentKey},
	{Scheduled, scheduledKey},
	{Ready, readyUrgentKey},
	{Ready, suspectsKey},
	{Ready, processingKey},
	{Ready, readyKey},
	{Ready, linesKey},
	{Processing, runningKey},
	{Dead, deadKey},
	{Retrying, retryingKey},
}

// A Cursor is a place in a listing. The zero Cursor is its start.
type Cursor struct {
	source   int
	part     int    // of a Whole, where its parts are read in turn
	position uint64 // a score, a number of tickets passed, or the cursor of a Scan
	after    string // the last ticket of a zset or list, or id of a hash
}

func (c Cursor) String() string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %d %d %s", c.source, c.part, c.position, c.after))
}

// ParseCursor reads what Cursor.String wrote, or "" for the start.
func ParseCursor(s string) (Cursor, error) {
	var c Cursor
	if s == "" {
		return c, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(s)
	if fields := strings.SplitN(string(text), " ", 4); err == nil && len(fields) == 4 {
		c.after = fields[3]
		if _, err := fmt.Sscan(string(text), &c.source, &c.part, &c.position); err == nil && min(c.source, c.part) >= 0 && c.position < 1<<53 {
			return c, nil
		}
	}
	return c, record.Invalid("the cursor is not one that a listing returned: start again without it")
}

// A Listed is a job and the place just after it.
type Listed struct {
	Stored
	Next Cursor
}

// A Selection is the part of a queue to list. It only narrows what is read: a page may contain
// other jobs too.
type Selection struct {
	State State // "" lists all states, one after the other
	// Group, if it is given, limits the ready jobs to its line.
	Group string
	// Tag, if it is given, lists that tag's jobs instead, in the order of their kinds and keys.
	Tag string
	// From and To, unless zero, limit scheduled and retrying jobs by their due time, and dead jobs
	// by when they died.
	From, To time.Time
}

// List reads one page of jobs. It returns the next cursor, or nil at the end. A page before the end
// may be empty. Payloads stored externally are not loaded. In a queue with parts, ready jobs come
// part by part, and all other jobs in one order.
func (w Whole) List(ctx context.Context, s Selection, at Cursor) (page []Listed, next *Cursor, err error) {
	if s.Tag != "" {
		return w.readMerged(ctx, tagJobsKey, s, at)
	}
	start := seekSource(s, at)
	if start == nil {
		return nil, nil, nil
	}
	from := listSources[start.source]
	if first := s.From.UnixMilli(); from.byTime() && first > int64(start.position) {
		start.position, start.after = uint64(first), ""
	}
	if from.key.redisType == "list" {
		page, next, err = w.readInTurn(ctx, from.key, s, *start)
	} else {
		page, next, err = w.readMerged(ctx, from.key, s, *start)
	}
	if next == nil || from.byTime() && !s.To.IsZero() && int64(next.position) > s.To.UnixMilli() {
		next = seekSource(s, Cursor{source: start.source + 1})
	}
	return slices.DeleteFunc(page, func(l Listed) bool { return !l.Is(from.state) }), next, err
}

func (s listSource) byTime() bool {
	return s.state == Scheduled || s.state == Dead || s.state == Retrying
}

// seekSource returns at, or else the start of the next source that has selected jobs, or else nil.
func seekSource(s Selection, at Cursor) *Cursor {
	for ; at.source < len(listSources); at = (Cursor{source: at.source + 1}) {
		from := listSources[at.source]
		hasState := from.state == s.State || s.State == "" && from.state != Retrying
		hasGroup := s.Group == "" || from.state != Ready || from.key == linesKey
		if hasState && hasGroup {
			return &at
		}
	}
	return nil
}

// Scan is List over the records themselves. It has no order, and can resume only from the end of a
// page, but misses no job that exists from first page to last.
func (w Whole) Scan(ctx context.Context, at Cursor) (page []Listed, next *Cursor, err error) {
	return w.readInTurn(ctx, jobsKey, Selection{}, at)
}

// readInTurn reads a page of the cursor's part, or of the next part that has any job.
func (w Whole) readInTurn(ctx context.Context, from key, s Selection, at Cursor) (page []Listed, next *Cursor, err error) {
	for ; at.part < w.parts; at = (Cursor{source: at.source, part: at.part + 1}) {
		if len(page) > 0 {
			return page, &at, nil
		}
		if page, next, err = w.part(at.part).readSource(ctx, from, s, at, pageSize); next != nil || err != nil {
			break
		}
	}
	return page, next, err
}

// readMerged reads a page of each part, for a source in which one cursor is valid in all parts. It
// merges the pages, and cuts them off at the earliest of the parts' next cursors, since a part may
// have unread jobs after that.
func (w Whole) readMerged(ctx context.Context, from key, s Selection, at Cursor) (page []Listed, next *Cursor, err error) {
	// About half of each part's page comes before the first of the pages ends.
	const fewest = 8
	size := min(max(2*pageSize/w.parts, fewest), pageSize)
	type partPage struct {
		jobs []Listed
		next *Cursor
	}
	pages, err := ReadParts(w, func(q *Queue) (p partPage, err error) {
		p.jobs, p.next, err = q.readSource(ctx, from, s, at, size)
		return p, err
	})
	if err != nil || w.parts == 1 {
		return pages[0].jobs, pages[0].next, err
	}
	compare := func(a, b Cursor) int {
		return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.after, b.after))
	}
	for _, p := range pages {
		page = append(page, p.jobs...)
		if p.next != nil && (next == nil || compare(*p.next, *next) < 0) {
			next = p.next
		}
	}
	page = slices.DeleteFunc(page, func(l Listed) bool { return next != nil && compare(l.Next, *next) > 0 })
	slices.SortFunc(page, func(a, b Listed) int { return compare(a.Next, b.Next) })
	return page, next, nil
}

// readSource reads a page of one key.
func (q *Queue) readSource(ctx context.Context, from key, s Selection, at Cursor, size int) (page []Listed, next *Cursor, err error) {
	if from == runningKey {
		return q.listRunning(ctx, at, size)
	}
	reply, err := retry(ctx, q, listScript, &listArgs{
		Key: from.name, Type: from.redisType, Size: size, Position: strconv.FormatUint(at.position, 10), After: at.after, Group: s.Group, Tag: s.Tag,
	})
	if from.redisType == "list" {
		at.position = uint64(reply.Passed)
	}
	for _, row := range reply.Page {
		switch from.redisType {
		case "zset":
			at.position, at.after = uint64(max(row.Score, 0)), row.Ticket
		case "list":
			at.position, at.after = at.position+1, row.Ticket
		}
		if row.Job != nil {
			page = append(page, Listed{row.Job.stored(), at})
		}
	}
	if from.redisType == "hash" {
		at.position, _ = strconv.ParseUint(reply.Cursor, 10, 64)
	}
	if reply.More {
		next = &at
	}
	return page, next, err
}

// listRunning lists by id. A scan's own order changes as the hash is resized, so
// all ids are read for each page; there are no more of them than workers.
func (q *Queue) listRunning(ctx context.Context, at Cursor, size int) (page []Listed, next *Cursor, err error) {
	fields, err := q.store.scanNames(ctx, "HSCAN", q.key(runningKey))
	if err != nil {
		return nil, nil, err
	}
	fields = slices.DeleteFunc(fields, func(field string) bool { return field <= at.after })
	if len(fields) > size {
		fields, next = fields[:size], &Cursor{source: at.source, after: fields[size-1]}
	}
	stored, err := q.describe(ctx, fields)
	for _, s := range stored {
		page = append(page, Listed{s, Cursor{source: at.source, after: s.Field()}})
	}
	return page, next, err
}

// CountByTime counts the scheduled, retrying or dead jobs between a selection's times, without
// reading them.
func (w Whole) CountByTime(ctx context.Context, s Selection) (sum int, err error) {
	// Scores are whole milliseconds.
	score := func(t time.Time) string { return strconv.FormatInt(t.Add(time.Millisecond-1).UnixMilli(), 10) }
	to := "+inf"
	if !s.To.IsZero() {
		to = "(" + score(s.To)
	}
	counts, err := ReadParts(w, func(q *Queue) (n int, err error) {
		err = w.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
			for _, from := range listSources {
				if from.state == s.State {
					c.Send("ZCOUNT", q.key(from.key), score(s.From), to)
				}
			}
			r := c.Flush()
			for n = 0; r.More(); {
				n += int(r.Int())
			}
			return r.Err()
		})
		return n, q.afterError(ctx, err)
	})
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
	rank := (n+w.parts-1)/w.parts - 1 // of the last job in a part's share of n
	times, err := ReadParts(w, func(q *Queue) (died time.Time, err error) {
		r := q.read(ctx, "ZRANGE", deadKey, rank, rank, "REV", "WITHSCORES")
		if r.More() {
			r.Bytes()
			died = instant(r.Int())
		}
		return died, r.Err()
	})
	return slices.MaxFunc(times, time.Time.Compare), err
}
