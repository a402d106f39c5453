package store

import (
	"context"
	"errors"

	"github.com/dueq-go/dueq/internal/record"
)

var recoverScript = load[recoverArgs, recoverReply]("recover")

type recoverArgs struct {
	Pool    string
	Stamp   string // a fresh one
	Leaving bool   // the pool leaves of its own accord, so no crash is counted
}

type recoverReply struct {
	More  bool
	Moved []movedRow
}

type movedRow struct {
	ID   string
	Head []byte // of its record
}

// crashLimit is the crash at which a job is dead.
const crashLimit = 5

// A Moved is a job that a script returned to ready or made dead.
type Moved struct {
	record.ID
	record.Record // only its head
}

// Death returns why m is dead, or nil if it is not.
func (m *Moved) Death() error {
	if m.Cause == record.NoCause || m.Cause == record.Waiting {
		return nil
	}
	return errors.New(m.Reason())
}

func readMoved(rows []movedRow) (all []Moved) {
	for _, row := range rows {
		m := Moved{ID: record.ParseID(row.ID)}
		m.DecodeHead(row.Head)
		all = append(all, m)
	}
	return all
}

// Recover returns the jobs of a pool whose lease is over, and counts a crash
// for each. With an error it also returns those it had moved before.
func (q *Queue) Recover(ctx context.Context, pool string) ([]Moved, error) {
	return q.takeBack(ctx, pool, false)
}

func (q *Queue) takeBack(ctx context.Context, pool string, leaving bool) ([]Moved, error) {
	var all []Moved
	for {
		reply, err := try(ctx, q, recoverScript, &recoverArgs{Pool: pool, Stamp: record.NewStamp(), Leaving: leaving})
		all = append(all, readMoved(reply.Moved)...)
		if err != nil || !reply.More {
			return all, err
		}
	}
}

// AfterCrash returns what recovering s would make of it.
func (s *Stored) AfterCrash() Moved {
	m := Moved{ID: s.ID, Record: record.Record{Due: s.Due, Crashes: s.Crashes + 1}}
	if m.Crashes >= crashLimit {
		m.Cause = record.Crashed
	}
	return m
}
