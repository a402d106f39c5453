package store

import (
	"cmp"
	"context"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// Retention says how many dead jobs and outcomes each queue keeps, and for how long. A zero field
// is not set, and a negative History keeps none.
type Retention struct {
	Dead       int           `json:"dead,omitempty" redis:"dead,omitempty"`
	DeadFor    time.Duration `json:"dead_for_ns,omitempty" redis:"dead for ns,omitempty"`
	History    int           `json:"history,omitempty" redis:"history,omitempty"`
	HistoryFor time.Duration `json:"history_for_ns,omitempty" redis:"history for ns,omitempty"`
}

// DefaultHistory is how many outcomes a queue keeps unless its mover says otherwise.
const DefaultHistory = 100_000

// DefaultRetention applies where nothing else has been set.
var DefaultRetention = Retention{Dead: 1_000_000, DeadFor: 30 * 24 * time.Hour, History: DefaultHistory, HistoryFor: 7 * 24 * time.Hour}

// Check refuses a negative bound.
func (r Retention) Check() error {
	if r.Dead < 0 || r.DeadFor < 0 || r.HistoryFor < 0 {
		return record.Invalid("a bound on dead jobs or history is negative: give a positive one, or 0 to leave it as it is")
	}
	return nil
}

// Or returns r, with the fields that it does not set taken from other.
func (r Retention) Or(other Retention) Retention {
	return Retention{
		Dead: cmp.Or(r.Dead, other.Dead), DeadFor: cmp.Or(r.DeadFor, other.DeadFor),
		History: cmp.Or(r.History, other.History), HistoryFor: cmp.Or(r.HistoryFor, other.HistoryFor),
	}
}

// The namespace's retention is stored in a hash. So a mover that is started without these settings
// does not delete what they were set to keep.
func (s *Store) retentionKey() string { return s.Namespace + ":retention" }

// Retention returns what has been set, in one attempt.
func (s *Store) Retention(ctx context.Context) (r Retention, err error) {
	fields, err := redis.Values(command(ctx, s.conn.Try, "HGETALL", s.retentionKey()))
	if err == nil {
		err = redis.ScanStruct(fields, &r)
	}
	return r, err
}

// SetRetention stores the fields that r sets, in one attempt.
func (s *Store) SetRetention(ctx context.Context, r Retention) error {
	if r == (Retention{}) {
		return nil
	}
	args := redis.Args{s.retentionKey()}.AddFlat(r)
	for i, value := range args {
		if d, ok := value.(time.Duration); ok {
			args[i] = int64(d)
		}
	}
	return s.conn.Try(ctx, s.retentionKey(), func(c *conn.Conn) error {
		return c.Confirm(func() error {
			_, err := c.Do("HSET", args...)
			return err
		})
	})
}

// RaiseRetention stores those fields of r that keep more than is kept now.
func (s *Store) RaiseRetention(ctx context.Context, r Retention) error {
	now, err := s.Retention(ctx)
	if err != nil {
		return err
	}
	now = now.Or(DefaultRetention)
	return s.SetRetention(ctx, Retention{
		Dead: ifAbove(r.Dead, now.Dead), DeadFor: ifAbove(r.DeadFor, now.DeadFor),
		History: ifAbove(r.History, now.History), HistoryFor: ifAbove(r.HistoryFor, now.HistoryFor),
	})
}

// ifAbove returns value if it is above limit, and otherwise 0.
func ifAbove[T int | time.Duration](value, limit T) T {
	if value > limit {
		return value
	}
	return 0
}
