package store

import (
	"fmt"
	"math"
	"time"
)

// A LimitedBy is the limit that keeps a queue's ready jobs from starting, so that more workers
// would not help.
type LimitedBy int

// The limits.
const (
	NotLimited LimitedBy = iota
	LimitedByRate
	LimitedByConcurrency
	LimitedByMemory // its runs add data to a Redis that is well past its memory limit
)

// A gateState is what gate.lua has left in meta.
type gateState struct {
	tokens           float64
	countedMicros    int64 // when the tokens were counted, or 0
	waiter, heldBack bool
	shortOfMemory    bool
}

func readGate(meta map[string]string) (g gateState) {
	_, _ = fmt.Sscan(meta[tokensField], &g.tokens, &g.countedMicros) // what cannot be read limits nothing
	_, g.waiter = meta[tokenWaiterField]
	_, g.heldBack = meta[heldBackField]
	_, g.shortOfMemory = meta[shortOfMemoryField]
	return g
}

// waiterDelay is how long the pool that waits for a token may take to fetch it. After that it has
// probably died.
const waiterDelay = time.Second

func (g *gateState) limitedBy(s *Stats) LimitedBy {
	limit := s.Flow.Concurrency
	switch {
	case s.Ready == 0 || s.Pools == 0 || s.Flow.Paused:
		return NotLimited
	case g.shortOfMemory:
		return LimitedByMemory
	// The runs of cancelled jobs take up room too, and only the gate counts those.
	case limit > 0 && (s.Processing >= limit || g.heldBack && !g.waiter):
		return LimitedByConcurrency
	case g.lacksToken(s.Flow.Rate, s.Now):
		return LimitedByRate
	default:
		return NotLimited
	}
}

// lacksToken reports whether the bucket is empty, or its next token is reserved for a waiting pool.
func (g *gateState) lacksToken(rate Rate, now time.Time) bool {
	if g.waiter {
		now = now.Add(-waiterDelay)
	}
	return g.tokens < 1 && !g.nextToken(rate, now).IsZero()
}

// nextToken returns when the bucket will have a token, or zero if it has one now. It computes this
// exactly as gate.lua does.
func (g *gateState) nextToken(rate Rate, now time.Time) time.Time {
	if rate.Starts == 0 || g.countedMicros == 0 {
		return time.Time{}
	}
	interval := float64(rate.Per.Microseconds()) / float64(rate.Starts)
	tokens := g.tokens + float64(max(now.UnixMicro()-g.countedMicros, 0))/interval
	if tokens >= 1 {
		return time.Time{}
	}
	return now.Add(time.Duration(math.Ceil((1-tokens)*interval)) * time.Microsecond)
}
