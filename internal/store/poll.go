package store

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
)

// A QueuePoll is what one poll of a queue shows: when a mover is needed there.
// Reading one takes no script, so a mover can afford it for every queue each second.
type QueuePoll struct {
	Queue *Queue
	// NextJob is when the first job, held group or tag is due, and NextTick when the first tick is.
	// Both are on the host's clock, or zero.
	NextJob, NextTick time.Time
	// LeaseOver is when the first of the pools' leases will be over unless it is renewed, or zero.
	LeaseOver time.Time
	// LeaseAhead says that a lease is so far off that the clock may have gone back.
	LeaseAhead bool
	// AnyRunning says that some pool has claimed a job.
	AnyRunning bool
	// AnyTagWaits says that the queue has listed a tag for a check, now or later.
	AnyTagWaits bool
	// Refused says that Redis would not show one of its keys.
	Refused bool

	empty [len(watchedKeys)]bool // as last seen
}

var watchedKeys = [...]key{scheduledKey, scheduledUrgentKey, heldKey, tagDueKey, ticksKey, leasesKey}

// usualLease is the default lease of a pool. A lease that ends further off than this makes the
// mover sweep the queue.
const usualLease = 10 * time.Second

// NewPoll returns a QueuePoll for a queue that has not been polled yet.
func (q *Queue) NewPoll() *QueuePoll {
	p := &QueuePoll{Queue: q}
	for i := range p.empty {
		p.empty[i] = true
	}
	return p
}

// Poll refreshes the polls of queues that are on one server, in one round trip or, where a key has
// appeared, two. It returns how far Redis's clock is ahead of the host's.
func (s *Store) Poll(ctx context.Context, polls []*QueuePoll) (ahead time.Duration, err error) {
	err = s.conn.Try(conn.Reserved(ctx), polls[0].Queue.void, func(c *conn.Conn) error {
		for left := polls; len(left) > 0 && err == nil; {
			left, ahead, err = poll(c, left)
		}
		return err
	})
	return ahead, err
}

// poll reads the keys that were not empty, and only asks whether the others exist. It returns the
// queues in which such a key has appeared.
func poll(c *conn.Conn, polls []*QueuePoll) (again []*QueuePoll, ahead time.Duration, err error) {
	for _, p := range polls {
		p.ask(c)
	}
	c.Send("TIME")
	r := c.Flush()
	received := time.Now()

	scores := make([]firstScores, len(polls))
	for i, p := range polls {
		var appeared bool
		scores[i], appeared = p.read(r)
		if appeared {
			again = append(again, p)
		}
	}
	now := clockOf(r.Array())
	if r.Err() != nil {
		return nil, 0, r.Err()
	}
	onHost := func(ms int64) time.Time {
		if ms == noScore {
			return time.Time{}
		}
		return received.Add(min(time.UnixMilli(ms).Sub(now), time.Hour))
	}
	for i, p := range polls {
		s := scores[i]
		p.NextJob, p.NextTick = onHost(s.job), onHost(s.tick)
		p.LeaseOver, p.LeaseAhead = onHost(s.lease), s.lastLease > now.Add(usualLease).UnixMilli()
	}
	return again, now.Sub(received), nil
}

// firstScores are Unix ms, or noScore. lastLease is 0 where there is none.
type firstScores struct{ job, tick, lease, lastLease int64 }

const noScore = math.MaxInt64

func (p *QueuePoll) ask(c *conn.Conn) {
	var empty redis.Args
	for i, k := range watchedKeys {
		if p.empty[i] {
			empty = append(empty, p.Queue.key(k))
			continue
		}
		c.Send("ZRANGE", p.Queue.key(k), "0", "0", "WITHSCORES")
		if k == leasesKey {
			c.Send("ZRANGE", p.Queue.key(k), "-1", "-1", "WITHSCORES")
			c.Send("EXISTS", p.Queue.key(runningKey))
		}
	}
	if len(empty) > 0 {
		c.Send("EXISTS", empty...)
	}
}

// read parses the replies to the commands that ask sent, and reports whether a key has appeared.
func (p *QueuePoll) read(r *conn.Reply) (s firstScores, appeared bool) {
	s, p.Refused = firstScores{job: noScore, tick: noScore, lease: noScore}, false
	askedExists := slices.Contains(p.empty[:], true)
	for i, k := range watchedKeys {
		if p.empty[i] {
			continue
		}
		score, found := p.readScore(r)
		p.empty[i] = !found && !p.Refused
		switch k {
		case ticksKey:
			s.tick = score
		case leasesKey:
			if found {
				s.lease = score + 1 // a lease lasts through its last millisecond
			}
			if last, found := p.readScore(r); found {
				s.lastLease = last
			}
			p.AnyRunning = !r.Refused() && r.Int() > 0
		case tagDueKey:
			s.job, p.AnyTagWaits = min(s.job, score), found
		default:
			s.job = min(s.job, score)
		}
	}
	switch {
	case !askedExists:
	case r.Refused():
		p.Refused = true
	case r.Int() > 0:
		clear(p.empty[:])
		return s, true
	}
	return s, false
}

func (p *QueuePoll) readScore(r *conn.Reply) (score int64, found bool) {
	if r.Refused() {
		p.Refused = true
		return noScore, false
	}
	entry := r.Array()
	if !entry.More() {
		return noScore, false
	}
	entry.Bytes()
	return entry.Int(), true
}
