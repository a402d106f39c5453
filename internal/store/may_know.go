package store

import (
	"bytes"
	"context"
	"slices"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
)

// MayKnow reports which of the named queues are worth searching for a key, and returns an error for each.
// It rules out small queues, many in one round trip, whose jobs, history and recurring jobs do not mention it.
func (s *Store) MayKnow(ctx context.Context, names []string, key string) ([]bool, []error) {
	const small = 20
	may, pattern := make([]bool, len(names)), "*\t"+globEscaper.Replace(key)+"*"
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
	return may, s.readBatches(ctx, names, queuesPerTrip, func(indexes []int) error {
		return s.conn.Do(ctx, s.Queue(names[indexes[0]]).void, func(c *conn.Conn) error {
			for _, i := range indexes {
				q := s.Queue(names[i])
				c.Send("HEXISTS", q.key(cronsKey), key)
				c.Send("HSCAN", q.key(jobsKey), 0, "MATCH", pattern, "COUNT", small)
				c.Send("XREVRANGE", q.key(historyKey), "+", "-", "COUNT", small)
			}
			r := c.Flush()
			for _, i := range indexes {
				signs := []bool{r.Refused() || r.Int() > 0, true, true}
				if !r.Refused() {
					scan := r.Array()
					signs[1] = scan.Text() != "0" || scan.Array().More()
				}
				if !r.Refused() {
					history := r.Array()
					signs[2] = history.Len() == small || mentions(history)
				}
				may[i] = slices.Contains(signs, true)
			}
			return r.Err()
		})
	})
}

// mayHave reports which of the named queues have any of some keys.
func (s *Store) mayHave(ctx context.Context, names []string, keys ...key) ([]bool, []error) {
	may := make([]bool, len(names))
	return may, s.readBatches(ctx, names, queuesPerTrip, func(indexes []int) error {
		return s.conn.Do(ctx, s.Queue(names[indexes[0]]).void, func(c *conn.Conn) error {
			for _, i := range indexes {
				var full redis.Args
				for _, k := range keys {
					full = append(full, s.Queue(names[i]).key(k))
				}
				c.Send("EXISTS", full...)
			}
			r := c.Flush()
			for _, i := range indexes {
				may[i] = r.Refused() || r.Int() > 0
			}
			return r.Err()
		})
	})
}
