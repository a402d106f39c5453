package store

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/wait"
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
	args := statsArgs{Tickets: firstTickets}
	page, err := retry(ctx, q, statsScript, &args)
	if err != nil {
		return Stats{}, err
	}
	s := page.stats()
	// Later pages only look for the oldest ready job and the oldest running job.
	for page.NextTicket > 0 || page.NextPool > 0 {
		if page.NextTicket > 0 {
			args.SkipTickets, args.Tickets = page.NextTicket, maxMove
		}
		args.SkipPools = max(args.SkipPools, page.NextPool)
		if page, err = retry(ctx, q, statsScript, &args); err != nil {
			return Stats{}, err
		}
		s.AnyNotReady = s.AnyNotReady || page.AnyNotReady
		s.NextReadyDue = wait.Earliest(s.NextReadyDue, instant(page.NextReadyDue))
		s.OldestStart = wait.Earliest(s.OldestStart, instant(page.OldestStart))
	}
	return s, nil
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
	meta := map[string]string{}
	for pair := range slices.Chunk(r.Meta, 2) {
		meta[pair[0]] = pair[1]
		if name, isTotal := strings.CutPrefix(pair[0], totalPrefix); isTotal {
			s.Totals[name], _ = strconv.ParseInt(pair[1], 10, 64)
		}
	}
	_, putOff, _ := strings.Cut(meta[lastPutOffField], " ")
	s.Flow, s.LastPutOff, s.sampled = readFlow(meta, s.Now), record.ParseID(putOff), meta[sampledField]
	s.AnyNotReady, s.RecentlyDead = r.AnyNotReady, r.RecentlyDead
	if len(r.RecentSamples) > 0 {
		s.Recent = s.recentRuns(r.RecentSamples)
	}
	s.Room = math.MaxInt
	if s.Flow.Capacity > 0 {
		s.Room = s.Flow.Capacity - s.Scheduled - s.Ready
	}
	gate := readGate(meta)
	s.LimitedBy, s.NextStart = gate.limitedBy(&s), gate.nextToken(s.Flow.Rate, s.Now)
	return s
}

// Stats adds up the counts of all parts.
func (w Whole) Stats(ctx context.Context) (Stats, error) {
	if w.parts == 1 {
		return w.First().Stats(ctx)
	}
	stats, errs := w.store.Survey(ctx, []string{w.Name})
	return stats[0], errs[0]
}

// joinStats returns the Stats of a queue with parts. Such a queue has no groups.
func joinStats(parts []Stats) Stats {
	sum := Stats{Parts: parts, Totals: map[string]int64{}, Room: parts[0].Room, NextStart: parts[0].NextStart}
	for i := range parts {
		p := &parts[i]
		sum.Scheduled, sum.Ready, sum.Processing, sum.Dead = sum.Scheduled+p.Scheduled, sum.Ready+p.Ready, sum.Processing+p.Processing, sum.Dead+p.Dead
		sum.Suspects, sum.Retrying, sum.Detached = sum.Suspects+p.Suspects, sum.Retrying+p.Retrying, sum.Detached+p.Detached
		sum.DueInMinute, sum.DueInHour, sum.DueInDay = sum.DueInMinute+p.DueInMinute, sum.DueInHour+p.DueInHour, sum.DueInDay+p.DueInDay
		sum.RecentlyDead += p.RecentlyDead
		sum.Recent.Done, sum.Recent.Failed = sum.Recent.Done+p.Recent.Done, sum.Recent.Failed+p.Recent.Failed
		for name, n := range p.Totals {
			sum.Totals[name] += n
		}

		if p.Now.After(sum.Now) {
			sum.Now = p.Now
		}
		sum.NextDue, sum.NextReadyDue = wait.Earliest(sum.NextDue, p.NextDue), wait.Earliest(sum.NextReadyDue, p.NextReadyDue)
		sum.NextTick, sum.OldestStart = wait.Earliest(sum.NextTick, p.NextTick), wait.Earliest(sum.OldestStart, p.OldestStart)
		if p.NextStart.Before(sum.NextStart) {
			sum.NextStart = p.NextStart
		}

		// A pool works on every part.
		sum.Pools, sum.ExpiredPools, sum.AnyNotReady = max(sum.Pools, p.Pools), max(sum.ExpiredPools, p.ExpiredPools), sum.AnyNotReady || p.AnyNotReady
		sum.Room, sum.LimitedBy, sum.LastPutOff = min(sum.Room, p.Room), max(sum.LimitedBy, p.LimitedBy), cmp.Or(sum.LastPutOff, p.LastPutOff)
		sum.Flow.add(p.Flow)
		if p.Flow.Paused {
			sum.PausedParts++
		}
	}
	if sum.PausedParts == len(parts) {
		sum.Flow.Paused, sum.Flow.Resumes = true, parts[0].Flow.Resumes
	}
	return sum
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
	replies, err := statsOfEmpty(c, queues)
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

// statsOfEmpty returns what stats.lua would for the queues that are empty, and nil for the others.
func statsOfEmpty(c *conn.Conn, queues []*Queue) ([]*statsReply, error) {
	now, err := nowMillis(c)
	if err != nil {
		return nil, err
	}
	keptWhenEmpty := []key{metaKey, historyKey, longHistoryKey, poolsKey, leasesKey, samplesKey}
	contentKeys := slices.DeleteFunc(slices.Clone(allKeys), func(k key) bool { return slices.Contains(keptWhenEmpty, k) })
	send := func(c *conn.Conn, q *Queue) {
		c.Send("EXISTS", q.keys(contentKeys)...)
		c.Send("ZCOUNT", q.key(leasesKey), now, "+inf")
		c.Send("XLEN", q.key(historyKey)) // only to detect a key of the wrong type
		c.Send("HVALS", q.key(poolsKey))
		c.Send("HGETALL", q.key(metaKey))
	}
	parse := func(r *queueReplies, q *Queue) *statsReply {
		content, livePools, _, pools, meta := r.Int(), int(r.Int()), r.Int(), r.Array().Texts(), r.Array().Texts()
		if content > 0 || q.Whole().Name != q.Name { // an empty part's recent runs count in its queue's
			return nil
		}
		anyNotReady := slices.ContainsFunc(pools, func(entry string) bool { return strings.Contains(entry, notReadyText) })
		return &statsReply{Now: now, Pools: livePools, ExpiredPools: len(pools) - livePools, AnyNotReady: anyNotReady, Meta: meta}
	}
	return pipelined(send, parse)(c, queues)
}
