package store

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var statsScript = load[statsArgs, statsReply]("stats")

type statsArgs struct {
	Tickets     int // how many to read of each ready list
	SkipTickets int
	SkipPools   int
}

// statsReply has the fields of Stats, with times in Unix ms.
type statsReply struct {
	Now                                          int64
	Scheduled, Ready, Processing, Dead, Detached int
	Suspects, WaitingGroups, HeldGroups          int
	Retrying, DeadInLine                         int
	NextDue, NextReadyDue, NextTick, OldestStart int64
	NextHoldEnd                                  int64
	DueInMinute, DueInHour, DueInDay             int
	Pools, ExpiredPools                          int
	Meta                                         []string // its fields and their values
	RecentlyDead                                 int
	RecentSamples                                []string
	AnyNotReady                                  bool

	NextTicket int // how many tickets to skip next, if all those read from some list were stale; or 0
	NextPool   int // the first pool that was not read, or 0
}

// firstTickets is how many tickets of each ready list the first call reads.
const firstTickets = 20

// LateGroups is how many of the groups that wait for a worker are read to find the oldest job.
const LateGroups = 100

// How far back a queue's stats look for signs of trouble.
const (
	RecentDeaths = 15 * time.Minute
	RecentRuns   = 5 * time.Minute
)

// totalPrefix begins the counters among the fields of meta.
const totalPrefix = "total "

// Stats is a queue at one instant.
type Stats struct {
	Now                                time.Time
	Scheduled, Ready, Processing, Dead int
	Suspects                           int // among Ready
	Retrying                           int // among Scheduled and Ready
	Detached                           int // runs that go on although their job was cancelled or replaced
	// WaitingGroups wait for a worker, and HeldGroups for their limits or order.
	WaitingGroups, HeldGroups int
	// DeadInLine counts the dead jobs that hold their group's line.
	DeadInLine int
	// NextHoldEnd is when a held group is next released by the passing of time, or zero.
	NextHoldEnd time.Time
	// These are zero when there is no such job.
	NextDue, NextReadyDue, NextTick, OldestStart time.Time

	DueInMinute, DueInHour, DueInDay int
	Pools, ExpiredPools              int
	// AnyNotReady says that a pool's profile has NotReady.
	AnyNotReady bool
	// RecentlyDead counts the dead jobs that died within RecentDeaths.
	RecentlyDead int
	// Recent has the runs that ended within about RecentRuns. Survey leaves it out for an empty queue.
	Recent Sample
	Flow   Flow
	// Room is how many more jobs the capacity certainly lets in, whichever parts they go to.
	Room      int
	LimitedBy LimitedBy
	// NextStart is when the rate lets a job start, or zero if it does now.
	NextStart time.Time
	Totals    map[string]int64
	// LastPutOff is the latest job that a worker could not handle, if that was in the last few minutes.
	LastPutOff record.ID

	// Parts is nil for a queue without parts.
	Parts []Stats
	// PausedParts counts those that are paused. The queue is paused only if all are.
	PausedParts int

	sampled string // see samples.go
}

const (
	lastPutOffField = "last put off" // of meta: Unix ms, a space and an id
	// rememberPutOff is longer than a job is put off at a time.
	rememberPutOff = 7 * time.Minute
)

// Waited returns how long ago t was, or 0 if it is zero or yet to come.
func (s *Stats) Waited(t time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return max(s.Now.Sub(t), 0)
}

// Late returns how long the oldest job that is due and has not started has waited.
func (s *Stats) Late() time.Duration { return max(s.Waited(s.NextDue), s.Waited(s.NextReadyDue)) }

// Stats counts the queue. That takes one call, unless stale tickets lie at the
// front of a ready list or there are hundreds of pools.
func (q *Queue) Stats(ctx context.Context) (Stats, error) {
	r, err := q.readStats(ctx)
	if err != nil {
		return Stats{}, err
	}
	return r.stats(), nil
}

func (r *statsReply) stats() Stats {
	s := Stats{
		Now: instant(r.Now), Scheduled: r.Scheduled, Ready: r.Ready, Processing: r.Processing, Dead: r.Dead, Suspects: r.Suspects, Retrying: r.Retrying, Detached: r.Detached,
		NextDue: instant(r.NextDue), NextReadyDue: instant(r.NextReadyDue), NextTick: instant(r.NextTick), OldestStart: instant(r.OldestStart),
		DueInMinute: r.DueInMinute, DueInHour: r.DueInHour, DueInDay: r.DueInDay, Pools: r.Pools, Totals: map[string]int64{},
	}
	s.WaitingGroups, s.HeldGroups, s.DeadInLine, s.ExpiredPools = r.WaitingGroups, r.HeldGroups, r.DeadInLine, r.ExpiredPools
	if r.NextHoldEnd < record.LastDue.UnixMilli() {
		s.NextHoldEnd = instant(r.NextHoldEnd)
	}
	var gate gateState
	for pair := range slices.Chunk(r.Meta, 2) {
		field, value := pair[0], pair[1]
		s.Flow.read(field, value, s.Now)
		gate.read(field, value)
		switch name, isTotal := strings.CutPrefix(field, totalPrefix); {
		case isTotal:
			s.Totals[name], _ = strconv.ParseInt(value, 10, 64)
		case field == lastPutOffField:
			_, id, _ := strings.Cut(value, " ")
			s.LastPutOff = record.ParseID(id)
		case field == sampledField:
			s.sampled = value
		}
	}
	s.AnyNotReady, s.RecentlyDead = r.AnyNotReady, r.RecentlyDead
	if len(r.RecentSamples) > 0 {
		s.Recent = s.recentRuns(r.RecentSamples)
	}
	s.Room = math.MaxInt
	if s.Flow.Capacity > 0 {
		s.Room = s.Flow.Capacity - s.Scheduled - s.Ready
	}
	s.LimitedBy, s.NextStart = gate.limitedBy(&s), gate.nextToken(s.Flow.Rate, s.Now)
	return s
}

