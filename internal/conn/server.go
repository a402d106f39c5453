package conn

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

const maxConnsPerServer = 32

// errDropped means that another call's failure closed the pool while this one waited its turn.
var errDropped = errors.New("the connections were dropped")

// A server is the pooled connections to one address.
type server struct {
	addr string
	pool *redis.Pool
	// lent bounds the connections in use. The pool's own Wait would do that, but
	// panics if the pool is closed just as a waiter's context ends.
	lent chan struct{}
}

func newServer(addr string, dial func(context.Context) (redis.Conn, error)) *server {
	return &server{
		addr: addr, lent: make(chan struct{}, maxConnsPerServer),
		pool: &redis.Pool{MaxIdle: maxConnsPerServer, IdleTimeout: time.Minute, DialContext: dial},
	}
}

// borrow waits for a connection, or dials one, until ctx ends or the deadline.
func (s *server) borrow(ctx context.Context, deadline time.Time) (redis.Conn, error) {
	select {
	case s.lent <- struct{}{}:
	default:
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		select {
		case s.lent <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	raw, err := s.pool.GetContext(dialBy{ctx, deadline})
	if err != nil {
		<-s.lent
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

func (s *server) giveBack(raw redis.Conn) {
	_ = raw.Close()
	<-s.lent
}

func (s *server) close() { _ = s.pool.Close() }
