package conn

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

// The most connections to one server: for all calls, and beyond those for the calls of [Reserved].
const (
	maxConnsPerServer = 32
	reservedConns     = 8
)

type reservedKey struct{}

// Reserved returns a context whose calls have connections of their own, so that
// they do not wait behind a backlog of others. It is for the few that keep a lease or act on one.
func Reserved(ctx context.Context) context.Context {
	return context.WithValue(ctx, reservedKey{}, true)
}

// errDropped means that another call's failure closed the pool while this one waited its turn.
var errDropped = errors.New("the connections were dropped")

// A server is the pooled connections to one address.
type server struct {
	addr string
	pool *redis.Pool
	// lent bounds the connections in use. The pool's own Wait would do that, but
	// panics if the pool is closed just as a waiter's context ends.
	lent, lentReserved chan struct{}
}

func newServer(addr string, dial func(context.Context) (redis.Conn, error)) *server {
	return &server{
		addr: addr, lent: make(chan struct{}, maxConnsPerServer), lentReserved: make(chan struct{}, reservedConns),
		pool: &redis.Pool{MaxIdle: maxConnsPerServer + reservedConns, IdleTimeout: time.Minute, DialContext: dial},
	}
}

func (s *server) places(ctx context.Context) chan struct{} {
	if ctx.Value(reservedKey{}) != nil {
		return s.lentReserved
	}
	return s.lent
}

// borrow waits for a connection, or dials one, until ctx ends or the deadline.
func (s *server) borrow(ctx context.Context, deadline time.Time) (redis.Conn, error) {
	places := s.places(ctx)
	select {
	case places <- struct{}{}:
	default:
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		select {
		case places <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	raw, err := s.pool.GetContext(dialBy{ctx, deadline})
	if err != nil {
		<-places
		if strings.Contains(err.Error(), "closed pool") { // redigo has no value for it
			err = errDropped
		}
		return nil, err
	}
	return raw, nil
}

// A dialBy takes a deadline to the dial, and costs no timer when there is none to do.
type dialBy struct {
	context.Context
	deadline time.Time
}

func (d dialBy) Deadline() (time.Time, bool) { return d.deadline, true }

func (s *server) giveBack(ctx context.Context, raw redis.Conn) {
	_ = raw.Close()
	<-s.places(ctx)
}

func (s *server) close() { _ = s.pool.Close() }
