package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/textfmt"
)

var flowScript = load[flowArgs, flowReply]("flow")

type flowArgs struct {
	Call     call
	OfGroups bool   // the change is for groups, not for the queue itself
	Group    string // "" for every group
	Resume   bool
	// These four are "" to change nothing. PauseUntil is a When, and the limits are as they are
	// stored.
	PauseUntil, Concurrency, Rate, Capacity string
	Cursor                                  string // in the held groups
}

type flowReply struct{ Cursor string }

// The fields of meta that gate.lua uses.
const (
	pauseField       = "paused until" // Unix ms
	concurrencyField = "concurrency"
	rateField        = "rate" // starts, per how many microseconds, burst

	tokensField      = "tokens"       // how many, and when they were counted
	tokenWaiterField = "token waiter" // the pool that waits for the next token
	heldBackField    = "held back"    // some pool waits to be notified

	shortOfMemoryField = "short of memory" // a run has added to a Redis that is past its margin
)

// capacityField, of meta, is how many jobs may wait: see admission.lua.
const capacityField = "capacity"

const (
	maxLimit   = 1_000_000_000
	maxRatePer = 366 * 24 * time.Hour
	// evenBurst is the default burst, as a time at the rate: about the precision of a pool's timer.
	evenBurst = 10 * time.Millisecond
)

// Forever is the end of a pause that has none.
var Forever = When{At: record.LastDue}

// A Rate limits how fast a queue's jobs start. The zero Rate is no limit.
type Rate struct {
	Starts int
	Per    time.Duration
	Burst  int
}

// rateUnits are the times that a rate can name by a letter.
var rateUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}

// ParseRate reads a number of starts per s, m, h, d or a duration: "100/s", "5/10m".
func ParseRate(text string) (Rate, error) {
	number, unit, _ := strings.Cut(text, "/")
	starts, err := strconv.Atoi(number)
	per, ok := rateUnits[unit]
	if !ok && err == nil {
		per, err = textfmt.ParseDuration(unit)
	}
	if err != nil || starts < 1 || per <= 0 {
		return Rate{}, record.Invalid("cannot read the rate %q: give a whole number per s, m, h, d or a duration, as in 100/s or 5/10m", text)
	}
	return Rate{Starts: starts, Per: per}, nil
}

// String returns the rate without its burst: "100/s", "5/10m".
func (r Rate) String() string {
	for _, unit := range []string{"d", "h", "m", "s"} {
		if n := r.Per / rateUnits[unit]; r.Per == rateUnits[unit] {
			return fmt.Sprintf("%d/%s", r.Starts, unit)
		} else if n > 0 && r.Per%rateUnits[unit] == 0 {
			return fmt.Sprintf("%d/%d%s", r.Starts, n, unit)
		}
	}
	return fmt.Sprintf("%d/%s", r.Starts, r.Per)
}

// Flow is what limits a queue.
type Flow struct {
	Paused      bool
	Resumes     time.Time // zero for a pause without end
	Rate        Rate
	Concurrency int
	Capacity    int
}

// Complete checks a rate, and gives it its default burst.
func (r Rate) Complete() (Rate, error) {
	switch {
	case r == Rate{}:
	case r.Starts < 1 || r.Starts > maxLimit || r.Per < time.Millisecond || r.Per > maxRatePer:
		return r, record.Invalid("the rate is %d per %s: give 1 to %d starts, per a time from 1 ms to a year", r.Starts, r.Per, maxLimit)
	case r.Burst < 0 || r.Burst > maxLimit:
		return r, record.Invalid("the burst is %d: give 1 to %d", r.Burst, maxLimit)
	case r.Burst == 0:
		r.Burst = int(min(max(int64(r.Starts)*int64(evenBurst)/int64(r.Per), 1), maxLimit))
	}
	return r, nil
}

// encode returns the rate as the scripts read it.
func (r Rate) encode() string { return fmt.Sprint(r.Starts, r.Per.Microseconds(), r.Burst) }

// decodeRate undoes encode. What cannot be read is no limit.
func decodeRate(text string) (r Rate) {
	var micros int64
	if _, err := fmt.Sscan(text, &r.Starts, &micros, &r.Burst); err != nil {
		return Rate{}
	}
	r.Per = time.Duration(micros) * time.Microsecond
	return r
}

// A FlowChange changes a pause or limits. What it does not name stays as it is.
type FlowChange struct {
	// Group is nil for the queue itself. The group "" stands for every group, and has only limits.
	Group *string
	// PauseUntil lets no job start before then, nor before the end of a pause under way.
	PauseUntil *When
	Resume     bool
	// A zero limit is removed.
	Concurrency *int
	Rate        *Rate
	Capacity    *int // only the queue itself has one
}

