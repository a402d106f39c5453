// Package embedded runs a Redis look-alike inside the process, for the demo,
// for development, and for tests on a machine that has only Go. It keeps nothing
// on disk and slows down beyond some ten thousand jobs.
package embedded

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/dueq-go/dueq/internal/wait"
)

// expireEvery is about the longest that a key outlives its TTL.
const expireEvery = 10 * time.Millisecond

// Server is a running embedded server.
type Server struct {
	redis   *miniredis.Miniredis
	url     string
	stop    context.CancelFunc
	expirer sync.WaitGroup
}

// Start listens on a free loopback port.
func Start() (*Server, error) { return StartAt(0) }

// StartAt listens on the given loopback port, or a free one for 0.
func StartAt(port int) (*Server, error) {
	redis := miniredis.NewMiniRedis()
	if err := redis.StartAddr(fmt.Sprint("127.0.0.1:", port)); err != nil {
		return nil, fmt.Errorf("start the embedded Redis server: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{redis: redis, url: "redis://" + redis.Addr(), stop: stop}
	s.expirer.Go(func() { s.expire(ctx) })
	return s, nil
}

// expire makes TTLs count down, which miniredis does only when it is told that time has passed. It
// reports the measured time, so a late wake-up does not stretch a lease.
func (s *Server) expire(ctx context.Context) {
	for last := time.Now(); wait.Sleep(ctx, expireEvery, nil); {
		now := time.Now()
		s.redis.FastForward(now.Sub(last))
		last = now
	}
}

// URL returns the server's redis:// address.
func (s *Server) URL() string { return s.url }

// SetTime fixes what TIME answers, in scripts too. The zero time brings back
// the real clock. TTLs run in real time either way.
func (s *Server) SetTime(t time.Time) { s.redis.SetTime(t) }

// Age takes d off every key's time to live.
func (s *Server) Age(d time.Duration) { s.redis.FastForward(d) }

// Close disconnects all clients and discards the data. Further calls do nothing.
func (s *Server) Close() {
	s.stop()
	s.expirer.Wait()
	s.redis.Close()
}
