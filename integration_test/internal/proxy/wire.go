package proxy

import (
	"sync"
	"sync/atomic"
	"time"
)

// A wire is one direction of a link. Its connections take turns, a piece each.
type wire struct {
	rate atomic.Int64 // bytes a second, or 0

	mu     sync.Mutex
	freeAt time.Time
}

// catchUp is how much idle time the wire may make up for, since sleeps end a little late.
const catchUp = 5 * time.Millisecond

// carry waits for as long as n bytes take, after those that are on the wire already.
func (w *wire) carry(n int) {
	rate := w.rate.Load()
	if rate == 0 {
		return
	}
	w.mu.Lock()
	if earliest := time.Now().Add(-catchUp); w.freeAt.Before(earliest) {
		w.freeAt = earliest
	}
	w.freeAt = w.freeAt.Add(time.Duration(int64(n) * int64(time.Second) / rate))
	arrives := w.freeAt
	w.mu.Unlock()
	time.Sleep(time.Until(arrives))
}
