package store

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// The bounds of a search for a part of a key.
const (
	searchPage  = 1000
	searchPages = 100
	maxSuffixed = 100
)

// isSuffixed reports whether key begins with name and "@". Relays and recurring jobs make such
// keys.
func isSuffixed(key, name string) bool {
	rest, ok := strings.CutPrefix(key, name)
	return ok && strings.HasPrefix(rest, "@")
}

// Suffixed are the jobs that a search for suffixed keys found.
type Suffixed struct {
	IDs []record.ID
	// TooMany says that the search found more jobs than IDs has, and Partial that it did not read
	// the whole queue.
	TooMany, Partial bool
}

// FindSuffixed returns up to 100 jobs whose keys begin with name and "@".
//
// No index has them, so this is a scan. It covers a queue of up to about 100,000 jobs. In a larger
// queue it also reads that many jobs at the front of each state, which is where most jobs are that
// were due when they were stored.
func (q *Queue) FindSuffixed(ctx context.Context, name string) (Suffixed, error) {
	var result Suffixed
	found := map[string]bool{}
	note := func(field string) {
		switch {
		case found[field] || !isSuffixed(record.ParseID(field).Key, name):
		case len(found) < maxSuffixed:
			found[field] = true
		default:
			result.TooMany = true
		}
	}
	pattern := "*\t" + globEscaper.Replace(name) + "@*"
	sawAll, err := q.scanFields(ctx, jobsKey, pattern, note)
	if err == nil && !sawAll && !result.TooMany {
		result.Partial = true
		err = q.scanFronts(ctx, pattern, note)
	}
	for _, field := range slices.Sorted(maps.Keys(found)) {
		result.IDs = append(result.IDs, record.ParseID(field))
	}
	return result, err
}

// FindNear returns the ids of the queue's jobs and outcomes whose keys contain a text, in upper or
// lower case: up to limit ids for which isClose is true, and up to limit others. It reads about
// 100,000 jobs at most, and the history until ctx ends. It returns what it has found even with an
// error.
func (q *Queue) FindNear(ctx context.Context, text string, isClose func(key string) bool, limit int) (ids []record.ID, err error) {
	text = strings.ToLower(text)
	isNear := func(key string) bool { return strings.Contains(strings.ToLower(key), text) }
	found := map[bool]int{}
	add := func(id record.ID) bool {
		if isNear(id.Key) && found[isClose(id.Key)] < limit && !slices.Contains(ids, id) {
			ids = append(ids, id)
			found[isClose(id.Key)]++
		}
		return found[true] < limit
	}
	_, err = q.scanFields(ctx, jobsKey, "*\t*"+anyCase(text)+"*", func(field string) { add(record.ParseID(field)) })
	if err == nil && found[true] < limit {
		err = q.history(ctx, isNear, func(e record.HistoryEntry) bool { return add(e.ID) })
	}
	return ids, err
}

// anyCase returns a pattern for a lower-case text, in which ASCII letters match in either case.
func anyCase(text string) string {
	var pattern strings.Builder
	for _, r := range text {
		if 'a' <= r && r <= 'z' {
			pattern.WriteString("[" + string(r) + string(unicode.ToUpper(r)) + "]")
		} else {
			pattern.WriteString(globEscaper.Replace(string(r)))
		}
	}
	return pattern.String()
}

// scanFields notes the matching fields of a hash or members of a sorted set, and reports whether it
// saw them all.
func (q *Queue) scanFields(ctx context.Context, k key, pattern string, note func(field string)) (sawAll bool, err error) {
	cursor, scan := scanStart, "HSCAN"
	if k.redisType == "zset" {
		scan = "ZSCAN"
	}
	for range searchPages {
		r := q.read(ctx, scan, k, cursor, "MATCH", pattern, "COUNT", searchPage)
		cursor = r.Text()
		for items := r.Array(); items.More(); items.Bytes() {
			note(items.Text())
		}
		if r.Err() != nil || cursor == scanStart {
			return r.Err() == nil, r.Err()
		}
	}
	return false, nil
}

// scanFronts reads the front of each state, in the order in which jobs pass through the states. So
// a job that moves on during the scan is found in its next state.
func (q *Queue) scanFronts(ctx context.Context, pattern string, note func(field string)) error {
	for _, from := range listSources {
		if from.state == Retrying {
			continue
		}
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
		r := q.read(ctx, command, k, first, last)
		for full = r.Len() == searchPage; r.More(); {
			note(record.Ticket(r.Text()).Field())
		}
		err = r.Err()
	}
	return err
}

// SkipWithoutKey is the shortcut that gives the zero T for small queues whose jobs, history and
// recurring jobs do not mention a key.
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
	send := func(c *conn.Conn, q *Queue) {
		c.Send("HEXISTS", q.key(cronsKey), key)
		c.Send("HSCAN", q.key(jobsKey), 0, "MATCH", pattern, "COUNT", small)
		c.Send("XREVRANGE", q.key(historyKey), "+", "-", "COUNT", small)
	}
	return pipelined(send, func(r *queueReplies, _ *Queue) *T {
		isCron, scan, history := r.Int() > 0, r.Array(), r.Array()
		inJobs := scan.Text() != scanStart || scan.Array().More()
		if isCron || inJobs || history.Len() == small || mentions(history) {
			return nil
		}
		return new(T)
	})
}
