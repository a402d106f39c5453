package handlers

import (
	"context"
	"fmt"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/jobs"
)

// PushList returns a handler that pushes [jobs.Job.Original], or else the payload, onto the list at
// key with LPUSH, for consumers that already pop from a list. The list is on c's Redis, which need
// not be the queue's Redis. The namespace is not added to key.
//
// A job is done once it is pushed, and from then on the list's consumers are responsible for it.
// After a crash or a lost reply, a job may be pushed twice.
func PushList(c *jobs.Client, key string) jobs.Handler {
	return pushHandler(c, "LPUSH", key)
}

// PushListRight is [PushList] with RPUSH, for consumers that pop with LPOP, as Laravel's do.
func PushListRight(c *jobs.Client, key string) jobs.Handler {
	return pushHandler(c, "RPUSH", key)
}

// CheckPushList returns the error with which [PushList] would fail every job
// because of its key, or nil. It does not call Redis.
func CheckPushList(c *jobs.Client, key string) error {
	switch {
	case key == "":
		return record.Invalid("the list's key is empty: give one")
	case hidden.Open(c).Store.IsQueueKey(key):
		return record.Invalid("the key %q is among those of dueq's own queues: give the list that your consumers pop", key)
	}
	return nil
}

func pushHandler(c *jobs.Client, command, key string) jobs.Handler {
	return func(ctx context.Context, j *jobs.Job[[]byte]) error {
		if j.Original != nil {
			return push(ctx, c, command, key, j.Original)
		}
		return push(ctx, c, command, key, j.Args)
	}
}

// push pushes value onto a list that is not dueq's, in whichever cluster slot its key is. After a
// lost reply it may push it twice.
func push(ctx context.Context, client *jobs.Client, command, key string, value []byte) error {
	if err := CheckPushList(client, key); err != nil {
		return err
	}
	s := hidden.Open(client).Store
	// Wait for Redis only as long as the client's timeout: a handler's own deadline is too far off.
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	err := s.Conn().Do(ctx, key, func(c *conn.Conn) error {
		c.AllowBytes(len(value))
		_, err := c.Do(command, key, value)
		return err
	})
	switch {
	case err == nil:
		return nil
	case conn.Says(err, "WRONGTYPE"):
		return fmt.Errorf("the key %q holds something other than a list: check its name and the database number", key)
	default:
		return fmt.Errorf("push onto the list %q: %w", key, err)
	}
}
