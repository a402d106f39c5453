package store

import (
	"context"
	"errors"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/wait"
)

// appliedKey is a hash. For each file of settings, "file <name>" has what it last set. The field
// "lock" has the holder of the lock, and when the lock ends.
func (s *Store) appliedKey() string { return s.Namespace + ":applied" }

// applyLockLasts is how long the lock lasts unless Save renews it.
const applyLockLasts = 30 * time.Second

var appliedScript = load[appliedArgs, appliedReply]("applied")

type appliedArgs struct {
	Holder string
	Lasts  int64  // ms; 0 releases the lock
	Field  string // "" stores nothing
	Value  []byte
}

type appliedReply struct{ Holds bool }

// Applied returns what a file of settings last set, or nil.
func (s *Store) Applied(ctx context.Context, name string) ([]byte, error) {
	return stringOrNil(command(ctx, s.conn.Do, "HGET", s.appliedKey(), "file "+name))
}

// An ApplyLock lets one process at a time apply a file of settings.
type ApplyLock struct {
	store  *Store
	holder string
}

// LockApply waits for the lock.
func (s *Store) LockApply(ctx context.Context) (ApplyLock, error) {
	l := ApplyLock{store: s, holder: record.NewKey()}
	for {
		if holds, err := l.run(ctx, appliedArgs{Lasts: applyLockLasts.Milliseconds()}); holds || err != nil {
			return l, err
		}
		if !wait.Sleep(ctx, 50*time.Millisecond, nil) {
			return l, ctx.Err()
		}
	}
}

// Save stores what a file has set, and renews the lock.
func (l ApplyLock) Save(ctx context.Context, name string, text []byte) error {
	holds, err := l.run(ctx, appliedArgs{Lasts: applyLockLasts.Milliseconds(), Field: "file " + name, Value: text})
	if err == nil && !holds {
		return errors.New("another process has begun to apply a file, since this one took too long: try again")
	}
	return err
}

// Release ends the lock. If that fails, the lock ends by itself.
func (l ApplyLock) Release(ctx context.Context) {
	_, _ = l.run(context.WithoutCancel(ctx), appliedArgs{})
}

func (l ApplyLock) run(ctx context.Context, args appliedArgs) (holds bool, err error) {
	args.Holder = l.holder
	err = l.store.conn.Do(ctx, l.store.appliedKey(), func(c *conn.Conn) error {
		return c.Confirm(func() error {
			reply, err := appliedScript.Run(c, l.store.appliedKey(), &args)
			holds = reply.Holds
			return err
		})
	})
	return holds, err
}
