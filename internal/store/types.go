package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
)

var typesScript = load[lua.None, typesReply]("types")

type typesReply struct{ Wrong []WrongKey }

// A WrongKey is one of dueq's keys that something else has written.
type WrongKey struct{ Key, Is, Want string }

// WrongKeys returns the queue's keys that have the wrong type.
func (q *Queue) WrongKeys(ctx context.Context) ([]WrongKey, error) {
	reply, err := read(ctx, q, typesScript, &lua.None{})
	return reply.Wrong, err
}

// afterError takes the result of a call. If a script has failed half way, it asks for an audit.
// It replaces Redis's WRONGTYPE error, which names no key, by one that does.
func (q *Queue) afterError(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if _, halfDone := errors.AsType[lua.ScriptError](err); halfDone {
		q.askForAudit(ctx)
	}
	if !conn.Says(err, "WRONGTYPE") {
		return err
	}
	var reply typesReply
	failure := q.store.conn.Try(ctx, q.void, func(c *conn.Conn) (err error) {
		reply, err = typesScript.Run(c, q.void, &lua.None{})
		return err
	})
	if failure != nil || len(reply.Wrong) == 0 {
		return err
	}
	k := reply.Wrong[0]
	return rewordedError{fmt.Sprintf("WRONGTYPE %s is a %s, not a %s: rename or delete that key", k.Key, k.Is, k.Want), err}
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
