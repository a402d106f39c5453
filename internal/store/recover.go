package store

import (
	"context"
	"errors"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var recoverScript = load("recover")

// A Moved is a job that a script returned to ready or buried.
type Moved struct {
	record.ID
	record.Record // only its head
}

// Death returns why m was buried, or nil if it was not.
func (m *Moved) Death() error {
	if m.Cause == record.NoCause || m.Cause == record.Waiting {
		return nil
	}
	return errors.New(m.Reason())
}

func readMoved(r *conn.Reply) []Moved {
	var all []Moved
	for r.More() {
		item := r.Array()
		m := Moved{ID: record.ParseID(item.Text())}
		if head := item.Bytes(); len(head) >= record.HeadSize {
			m.DecodeHead(head)
		}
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
	for more := true; more; {
		err := q.try(ctx, request{script: recoverScript, args: []any{pool, record.NewStamp(), flag(leaving)}, read: func(r *conn.Reply) {
			more = r.Int() == 1
			all = append(all, readMoved(r)...)
		}})
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

// maxCrashes is recover.lua's MAX_CRASHES.
const maxCrashes = 5

// AfterCrash returns what recovering s would make of it.
func (s *Stored) AfterCrash() Moved {
	m := Moved{ID: s.ID, Record: record.Record{Due: s.Due, Crashes: s.Crashes + 1}}
	if m.Crashes >= maxCrashes {
		m.Cause = record.Crashed
	}
	return m
}
