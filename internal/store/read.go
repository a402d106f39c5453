package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var getScript = load[getArgs, getReply]("get")

type getArgs struct{ IDs []string }

type getReply struct {
	Count int // of the ids that the script processed
	Jobs  []jobRow
}

// A jobRow is what describe.lua returns.
type jobRow struct {
	ID     string
	Record []byte
	State  State
	Score  int64  // if it is scheduled or dead
	Owner  string // its value in the hash running, if it is processing
}

// A Stored is a job as it was when read.
type Stored struct {
	record.ID
	record.Record
	State State
	Since time.Time // when it was claimed, or died
	Pool  string    // the pool that runs it
	// Steps are nil until LoadPayload has read them.
	Steps []record.Step
	// WaitsForRun says that it is a debounced job, scheduled only until the run before it ends.
	WaitsForRun bool
	// Err is ErrNewerFormat or ErrUnreadable if the record cannot be used.
	Err error

	raw []byte
}

// Target returns a target that matches only while the job stays as it was read.
func (s *Stored) Target() Target {
	return Target{ID: s.ID, state: s.State, revision: s.stamp() + s.lastCall()}
}

// Is reports whether the job is in a state, or is Retrying.
func (s *Stored) Is(state State) bool {
	return s.State == state || state == Retrying && s.HasFailed() && (s.State == Scheduled || s.State == Ready)
}

// ErrorText says why the job's record cannot be used or, if it can, why the job last failed.
func (s *Stored) ErrorText() string {
	if s.Err != nil {
		return s.Err.Error()
	}
	return s.Reason()
}

// lastCall returns the stamp of a debounced job's last call, if that differs from its ticket's
// stamp; otherwise "".
func (s *Stored) lastCall() string {
	if s.Debounce == nil || s.Place.Birth == s.stamp() {
		return ""
	}
	return s.Place.Birth
}

func (s *Stored) stamp() string {
	return string(s.raw[min(record.StampAt, len(s.raw)):min(record.LaneAt, len(s.raw))])
}

// origin returns the job's first stamp, without the digit that a repeated call changes.
func (s *Stored) origin() string {
	birth := cmp.Or(s.Place.Birth, s.stamp())
	return birth[:min(len(birth), record.OriginSize)]
}

// Stamped returns when the job was last scheduled, moved or given an outcome, on the clock of the
// process that did it.
func (s *Stored) Stamped() time.Time { return record.StampTime(max(s.stamp(), s.lastCall())) }

func (row *jobRow) stored() Stored {
	s := Stored{ID: record.ParseID(row.ID), raw: row.Record, State: row.State}
	s.Err = s.Decode(s.raw)
	switch s.State {
	case Scheduled:
		s.WaitsForRun = s.Follows() && row.Score > s.Due.UnixMilli()
		s.Due = time.UnixMilli(row.Score)
	case Dead:
		s.Since = instant(row.Score)
	case Processing:
		owner, _, _ := strings.Cut(row.Owner, "\n") // see runs.lua
		var start int64
		_, _ = fmt.Sscan(owner, &s.Pool, &start) // the job is worth showing without them
		s.Since = instant(start)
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

// Describe is Get without the payloads that are stored externally.
func (q *Queue) Describe(ctx context.Context, ids ...record.ID) ([]Stored, error) {
	fields := make([]string, len(ids))
	for i, id := range ids {
		fields[i] = id.Field()
	}
	return q.describe(ctx, fields)
}

func (q *Queue) describe(ctx context.Context, fields []string) (found []Stored, err error) {
	for len(fields) > 0 {
		reply, err := retry(ctx, q, getScript, &getArgs{IDs: fields[:min(len(fields), pageSize)]})
		if err != nil {
			return nil, err
		}
		for _, row := range reply.Jobs {
			found = append(found, row.stored())
		}
		fields = fields[reply.Count:]
	}
	return found, nil
}

// LoadPayload reads s's payload if that is stored externally, and its steps. If the job has changed
// since it was read, all of s is read again, and it may no longer exist.
func (q *Queue) LoadPayload(ctx context.Context, s *Stored) (exists bool, err error) {
	if s.HasSteps {
		s.Steps, err = q.Steps(ctx, record.TicketOf(s.raw, s.ID))
	}
	switch {
	case errors.Is(err, ErrRunOver):
		return q.readAgain(ctx, s)
	case errors.Is(err, record.ErrUnreadable):
		s.Steps, s.Error = nil, err.Error()
	case err != nil:
		return false, err
	}
	if s.ExternalPayloadSize == 0 {
		return true, nil
	}
	var current []byte
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
		c.AllowBytes(s.ExternalPayloadSize)
		payload := conn.Read(c.Do("HMGET", q.key(payloadsKey), s.Field()))
		s.SetExternalPayload(payload.Bytes())
		if payload.Err() != nil {
			return payload.Err()
		}
		now := conn.Read(c.Do("HMGET", q.key(jobsKey), s.Field()))
		current = now.Bytes()
		return now.Err()
	})
	if err != nil || bytes.Equal(current, s.raw) {
		return err == nil, err
	}
	return q.readAgain(ctx, s)
}

func (q *Queue) readAgain(ctx context.Context, s *Stored) (exists bool, err error) {
	again, err := q.Get(ctx, s.ID)
	if len(again) == 0 {
		return false, err
	}
	*s = again[0]
	return true, nil
}
