package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
)

var reportRelayScript = load[reportRelayArgs, lua.None]("report_relay")

type reportRelayArgs struct {
	Name  string
	State []byte
	Lasts int64 // ms
}

// relayStateLasts is how long a relay's state outlives its last report.
const relayStateLasts = 15 * time.Second

// A RelayState is what the leading relay of a source says of it. Its JSON is part of the stored format.
type RelayState struct {
	Source string        `json:"source,omitempty"`
	ID     string        `json:"id"`
	Lag    time.Duration `json:"lag_ns"`
	Error  string        `json:"error,omitempty"`
	// Reported is in Unix ms, on Redis's clock.
	Reported int64 `json:"reported"`
}

// relaysKey is a hash: the name of a relay's lock -> RelayState. It expires after the last relay's
// state does.
func (s *Store) relaysKey() string { return s.Namespace + ":relays" }

// ReportRelay stores a relay's state, in one attempt.
func (s *Store) ReportRelay(ctx context.Context, name string, state RelayState) error {
	return s.conn.Try(ctx, s.relaysKey(), func(c *conn.Conn) (err error) {
		if state.Reported, err = nowMillis(c); err != nil {
			return err
		}
		text, err := json.Marshal(state)
		if err != nil {
			return err
		}
		_, err = reportRelayScript.Run(c, s.relaysKey(), &reportRelayArgs{Name: name, State: text, Lasts: relayStateLasts.Milliseconds()})
		return err
	})
}

// ForgetRelay deletes a relay's state, in one attempt.
func (s *Store) ForgetRelay(ctx context.Context, name string) error {
	_, err := command(ctx, s.conn.Try, "HDEL", s.relaysKey(), name)
	return err
}

// Relays returns the states that have not expired, by source. Outboxes on several servers can have
// the same source.
func (s *Store) Relays(ctx context.Context) (states []RelayState, err error) {
	err = s.conn.Do(ctx, s.relaysKey(), func(c *conn.Conn) error {
		r := conn.Read(c.Do("HGETALL", s.relaysKey()))
		states = nil
		if !r.More() {
			return r.Err()
		}
		now, err := nowMillis(c)
		for err == nil && r.More() {
			state := RelayState{Source: r.Text()}
			if json.Unmarshal(r.Bytes(), &state) == nil && (time.Duration(now-state.Reported)*time.Millisecond).Abs() < relayStateLasts {
				states = append(states, state)
			}
		}
		return err
	})
	slices.SortFunc(states, func(a, b RelayState) int { return strings.Compare(a.Source, b.Source) })
	return states, err
}

// relayedKey is a hash of the sources from which a relay has begun to take entries, with the offset
// of each in ms.
func (s *Store) relayedKey() string { return s.Namespace + ":relayed" }

// Relayed returns the offset of the last NoteRelayed for a source, if there was one.
func (s *Store) Relayed(ctx context.Context, source string) (offset time.Duration, found bool, err error) {
	ms, err := redis.Int64(command(ctx, s.conn.Try, "HGET", s.relayedKey(), source))
	if errors.Is(err, redis.ErrNil) {
		return 0, false, nil
	}
	return time.Duration(ms) * time.Millisecond, err == nil, err
}

// NoteRelayed notes that a relay has begun to take entries from a source.
func (s *Store) NoteRelayed(ctx context.Context, source string, offset time.Duration) error {
	_, err := command(ctx, s.conn.Try, "HSET", s.relayedKey(), source, offset.Milliseconds())
	return err
}
