package store

import (
	"context"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
)

// Survey returns the Stats of the named queues, and an error for each. It takes
// a few round trips for hundreds of queues, and no script for an empty one.
func (s *Store) Survey(ctx context.Context, names []string) ([]Stats, []error) {
	return ReadQueues(ctx, s, names, statsOfMany, func(q *Queue) (Stats, error) { return q.Stats(ctx) })
}

// statsOfMany leaves the queues that are refused, or take more than one call.
func statsOfMany(c *conn.Conn, queues []*Queue) ([]*Stats, error) {
	replies, err := readEmpty(c, queues)
	if err != nil {
		return nil, err
	}
	var others []*Queue
	for i, q := range queues {
		if replies[i] == nil {
			others = append(others, q)
		}
	}
	var fromScript []*statsReply
	if len(others) > 0 {
		if fromScript, err = runForEach(statsScript, &statsArgs{Tickets: firstTickets})(c, others); err != nil {
			return nil, err
		}
	}
	stats := make([]*Stats, len(queues))
	for i, r := range replies {
		if r == nil {
			r, fromScript = fromScript[0], fromScript[1:]
		}
		if r != nil && r.NextTicket == 0 && r.NextPool == 0 {
			stats[i] = new(r.stats())
		}
	}
	return stats, nil
}

// contentKeys are the keys of which an empty queue has none.
func (q *Queue) contentKeys() redis.Args {
	var keys redis.Args
	for _, k := range allKeys {
		if k != metaKey && k != historyKey && k != poolsKey && k != leasesKey && k != samplesKey {
			keys = append(keys, q.key(k))
		}
	}
	return keys
}

// readEmpty returns what stats.lua would for the queues that are empty, and nil for the others.
func readEmpty(c *conn.Conn, queues []*Queue) ([]*statsReply, error) {
	now, err := nowMillis(c)
	if err != nil {
		return nil, err
	}
	for _, q := range queues {
		c.Send("EXISTS", q.contentKeys()...)
		c.Send("ZCOUNT", q.key(leasesKey), now, "+inf")
		c.Send("HLEN", q.key(poolsKey))
		c.Send("XLEN", q.key(historyKey)) // only to be refused, if it has the wrong type
		c.Send("HGETALL", q.key(metaKey))
	}
	r, replies := c.Flush(), make([]*statsReply, len(queues))
	for i := range queues {
		refused := false
		count := func() int {
			if r.Refused() {
				refused = true
				return 0
			}
			return int(r.Int())
		}
		content, livePools, pools := count(), count(), count()
		count()
		if r.Refused() {
			continue
		}
		if meta := r.Array().Texts(); content == 0 && !refused {
			replies[i] = &statsReply{Now: now, Pools: livePools, ExpiredPools: pools - livePools, Meta: meta}
		}
	}
	return replies, r.Err()
}
