package store

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store/lua"
)

var flowScript = load[flowArgs, lua.None]("flow")

type flowArgs struct {
	Touch bool   // see replicas.go
	Field string // of meta
	Value string // "" removes it; that of a pause is a When
}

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

const (
	maxLimit   = 1_000_000_000
	maxRatePer = 366 * 24 * time.Hour
	// evenBurst is the default burst, as a time at the rate: about how exactly a pool wakes.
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

// RateUnits are the times that a rate can name by a letter.
var RateUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}

// String returns the rate without its burst: "100/s", "5/10m".
func (r Rate) String() string {
	for _, unit := range []string{"d", "h", "m", "s"} {
		if n := r.Per / RateUnits[unit]; r.Per == RateUnits[unit] {
			return fmt.Sprintf("%d/%s", r.Starts, unit)
		} else if n > 0 && r.Per%RateUnits[unit] == 0 {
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
}

// Pause lets no job start before until, nor before the end of a pause under way.
func (q *Queue) Pause(ctx context.Context, until When) error {
	return q.setFlow(ctx, pauseField, until.String())
}

// Resume ends a pause.
func (q *Queue) Resume(ctx context.Context) error { return q.setFlow(ctx, pauseField, "") }

// complete checks a rate, and gives it its default burst.
func (r Rate) complete() (Rate, error) {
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

func checkConcurrency(n int) error {
	if n < 0 || n > maxLimit {
		return record.Invalid("the concurrency limit is %d: give 1 to %d, or 0 for none", n, maxLimit)
	}
	return nil
}

// SetRate sets the rate limit.
func (q *Queue) SetRate(ctx context.Context, r Rate) error {
	r, err := r.complete()
	switch {
	case err != nil:
		return err
	case r == Rate{}:
		return q.setFlow(ctx, rateField, "")
	}
	return q.setFlow(ctx, rateField, r.encode())
}

// SetConcurrency sets how many jobs may be processing at once, or with 0 removes the limit.
func (q *Queue) SetConcurrency(ctx context.Context, n int) error {
	if err := checkConcurrency(n); err != nil {
		return err
	}
	if n == 0 {
		return q.setFlow(ctx, concurrencyField, "")
	}
	return q.setFlow(ctx, concurrencyField, strconv.Itoa(n))
}

func (q *Queue) setFlow(ctx context.Context, field, value string) error {
	if err := q.ensureRegistered(ctx); err != nil {
		return notSentError{err}
	}
	_, err := change(ctx, q, flowScript, &flowArgs{Touch: q.store.touch(), Field: field, Value: value}, nil)
	return err
}

// read takes a field of meta, if it is one of the flow's.
func (f *Flow) read(field, value string, now time.Time) {
	number, _ := strconv.ParseInt(value, 10, 64)
	switch field {
	case pauseField:
		f.setPause(number, now)
	case concurrencyField:
		f.Concurrency = int(number)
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
