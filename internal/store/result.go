package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

// These begin the names of two keys that expire. The second lasts for as long as its job keeps its key taken.
const (
	resultKey     = "result:"      // + origin + id: the outcome in a byte, and any result after resultMark
	lastResultKey = "last-result:" // + id: the origin of its latest result, a space, and when that was stored in Unix ms
)

// LastResult returns the latest result of any job with the id, and when it was stored. That time is zero if none is kept.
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
		if value, ok := strings.CutPrefix(r.Text(), string(rune(record.Done))+resultMark); ok {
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

// PurgeSomeResults is one page of PurgeResults. The first cursor is "0", and the one after the last page "".
func (q *Queue) PurgeSomeResults(ctx context.Context, cursor string) (next string, err error) {
	return q.scanKeys(ctx, "*"+resultKey+"*", cursor, func(c *conn.Conn, keys []string) error {
		keys = slices.DeleteFunc(keys, func(key string) bool { // a job's key may hold that word too
			return !strings.HasPrefix(key, q.prefix+resultKey) && !strings.HasPrefix(key, q.prefix+lastResultKey)
		})
		_, err := purgeResultsScript.Run(c, q.void, &purgeResultsArgs{Keys: keys})
		return err
	})
}
