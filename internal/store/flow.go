package store

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/textfmt"
)

var flowScript = load[flowArgs, flowReply]("flow")

type flowArgs struct {
	Call     callID
	OfGroups bool   // the change is for groups, not for the queue itself
	Group    string // "" for every group
	Resume   bool
	// These are "" to change nothing. PauseUntil is a When, and the others are as they are stored.
	PauseUntil, Concurrency, Rate, Capacity, Slack string
}

type flowReply struct{ More bool }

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

// slackField, of meta, is how late the queue's jobs may start, in ms: see lib/next_due.lua.
const slackField = "slack"

const (
	maxLimit   = 1_000_000_000
	maxRatePer = 366 * 24 * time.Hour
	// maxSlack is how often the mover polls a queue, and so moves its jobs, in any case.
	maxSlack = MoverPoll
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
	Slack       time.Duration
}

// Complete checks a rate for a queue with some number of parts, and gives it its default burst.
func (r Rate) Complete(parts int) (Rate, error) {
	switch {
	case r == Rate{}:
	case r.Starts < 1 || r.Starts > maxLimit || r.Per < time.Millisecond || r.Per > maxRatePer:
		return r, record.Invalid("the rate is %d per %s: give 1 to %d starts, per a time from 1 ms to a year", r.Starts, r.Per, maxLimit)
	case r.Burst < 0 || r.Burst > maxLimit:
		return r, record.Invalid("the burst is %d: give 1 to %d", r.Burst, maxLimit)
	case r.Burst == 0:
		r.Burst = int(min(max(int64(r.Starts)*int64(evenBurst)/int64(r.Per), int64(parts)), maxLimit))
	}
	return r, nil
}

// encode returns the rate as the scripts read it.
func (r Rate) encode() string { return fmt.Sprint(r.Starts, r.Per.Microseconds(), r.Burst) }

// decodeRate undoes encode. Text that cannot be read means no limit.
func decodeRate(text string) (r Rate) {
	var micros int64
	if _, err := fmt.Sscan(text, &r.Starts, &micros, &r.Burst); err != nil {
		return Rate{}
	}
	r.Per = time.Duration(micros) * time.Microsecond
	return r
}

// A FlowChange changes a pause or limits. A nil field changes nothing.
type FlowChange struct {
	// Group is nil for the queue itself. The group "" stands for every group, and has only limits.
	Group *string
	// PauseUntil lets no job start before that time. It never shortens a pause that is under way.
	PauseUntil *When
	Resume     bool
	// A zero limit is removed.
	Concurrency *int
	Rate        *Rate
	// Only the queue itself has these.
	Capacity *int
	Slack    *time.Duration
}

// ChangeFlow makes the whole change atomically in each part. The parts share the limits.
func (w Whole) ChangeFlow(ctx context.Context, c FlowChange) error {
	err := c.Check(w.store.Limits, w.Name)
	if err == nil {
		_, err = w.changeParts(func(q *Queue) (bool, error) {
			_, index := record.ParsePart(q.Name)
			return true, q.ChangeFlow(ctx, c.share(index, w.parts))
		})
	}
	if err == nil {
		w.NoteActivity(ctx, c.String())
	}
	return err
}

// share returns one part's share of a valid change. The first parts get the remainder.
func (c FlowChange) share(index, parts int) FlowChange {
	divide := func(n int) int { return (n + parts - 1 - index) / parts }
	if c.Concurrency != nil {
		c.Concurrency = new(divide(*c.Concurrency))
	}
	if c.Capacity != nil {
		c.Capacity = new(divide(*c.Capacity))
	}
	if c.Rate != nil {
		rate, _ := c.Rate.Complete(parts)
		c.Rate = &Rate{Starts: divide(rate.Starts), Per: rate.Per, Burst: divide(rate.Burst)}
	}
	return c
}

// ChangeFlow makes the whole change atomically.
func (q *Queue) ChangeFlow(ctx context.Context, c FlowChange) error {
	args, err := c.args(q.store.Limits)
	if err != nil {
		return err
	}
	if err := q.ensureRegistered(ctx); err != nil {
		return notSentError{err}
	}
	for reply := (flowReply{More: true}); reply.More && err == nil; {
		args.Call = q.newCall(ctx)
		reply, err = change(ctx, q, flowScript, &args)
	}
	return err
}

// String says what the change did.
func (c FlowChange) String() string {
	var actions []string
	limit := func(name, value string, isSet bool) {
		if isSet {
			actions = append(actions, "set the "+name+" to "+value)
		} else {
			actions = append(actions, "removed the "+name)
		}
	}
	switch until := c.PauseUntil; {
	case c.Resume:
		actions = append(actions, "resumed")
	case until != nil && until.In > 0:
		actions = append(actions, "paused for "+textfmt.FormatDuration(until.In))
	case until != nil:
		actions = append(actions, "paused")
	}
	if c.Rate != nil {
		limit("rate", c.Rate.String(), *c.Rate != Rate{})
	}
	if n := c.Concurrency; n != nil {
		limit("concurrency limit", strconv.Itoa(*n), *n > 0)
	}
	if n := c.Capacity; n != nil {
		limit("capacity", strconv.Itoa(*n), *n > 0)
	}
	if d := c.Slack; d != nil {
		limit("slack", textfmt.FormatDuration(*d), *d > 0)
	}
	if c.Group == nil {
		return strings.Join(actions, ", ")
	} else if *c.Group == "" {
		return "every group: " + strings.Join(actions, ", ")
	}
	return "group " + *c.Group + ": " + strings.Join(actions, ", ")
}

