package store

import (
	"context"
	"sync"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
)

// Survey returns the Stats of the named queues, and an error for each. It takes
// a few round trips for hundreds of queues, and no script for an empty one.
func (s *Store) Survey(ctx context.Context, names []string) ([]Stats, []error) {
	stats, own := make([]Stats, len(names)), make([]error, len(names))
	errs := s.readBatches(ctx, names, queuesPerTrip, func(indexes []int) error {
		queues := make([]*Queue, len(indexes))
		for i, at := range indexes {
			queues[i] = s.Queue(names[at])
		}
		var replies []*statsReply
		err := s.conn.Do(ctx, queues[0].void, func(c *conn.Conn) (err error) {
			if replies, err = readEmpty(c, queues); err != nil {
				return err
			}
			return readOthers(c, queues, replies)
		})
		if err != nil {
			return err
		}
		// A queue that was refused, or that takes more than one call, is read by itself.
		var singles sync.WaitGroup
		for i, at := range indexes {
			if r := replies[i]; r != nil && r.NextTicket == 0 && r.NextPool == 0 {
				stats[at] = r.stats()
				continue
			}
			singles.Go(func() {
				one, err := queues[i].Stats(ctx)
				stats[at], own[at] = one, outOfTime(ctx, err)
			})
		}
		singles.Wait()
		return nil
	})
	for i, err := range own {
		if err != nil {
			errs[i] = err
		}
	}
	return stats, errs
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

// readOthers runs stats.lua for the queues that have no reply yet. Those that it refuses still have none.
func readOthers(c *conn.Conn, queues []*Queue, replies []*statsReply) error {
	var (
		indexes []int
		keys    []string
	)
	for i, q := range queues {
		if replies[i] == nil {
			indexes, keys = append(indexes, i), append(keys, q.void)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	found, err := runEach(c, statsScript, keys, &statsArgs{Tickets: firstTickets})
	for i, at := range indexes {
		replies[at] = found[i]
	}
	return err
}
