package store

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// The bounds of a search for timed keys.
const (
	searchPage  = 1000
	searchPages = 100
	maxTimed    = 100
)

// isTimed reports whether key is name, "@" and more. Relays and recurring jobs make such keys.
func isTimed(key, name string) bool {
	rest, ok := strings.CutPrefix(key, name)
	return ok && strings.HasPrefix(rest, "@")
}

// Timed are the jobs that a search for timed keys found.
type Timed struct {
	IDs []record.ID
	// TooMany says that it found more than these, and Partial that it did not read the whole queue.
	TooMany, Partial bool
}

// Timed returns up to 100 jobs whose keys are name, "@" and more.
//
// No index has them, so this is a scan. It covers a queue of up to about 100,000
// jobs. In a larger one it also reads that many at the front of each state,
// where jobs that were stored when due mostly are.
func (q *Queue) Timed(ctx context.Context, name string) (Timed, error) {
	var result Timed
	found := map[string]bool{}
	note := func(field string) {
		switch {
		case found[field] || !isTimed(record.ParseID(field).Key, name):
		case len(found) < maxTimed:
			found[field] = true
		default:
			result.TooMany = true
		}
	}
	pattern := "*\t" + globEscaper.Replace(name) + "@*"
	whole, err := q.scanFields(ctx, jobsKey, pattern, note)
	if err == nil && !whole && !result.TooMany {
		result.Partial = true
		err = q.scanFronts(ctx, pattern, note)
	}
	for _, field := range slices.Sorted(maps.Keys(found)) {
		result.IDs = append(result.IDs, record.ParseID(field))
	}
	return result, err
}

// scanFields notes a hash's matching fields, and reports whether it saw the whole hash.
func (q *Queue) scanFields(ctx context.Context, hash key, pattern string, note func(field string)) (whole bool, err error) {
	cursor := "0"
	for page := 0; page < searchPages && err == nil && !whole; page++ {
		err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
			r := conn.Read(c.Do("HSCAN", q.key(hash), cursor, "MATCH", pattern, "COUNT", searchPage))
			next := r.Text()
			for items := r.Array(); items.More(); items.Bytes() {
				note(items.Text())
			}
			if r.Err() == nil {
				cursor, whole = next, next == "0"
			}
			return r.Err()
		})
	}
	return whole, err
}

// scanFronts goes the way that jobs do, so that one that moves on is met again.
func (q *Queue) scanFronts(ctx context.Context, pattern string, note func(field string)) error {
	for _, from := range listSources {
		var err error
		switch from.key.redisType {
		case "hash":
			_, err = q.scanFields(ctx, from.key, pattern, note)
		case "list":
			err = q.scanTickets(ctx, "LRANGE", from.key, true, note)
		default:
			err = q.scanTickets(ctx, "ZRANGE", from.key, from.state == Dead, note)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) scanTickets(ctx context.Context, command string, k key, fromEnd bool, note func(field string)) (err error) {
	for page, full := 0, true; page < searchPages && err == nil && full; page++ {
		first, last := page*searchPage, (page+1)*searchPage-1
		if fromEnd {
			first, last = -last-1, -first-1
		}
		err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
			r := conn.Read(c.Do(command, q.key(k), first, last))
			for full = r.Len() == searchPage; r.More(); {
				note(record.Ticket(r.Text()).Field())
			}
			return r.Err()
		})
	}
	return err
}

// SkipWithoutKey is the shortcut that gives the zero T for small queues whose jobs, history and recurring jobs do not mention a key.
func SkipWithoutKey[T any](key string) Shortcut[T] {
	const small = 20
	pattern := "*\t" + globEscaper.Replace(key) + "*"
	mentions := func(history *conn.Reply) (found bool) {
		for history.More() {
			entry := history.Array()
			entry.Bytes()
			for fields := entry.Array(); fields.More(); {
				found = bytes.Contains(fields.Bytes(), []byte("\t"+key)) || found
			}
		}
		return found
	}
	return func(c *conn.Conn, queues []*Queue) ([]*T, error) {
		for _, q := range queues {
			c.Send("HEXISTS", q.key(cronsKey), key)
			c.Send("HSCAN", q.key(jobsKey), 0, "MATCH", pattern, "COUNT", small)
			c.Send("XREVRANGE", q.key(historyKey), "+", "-", "COUNT", small)
		}
		r, skipped := c.Flush(), make([]*T, len(queues))
		for i := range queues {
			inCrons, inJobs, inHistory := r.Refused() || r.Int() > 0, true, true
			if !r.Refused() {
				scan := r.Array()
				inJobs = scan.Text() != "0" || scan.Array().More()
			}
			if !r.Refused() {
				history := r.Array()
				inHistory = history.Len() == small || mentions(history)
			}
			if !inCrons && !inJobs && !inHistory {
				skipped[i] = new(T)
			}
		}
		return skipped, r.Err()
	}
}
