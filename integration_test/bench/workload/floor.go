package workload

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/gomodule/redigo/redis"
)

// The floor is the fewest bare commands that do the same work: a record by key,
// a sorted set, a ready list and a processing list, in batches as large as the
// concurrency. It is not atomic and has no leases, so it is no queue.
// It neither waits for a due time nor cancels, and is left out of the measures that need either.

func scheduleFloor(t *Task) (Result, error) {
	c, err := redis.Dial("tcp", t.Addr)
	if err != nil {
		return Result{}, err
	}
	defer c.Close()
	size, orders, alone := t.Parallel, t.Orders(), Task{Parallel: 1}
	return alone.calls((t.Jobs+size-1)/size, func(call int) error {
		records, due := redis.Args{"jobs"}, redis.Args{"scheduled"}
		for i := call * size; i < min((call+1)*size, t.Jobs); i++ {
			o := orders(i)
			payload, err := json.Marshal(o)
			if err != nil {
				return err
			}
			records, due = append(records, o.ID, payload), append(due, o.Due, o.ID)
		}
		err := c.Send("HSET", records...)
		_, doErr := c.Do("ZADD", due...)
		return cmp.Or(err, doErr)
	})
}

func workFloor(ctx context.Context, t *Task, handled func(Order)) error {
	c, err := redis.Dial("tcp", t.Addr)
	if err != nil {
		return err
	}
	defer c.Close()
	for ctx.Err() == nil {
		due, err := redis.Values(c.Do("ZRANGE", "scheduled", 0, 999))
		if err = cmp.Or(err, c.Send("ZREMRANGEBYRANK", "scheduled", 0, 999), c.Send("LPUSH", append([]any{"ready"}, due...)...)); err != nil {
			return err
		}
		for left := len(due); left > 0; left -= t.Parallel {
			if err := runFloorBatch(c, t.Parallel, handled); err != nil {
				return err
			}
		}
	}
	_, err = c.Do("")
	return err
}

// runFloorBatch takes two round trips. Its acknowledgement goes out with the next.
func runFloorBatch(c redis.Conn, size int, handled func(Order)) error {
	ids, err := redis.Values(c.Do("RPOP", "ready", size))
	if err = cmp.Or(err, c.Send("LPUSH", append([]any{"processing"}, ids...)...)); err != nil {
		return err
	}
	fields := append([]any{"jobs"}, ids...)
	payloads, err := redis.ByteSlices(c.Do("HMGET", fields...))
	for _, payload := range payloads {
		var o Order
		err = cmp.Or(err, json.Unmarshal(payload, &o))
		handled(o)
	}
	return cmp.Or(err, c.Send("HDEL", fields...), c.Send("DEL", "processing"))
}