// readStats reads on until it has seen the oldest ready and the oldest running job.
func (q *Queue) readStats(ctx context.Context) (statsReply, error) {
	args := statsArgs{Tickets: firstTickets}
	first, err := retry(ctx, q, statsScript, &args)
	for page := first; err == nil && (page.NextTicket > 0 || page.NextPool > 0); {
		if page.NextTicket > 0 {
			args.SkipTickets, args.Tickets = page.NextTicket, maxMove
		}
		args.SkipPools = max(args.SkipPools, page.NextPool)
		page, err = retry(ctx, q, statsScript, &args)
		first.AnyNotReady = first.AnyNotReady || page.AnyNotReady
		first.NextReadyDue, first.OldestStart = earlier(first.NextReadyDue, page.NextReadyDue), earlier(first.OldestStart, page.OldestStart)
	}
	return first, err
}

// earlier returns the earlier of two times, where 0 is none.
func earlier(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// Survey returns the Stats of queues as users name them, and an error for each. It takes
// a few round trips for hundreds of queues, and no script for an empty one.
func (s *Store) Survey(ctx context.Context, names []string) ([]Stats, []error) {
	stats, errs := ReadQueues(ctx, s, PartNames(names...), statsOfMany, func(q *Queue) (Stats, error) { return q.Stats(ctx) })
	return joinParts(names, stats, errs, joinStats)
}

// statsOfMany is the Shortcut for Stats. It gives nil for a queue that Redis refuses to read, or
// that needs more than one call.
func statsOfMany(c *conn.Conn, queues []*Queue) ([]*Stats, error) {
	replies, err := readEmpty(c, queues)
	if err != nil {
		return nil, err
	}
	var others []*Queue
	for i, q := range queues {
		if replies[i] == nil {
			others = append(others, q)
		}
	}
	var fromScript []*statsReply
	if len(others) > 0 {
		if fromScript, err = runForEach(statsScript, &statsArgs{Tickets: firstTickets})(c, others); err != nil {
			return nil, err
		}
	}
	stats := make([]*Stats, len(queues))
	for i, r := range replies {
		if r == nil {
			r, fromScript = fromScript[0], fromScript[1:]
		}
		if r != nil && r.NextTicket == 0 && r.NextPool == 0 {
			stats[i] = new(r.stats())
		}
	}
	return stats, nil
}

// contentKeys returns the keys that do not exist while the queue is empty.
func (q *Queue) contentKeys() redis.Args {
	var keys redis.Args
	for _, k := range allKeys {
		if k != metaKey && k != historyKey && k != longHistoryKey && k != poolsKey && k != leasesKey && k != samplesKey {
			keys = append(keys, q.key(k))
		}
	}
	return keys
}

// readEmpty returns what stats.lua would for the queues that are empty, and nil for the others.
func readEmpty(c *conn.Conn, queues []*Queue) ([]*statsReply, error) {
	now, err := nowMillis(c)
	if err != nil {
		return nil, err
	}
	for _, q := range queues {
		c.Send("EXISTS", q.contentKeys()...)
		c.Send("ZCOUNT", q.key(leasesKey), now, "+inf")
		c.Send("XLEN", q.key(historyKey)) // only to detect a key of the wrong type
		c.Send("HVALS", q.key(poolsKey))
		c.Send("HGETALL", q.key(metaKey))
	}
	r, replies := c.Flush(), make([]*statsReply, len(queues))
	for i, q := range queues {
		refused := false
		count := func() int {
			if r.Refused() {
				refused = true
				return 0
			}
			return int(r.Int())
		}
		texts := func() []string {
			if r.Refused() {
				refused = true
				return nil
			}
			return r.Array().Texts()
		}
		content, livePools, _, pools, meta := count(), count(), count(), texts(), texts()
		if content == 0 && !refused && q.Whole().Name == q.Name { // an empty part's recent runs count in its queue's
			anyNotReady := slices.ContainsFunc(pools, func(entry string) bool { return strings.Contains(entry, notReadyText) })
			replies[i] = &statsReply{Now: now, Pools: livePools, ExpiredPools: len(pools) - livePools, AnyNotReady: anyNotReady, Meta: meta}
		}
	}
	return replies, r.Err()
}
