package store

import (
	"context"
	"fmt"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// CheckForeignList refuses a key that PushForeign cannot push onto.
func (s *Store) CheckForeignList(key string) error {
	switch {
	case key == "":
		return record.Invalid("the list's key is empty: give one")
	case s.isQueueKey(key):
		return record.Invalid("the key %q is among those of dueq's own queues: give the list that your consumers pop", key)
	}
	return nil
}

// PushForeign pushes value onto the left of a list that is not dueq's, in
// whichever slot that is. After a lost reply it may push it twice.
func (s *Store) PushForeign(ctx context.Context, key string, value []byte) error {
	if err := s.CheckForeignList(key); err != nil {
		return err
	}
	// A handler's own deadline is too far off to wait for Redis until then.
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	err := s.conn.Do(ctx, key, func(c *conn.Conn) error {
		c.AllowBytes(len(value))
		_, err := c.Do("LPUSH", key, value)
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
