package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// These begin the names of two keys that expire together.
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
