package store

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var getScript = load("get")

// A Stored is a job as it was when read.
type Stored struct {
	record.ID
	record.Record
	State State
	Since time.Time // when it was claimed, or died
	Pool  string    // that runs it
	// Err is ErrNewerFormat or ErrUnreadable if the record cannot be used.
	Err error

	raw []byte
}

// Target returns a target that matches only while the job stays as it was read.
func (s *Stored) Target() Target {
	stamp := s.raw[min(1, len(s.raw)):min(1+record.StampSize, len(s.raw))]
	return Target{ID: s.ID, guard: string(s.State) + string(stamp)}
}

// readStored reads what describe.lua returns.
func readStored(r *conn.Reply) Stored {
	s := Stored{ID: record.ParseID(r.Text()), raw: r.Bytes(), State: State(r.Text())}
	s.Err = s.Decode(s.raw)
	switch s.State {
	case Scheduled:
		s.Due = time.UnixMilli(r.Int())
	case Dead:
		s.Since = instant(r.Int())
	case Processing:
		pool, start, _ := strings.Cut(r.Text(), " ")
		ms, _ := strconv.ParseInt(strings.TrimSpace(start), 10, 64)
		s.Pool, s.Since = pool, instant(ms)
	default:
	}
	return s
}

// Get returns those of the jobs that exist, with their payloads.
func (q *Queue) Get(ctx context.Context, ids ...record.ID) ([]Stored, error) {
	found, err := q.Describe(ctx, ids...)
	if err != nil {
		return nil, err
	}
	var all []Stored
	for _, s := range found {
		if exists, err := q.LoadPayload(ctx, &s); err != nil {
			return nil, err
		} else if exists {
			all = append(all, s)
		}
	}
	return all, nil
}

// Describe is Get without the payloads that are stored apart.
func (q *Queue) Describe(ctx context.Context, ids ...record.ID) ([]Stored, error) {
	var all []Stored
	for chunk := range slices.Chunk(ids, pageSize) {
		fields := make([]string, len(chunk))
		for i, id := range chunk {
			fields[i] = id.Field()
		}
		found, err := q.describe(ctx, fields)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (q *Queue) describe(ctx context.Context, fields []string) (found []Stored, err error) {
	if len(fields) == 0 {
		return nil, nil
	}
	err = q.do(ctx, request{script: getScript, args: redis.Args{}.AddFlat(fields), read: func(r *conn.Reply) {
		for r.More() {
			found = append(found, readStored(r.Array()))
		}
	}})
	return found, err
}

// LoadPayload reads s's payload if that is stored apart. If the job has changed
// since it was read, all of s is read again, and it may no longer exist.
func (q *Queue) LoadPayload(ctx context.Context, s *Stored) (exists bool, err error) {
	if s.Apart == 0 {
		return true, nil
	}
	var current []byte
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
		c.AllowBytes(s.Apart)
		payload := conn.Read(c.Do("HMGET", q.prefix+"payloads", s.Field()))
		if s.Payload = payload.Bytes(); payload.Err() != nil {
			return payload.Err()
		}
		now := conn.Read(c.Do("HMGET", q.prefix+"jobs", s.Field()))
		current = now.Bytes()
		return now.Err()
	})
	if err != nil || bytes.Equal(current, s.raw) {
		return err == nil, err
	}
	again, err := q.Get(ctx, s.ID)
	if len(again) == 0 {
		return false, err
	}
	*s = again[0]
	return true, nil
}