// ChangeFlow makes the whole change atomically.
func (q *Queue) ChangeFlow(ctx context.Context, to FlowChange) error {
	args, err := to.args(q.store.Limits)
	if err != nil {
		return err
	}
	if err := q.ensureRegistered(ctx); err != nil {
		return notSentError{err}
	}
	args.Cursor = "0"
	for more := true; more; more = args.Cursor != "0" {
		args.Call = q.newCall(ctx)
		reply, err := change(ctx, q, flowScript, &args)
		if err != nil {
			return err
		}
		args.Cursor = reply.Cursor
	}
	q.NoteActivity(ctx, to.String())
	return nil
}

// String says what the change did.
func (to *FlowChange) String() string {
	var did []string
	limit := func(name, value string, isSet bool) {
		if isSet {
			did = append(did, "set the "+name+" to "+value)
		} else {
			did = append(did, "removed the "+name)
		}
	}
	switch until := to.PauseUntil; {
	case to.Resume:
		did = append(did, "resumed")
	case until != nil && until.In > 0:
		did = append(did, "paused for "+textfmt.FormatDuration(until.In))
	case until != nil:
		did = append(did, "paused")
	}
	if to.Rate != nil {
		limit("rate", to.Rate.String(), *to.Rate != Rate{})
	}
	if n := to.Concurrency; n != nil {
		limit("concurrency limit", strconv.Itoa(*n), *n > 0)
	}
	if n := to.Capacity; n != nil {
		limit("capacity", strconv.Itoa(*n), *n > 0)
	}
	if to.Group == nil {
		return strings.Join(did, ", ")
	} else if *to.Group == "" {
		return "every group: " + strings.Join(did, ", ")
	}
	return "group " + *to.Group + ": " + strings.Join(did, ", ")
}

// HasLimits reports whether the queue has limits or, if group is not nil, that group has its own.
func (q *Queue) HasLimits(ctx context.Context, group *string) (bool, error) {
	if group == nil {
		stats, err := q.Stats(ctx)
		return stats.Flow.Rate != Rate{} || stats.Flow.Concurrency > 0 || stats.Flow.Capacity > 0, err
	}
	groups, err := q.Groups(ctx, *group)
	return err == nil && groups[0].Own != GroupLimits{}, err
}

// Check returns why ChangeFlow would refuse the change, or nil.
func (to *FlowChange) Check(limits record.Limits) error {
	_, err := to.args(limits)
	return err
}

func (to *FlowChange) args(limits record.Limits) (args flowArgs, err error) {
	args.Resume = to.Resume
	if to.Group != nil {
		args.OfGroups, args.Group = true, *to.Group
		if args.Group != "" || to.Resume || to.PauseUntil != nil {
			err = limits.CheckGroup(args.Group)
		}
	}
	if until := to.PauseUntil; until != nil {
		args.PauseUntil = until.String()
		if until.In < 0 {
			err = record.Invalid("the pause is %s long: give a positive time", until.In)
		}
	}
	if n := to.Concurrency; n != nil {
		args.Concurrency = strconv.Itoa(*n)
		if *n < 0 || *n > maxLimit {
			err = record.Invalid("the concurrency limit is %d: give 1 to %d, or 0 for none", *n, maxLimit)
		}
	}
	if n := to.Capacity; n != nil {
		args.Capacity = strconv.Itoa(*n)
		if to.Group != nil {
			err = record.Invalid("a capacity is for a whole queue: leave out the group")
		} else if *n < 0 || *n > maxLimit {
			err = record.Invalid("the capacity is %d: give 1 to %d, or 0 for none", *n, maxLimit)
		}
	}
	if to.Rate != nil {
		rate, invalid := to.Rate.Complete()
		args.Rate, err = rate.encode(), cmp.Or(err, invalid)
	}
	return args, err
}

// read takes a field of meta, if it is one of the flow's.
func (f *Flow) read(field, value string, now time.Time) {
	number, _ := strconv.ParseInt(value, 10, 64)
	switch field {
	case pauseField:
		f.setPause(number, now)
	case concurrencyField:
		f.Concurrency = int(number)
	case capacityField:
		f.Capacity = int(number)
	case rateField:
		f.Rate = decodeRate(value)
	}
}

// setPause takes the end of a pause, in Unix ms.
func (f *Flow) setPause(ms int64, now time.Time) {
	until := time.UnixMilli(ms)
	f.Paused = until.After(now)
	if f.Paused && until.Before(record.LastDue) {
		f.Resumes = until
	}
}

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

func (g *gateState) read(field, value string) {
	switch field {
	case tokensField:
		_, _ = fmt.Sscan(value, &g.tokens, &g.countedMicros) // what cannot be read limits nothing
	case tokenWaiterField:
		g.waiter = true
	case heldBackField:
		g.heldBack = true
	case shortOfMemoryField:
		g.shortOfMemory = true
	}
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
