package store

import (
	"context"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

// CountByTime counts the scheduled or dead jobs between a selection's times, without reading them.
func (q *Queue) CountByTime(ctx context.Context, s Selection) (n int, err error) {
	// Scores are whole milliseconds.
	score := func(t time.Time) string { return strconv.FormatInt(t.Add(time.Millisecond-1).UnixMilli(), 10) }
	to := "+inf"
	if !s.To.IsZero() {
		to = "(" + score(s.To)
	}
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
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
}

// NthLatestDeath returns when the nth of the dead jobs died, counting back from the latest, or zero if there are not so many.
func (q *Queue) NthLatestDeath(ctx context.Context, n int) (died time.Time, err error) {
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
		r := conn.Read(c.Do("ZRANGE", q.key(deadKey), n-1, n-1, "REV", "WITHSCORES"))
		if r.More() {
			r.Bytes()
			died = instant(r.Int())
		}
		return r.Err()
	})
	return died, q.afterError(ctx, err)
}
