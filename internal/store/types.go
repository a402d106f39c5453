package store

import (
	"context"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
)

var typesScript = load("types")

// A WrongKey is one of dueq's keys that something else has written.
type WrongKey struct{ Key, Is, Want string }

// WrongKeys returns the queue's keys that have the wrong type.
func (q *Queue) WrongKeys(ctx context.Context) (wrong []WrongKey, err error) {
	err = q.do(ctx, request{script: typesScript, read: func(r *conn.Reply) {
		for r.More() {
			item := r.Array()
			wrong = append(wrong, WrongKey{item.Text(), item.Text(), item.Text()})
		}
	}})
	return wrong, err
}

// WrongKeys returns the namespace's own keys that have the wrong type.
func (s *Store) WrongKeys(ctx context.Context) (wrong []WrongKey, err error) {
	for _, k := range []WrongKey{{Key: s.queuesKey(), Want: "set"}, {Key: s.LeaderKey(), Want: "string"}} {
		err := s.conn.Do(ctx, k.Key, func(c *conn.Conn) (err error) {
			k.Is, err = redis.String(c.Do("TYPE", k.Key))
			return err
		})
		if err != nil {
			return nil, err
		}
		if k.Is != k.Want && k.Is != "none" {
			wrong = append(wrong, k)
		}
	}
	return wrong, nil
}
