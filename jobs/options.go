package jobs

import (
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
)

// A KindOption is a setting of [Define] or [Registry.HandleMatch].
type KindOption struct{ apply func(*settings) error }

type settings struct {
	queue  string
	policy dispatch.Policy
	err    error // the first bad option
}

func newSettings(opts []KindOption) settings {
	s := settings{queue: DefaultQueue}
	for _, o := range opts {
		if o.apply != nil && s.err == nil {
			s.err = o.apply(&s)
		}
	}
	return s
}

// Queue sets a kind's queue. Default [DefaultQueue]. Each queue has its own workers and limits.
func Queue(name string) KindOption {
	return KindOption{func(s *settings) error {
		if name == "" {
			return record.Invalid("the queue name is empty: give one")
		}
		s.queue = name
		return nil
	}}
}

// Timeout sets how long a handler may run before its context ends and the attempt fails. Default 30 minutes.
func Timeout(d time.Duration) KindOption {
	return KindOption{func(s *settings) error {
		s.policy.Timeout = d
		if d <= 0 {
			return record.Invalid("the timeout is %s: give a positive one", d)
		}
		return nil
	}}
}

// MaxAttempts sets how often a job may fail before it is dead. Default 25.
func MaxAttempts(n int) KindOption {
	return KindOption{func(s *settings) error {
		s.policy.MaxAttempts = n
		return checkAttempts(n)
	}}
}

func checkAttempts(n int) error {
	if n < 1 || n > record.MaxAttempts {
		return record.Invalid("the number of attempts is %d: give 1 to %d", n, record.MaxAttempts)
	}
	return nil
}

// Backoff sets the delay after the first failure, and the most that it doubles
// to. Jitter takes up to a fifth off. Default 1 second and 6 hours.
func Backoff(first, most time.Duration) KindOption {
	return KindOption{func(s *settings) error {
		s.policy.MinBackoff, s.policy.MaxBackoff = first, most
		if first <= 0 || most < first {
			return record.Invalid("the backoff goes from %s to %s: give a positive first delay, and a larger or equal last", first, most)
		}
		return nil
	}}
}

// KeepResult sets how long a job's result is kept for [Await]. Default 1 hour.
func KeepResult(d time.Duration) KindOption {
	return KindOption{func(s *settings) error {
		s.policy.KeepResult = d
		if d <= 0 || d > record.MaxSpan {
			return record.Invalid("results are to be kept for %s: give a positive time of up to ten years", d)
		}
		return nil
	}}
}

// An Option is a setting of one job.
type Option struct{ apply func(*Request) error }

// Key gives a job a key of your own, such as an order number. Scheduling a key
// that has a job keeps that job, unless it is dead. Default: a random key.
func Key(key string) Option {
	return Option{func(r *Request) error {
		// An empty key is a bug of the caller's. A random one in its place would
		// make a job that cannot be cancelled.
		r.Key = key
		if key == "" {
			return record.Limits{}.CheckKey(key)
		}
		return nil
	}}
}

// Replace makes a job take the place of the one its key has. If that one is
// running it runs on, but its outcome is ignored.
func Replace() Option {
	return Option{func(r *Request) error {
		r.Replace = true
		return nil
	}}
}

// Header attaches a value that middleware and the handler can read. A job's headers can take 8 KiB.
func Header(name, value string) Option {
	return Option{func(r *Request) error {
		if r.Headers == nil {
			r.Headers = map[string]string{}
		}
		r.Headers[name] = value
		return nil
	}}
}

// JobMaxAttempts overrides [MaxAttempts] for one job.
func JobMaxAttempts(n int) Option {
	return Option{func(r *Request) error {
		r.MaxAttempts = n
		return checkAttempts(n)
	}}
}

// Urgent makes a job, once it is due, go ahead of its queue's other ready jobs or, if it has a [Group], of that group's.
// The queue's pause and limits still hold for it. Its retries and successors are urgent too.
func Urgent() Option {
	return Option{func(r *Request) error {
		r.Urgent = true
		return nil
	}}
}

// StartBy gives a job a deadline. If a worker's turn to take it comes after t,
// on any attempt, the job is dead with [CauseExpired] instead of running.
// Rescheduling it to t or later drops the deadline.
func StartBy(t time.Time) Option {
	return Option{func(r *Request) error {
		r.StartBy = t
		if t.IsZero() {
			return record.Invalid("the deadline is the zero time.Time: set it, or give none")
		}
		return nil
	}}
}

// StartWithin is [StartBy] with the time d after the job is first due.
func StartWithin(d time.Duration) Option {
	return Option{func(r *Request) error {
		r.StartWithin = d
		if d == 0 {
			return record.Invalid("the job is to start within 0s: give a millisecond or more")
		}
		return nil
	}}
}

// Group puts a job in a group of its queue, such as a tenant. Groups take turns, so
// one's backlog does not delay the others, and each can be limited or paused. The
// name has the limits of a key. Retries and successors stay in the group.
func Group(name string) Option {
	return Option{func(r *Request) error {
		r.Group = name
		if name == "" {
			return record.Limits{}.CheckGroup(name)
		}
		return nil
	}}
}

// Ordered makes a job of a [Group] start only when all that fell due before it have
// ended. Until it is done, dead or cancelled it holds back all behind it, also while
// it waits for a retry. It cannot be [Urgent].
func Ordered() Option {
	return Option{func(r *Request) error {
		r.Ordered = true
		return nil
	}}
}

// DebounceTimes are the arguments of [Debounce]: the durations Quiet and Most.
type DebounceTimes = record.Debounce

// Debounce makes the calls for one [Key] share a job. The latest payload wins, and the job
// is due quiet after the latest call, but no later than most after the first (0: no bound).
//
// Calls during a run leave one follow-up. It starts only after that run has ended, and
// takes the place of its retry. So Debounce(0, 0) is "now, or again after this run".
//
// A debounced job can have no steps: [Step], [Sleep], [Signal.Wait] and [Job.Checkpoint] make it dead.
func Debounce(quiet, most time.Duration) Option {
	return Option{func(r *Request) error {
		r.Debounce = &DebounceTimes{Quiet: quiet, Most: most}
		return nil
	}}
}

// UniqueFor keeps a job's [Key] taken for d after the job is done, so that a repeated
// event is a [Duplicate]. A job that dies or is cancelled frees its key, and [Replace] overrides it.
func UniqueFor(d time.Duration) Option {
	return Option{func(r *Request) error {
		r.UniqueFor = d
		if d == 0 {
			return record.Invalid("the key is to stay taken for 0s: give a positive time")
		}
		return nil
	}}
}