// HasLimits reports whether the queue has limits. If group is not nil, it reports whether that
// group has limits of its own.
func (w Whole) HasLimits(ctx context.Context, group *string) (bool, error) {
	if group == nil {
		stats, err := w.Stats(ctx)
		return stats.Flow != Flow{Paused: stats.Flow.Paused, Resumes: stats.Flow.Resumes}, err
	}
	groups, err := w.First().Groups(ctx, *group)
	return err == nil && groups[0].Own != GroupLimits{}, err
}

// Check returns why ChangeFlow would refuse the change to a queue, or nil.
func (c FlowChange) Check(limits record.Limits, queue string) error {
	_, err := c.args(limits)
	if c.Group != nil {
		err = cmp.Or(err, record.CheckGroupsIn(queue))
	}
	parts, rate := record.CountParts(queue), cmp.Or(c.Rate, &Rate{})
	checkShare := func(what string, n *int, advice string) {
		if err == nil && n != nil && *n > 0 && *n < parts {
			err = record.Invalid("the %s is %d, too little to divide among the %d parts of %q: give %[3]d or more%[5]s", what, *n, parts, queue, advice)
		}
	}
	checkShare("rate's number of starts", &rate.Starts, ", for a longer time if need be")
	checkShare("burst", &rate.Burst, "")
	checkShare("concurrency limit", c.Concurrency, "")
	checkShare("capacity", c.Capacity, "")
	return err
}

func (c FlowChange) args(limits record.Limits) (args flowArgs, err error) {
	args.Resume = c.Resume
	if c.Group != nil {
		args.OfGroups, args.Group = true, *c.Group
		if args.Group != "" || c.Resume || c.PauseUntil != nil {
			err = limits.CheckGroup(args.Group)
		}
	}
	if until := c.PauseUntil; until != nil {
		args.PauseUntil = until.String()
		if until.In < 0 {
			err = record.Invalid("the pause is %s long: give a positive time", until.In)
		}
	}
	if n := c.Concurrency; n != nil {
		args.Concurrency = strconv.Itoa(*n)
		if *n < 0 || *n > maxLimit {
			err = record.Invalid("the concurrency limit is %d: give 1 to %d, or 0 for none", *n, maxLimit)
		}
	}
	if n := c.Capacity; n != nil {
		args.Capacity = strconv.Itoa(*n)
		if c.Group != nil {
			err = record.Invalid("a capacity is for a whole queue: leave out the group")
		} else if *n < 0 || *n > maxLimit {
			err = record.Invalid("the capacity is %d: give 1 to %d, or 0 for none", *n, maxLimit)
		}
	}
	if d := c.Slack; d != nil {
		args.Slack = strconv.FormatInt(d.Milliseconds(), 10)
		if c.Group != nil {
			err = record.Invalid("slack is for a whole queue: leave out the group")
		} else if *d != 0 && (*d < time.Millisecond || *d > maxSlack) {
			err = record.Invalid("the slack is %s: give 1ms to %s, past which it saves nothing more", *d, maxSlack)
		}
	}
	if c.Rate != nil {
		rate, invalid := c.Rate.Complete(1)
		args.Rate, err = rate.encode(), cmp.Or(err, invalid)
	}
	return args, err
}

// readFlow returns the pause and the limits among the fields of meta.
func readFlow(meta map[string]string, now time.Time) Flow {
	number := func(field string) int64 {
		n, _ := strconv.ParseInt(meta[field], 10, 64)
		return n
	}
	f := Flow{
		Rate: decodeRate(meta[rateField]), Concurrency: int(number(concurrencyField)),
		Capacity: int(number(capacityField)), Slack: time.Duration(number(slackField)) * time.Millisecond,
	}
	f.setPause(number(pauseField), now)
	return f
}

// setPause takes the end of a pause, in Unix ms.
func (f *Flow) setPause(ms int64, now time.Time) {
	until := time.UnixMilli(ms)
	f.Paused = until.After(now)
	if f.Paused && until.Before(record.LastDue) {
		f.Resumes = until
	}
}

// add adds a part's share of the limits.
func (f *Flow) add(part Flow) {
	f.Rate = Rate{Starts: f.Rate.Starts + part.Rate.Starts, Per: max(f.Rate.Per, part.Rate.Per), Burst: f.Rate.Burst + part.Rate.Burst}
	f.Concurrency, f.Capacity, f.Slack = f.Concurrency+part.Concurrency, f.Capacity+part.Capacity, max(f.Slack, part.Slack)
}
