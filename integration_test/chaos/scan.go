package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/integration_test/chaos/check"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

// Offsets in the Redis format, as internal/record draws them.
const (
	ticketID     = 13
	recordStatus = 20
)

// scan writes down, with plain commands, what Redis still holds. Dead jobs are
// kept on purpose, so it lists them and has them removed before it lists the keys.
func (f *fleet) scan(ctx context.Context, client *jobs.Client) error {
	var text []byte
	onEach := func(scan func(context.Context, redis.Conn) ([]byte, error)) error {
		for _, primary := range f.redis.Primaries() {
			c, err := redis.DialContext(ctx, "tcp", primary.Addr())
			if err != nil {
				return err
			}
			lines, err := scan(ctx, c)
			if err := errors.Join(err, c.Close()); err != nil {
				return err
			}
			text = append(text, lines...)
		}
		return nil
	}
	if err := onEach(scanDead); err != nil {
		return err
	}
	queues, err := admin.New(client).Queues(ctx)
	for _, q := range queues {
		if q.Dead > 0 && err == nil {
			_, err = client.CancelAll(ctx, jobs.Filter{Queue: q.Name, State: jobs.Dead})
		}
	}
	return errors.Join(err, onEach(scanKeys), os.WriteFile(filepath.Join(f.dir, check.Scan), text, 0o600))
}

func scanDead(ctx context.Context, c redis.Conn) (text []byte, err error) {
	deadKeys, err := redis.Strings(redis.DoContext(c, ctx, "KEYS", namespace+":{*}:dead"))
	if err != nil {
		return nil, err
	}
	for _, deadKey := range deadKeys {
		deaths, err := redis.Int64Map(redis.DoContext(c, ctx, "ZRANGE", deadKey, 0, -1, "WITHSCORES"))
		if err != nil {
			return nil, err
		}
		prefix := strings.TrimSuffix(deadKey, "dead")
		for ticket, ms := range deaths {
			id := ticket[min(ticketID, len(ticket)):]
			record, err := redis.Bytes(redis.DoContext(c, ctx, "HGET", prefix+"jobs", id))
			if err != nil {
				return nil, fmt.Errorf("read the dead job %q: %w", id, err)
			}
			if _, key, ok := strings.Cut(id, "\t"); ok && len(record) > recordStatus {
				text = fmt.Appendln(text, "dead", key, record[recordStatus]/8, ms*1000)
			}
		}
	}
	return text, nil
}

func scanKeys(ctx context.Context, c redis.Conn) (text []byte, err error) {
	keys, err := redis.Strings(redis.DoContext(c, ctx, "KEYS", "*"))
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		ms, err := redis.Int64(redis.DoContext(c, ctx, "PTTL", key))
		if err != nil {
			return nil, err
		} else if ms == -1 {
			text = fmt.Appendln(text, "key", strings.Join(strings.Fields(key), "_"))
		}
	}
	return text, nil
}
