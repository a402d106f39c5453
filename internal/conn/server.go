package conn

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	// MaxPerServer is the most connections to one server that all calls share.
	MaxPerServer = 32
	// reservedConns is how many more connections there are for calls with a [Reserved] context.
	reservedConns = 8
)

type reservedKey struct{}

// Reserved returns a context whose calls have connections of their own, so that they do not wait
// behind a backlog of other calls. It is for the few calls that renew a lease or act on an expired
// lease.
func Reserved(ctx context.Context) context.Context {
	return context.WithValue(ctx, reservedKey{}, true)
}

// errDropped means that another call's failure closed the pool while this call waited for it.
var errDropped = errors.New("the connections were dropped")

// A server is the pooled connections to one address.
type server struct {
	addr string
	pool *redis.Pool
	// These semaphores bound the connections in use. The pool's own Wait would do that, but panics
	// if the pool is closed just as a waiter's context ends.
	inUse, reservedInUse chan struct{}
	// silentSince is when a call first ran out of time, if none has been answered since.
	silentSince atomic.Pointer[time.Time]
}

func newServer(c *Client, addr string) *server {
	dial := func(ctx context.Context) (redis.Conn, error) { return c.dial(ctx, addr) }
	return &server{
		addr: addr, inUse: make(chan struct{}, MaxPerServer), reservedInUse: make(chan struct{}, reservedConns),
		pool: &redis.Pool{MaxIdle: MaxPerServer + reservedConns, IdleTimeout: time.Minute, DialContext: dial, TestOnBorrowContext: prepare},
	}
}

// prepare is the pool's check of an idle connection before it is lent again.
func prepare(ctx context.Context, raw redis.Conn, idleSince time.Time) error {
	l, _ := raw.(*link)
	deadline, _ := ctx.Deadline() // ctx is a dialContext, so it has a deadline
	if !time.Now().Before(deadline) {
		return nil // a caller that is out of time would fail to log in on one connection after another
	}
	return l.prepare(idleSince, deadline)
}

func (s *server) noteAnswer() {
	if s.silentSince.Load() != nil {
		s.silentSince.Store(nil)
	}
}

// noteSilence records that a call ran out of time, and returns for how long every call has run out
// of time.
func (s *server) noteSilence() time.Duration {
	now := time.Now()
	if since := s.silentSince.Load(); since != nil {
		return now.Sub(*since)
	}
	s.silentSince.Store(&now)
	return 0
}

func (s *server) semaphore(ctx context.Context) chan struct{} {
	if ctx.Value(reservedKey{}) != nil {
		return s.reservedInUse
	}
	return s.inUse
}

// borrow waits for a connection, or dials one, until ctx ends or the deadline.
func (s *server) borrow(ctx context.Context, deadline time.Time) (redis.Conn, error) {
	semaphore := s.semaphore(ctx)
	select {
	case semaphore <- struct{}{}:
	default:
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		select {
		case semaphore <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	raw, err := s.pool.GetContext(dialContext{ctx, deadline})
	if err != nil {
		<-semaphore
		if strings.Contains(err.Error(), "closed pool") { // redigo exports no error value for this
			err = errDropped
		}
		return nil, err
	}
	return raw, nil
}

// A dialContext carries a deadline to the dial. Unlike context.WithDeadline, it costs
// no timer when no dial is needed.
type dialContext struct {
	context.Context
	deadline time.Time
}

func (d dialContext) Deadline() (time.Time, bool) { return d.deadline, true }

func (s *server) giveBack(ctx context.Context, raw redis.Conn) {
	_ = raw.Close()
	<-s.semaphore(ctx)
}
