package jobs

import (
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
)

// A KindOption is a setting of [Define] or [Registry.HandleMatch].
type KindOption struct {
	queue  string
	former record.Name
	policy dispatch.Policy
	err    error // why the option's arguments are invalid
}

// Queue sets a kind's queue. Default [DefaultQueue]. Each queue has its own workers and limits.
func Queue(name string) KindOption {
	if name == "" {
		return KindOption{err: record.Invalid("the queue name is empty: give one")}
	}
	return KindOption{queue: name}
}

// Timeout sets how long a handler may run before its context ends. A handler that ignores its
// context keeps its job until it returns. Default 30 minutes.
func Timeout(d time.Duration) KindOption {
	if d <= 0 {
		return KindOption{err: record.Invalid("the timeout is %s: give a positive one", d)}
	}
	return KindOption{policy: dispatch.Policy{Timeout: d}}
}

// MaxAttempts sets how many times a job may fail before it is dead. Default 25.
func MaxAttempts(n int) KindOption {
	return KindOption{policy: dispatch.Policy{MaxAttempts: n}, err: checkAttempts(n)}
}

func checkAttempts(n int) error {
	if n < 1 || n > record.MaxAttempts {
		return record.Invalid("the number of attempts is %d: give 1 to %d", n, record.MaxAttempts)
	}
	return nil
}

// Backoff sets the delay before a retry. The delay is first after the first failure, and doubles
// with each further failure, up to most. Random jitter shortens it by up to a fifth. Default 1
// second and 6 hours.
func Backoff(first, most time.Duration) KindOption {
	if first <= 0 || most < first {
		return KindOption{err: record.Invalid("the backoff goes from %s to %s: give a positive first delay, and a larger or equal last", first, most)}
	}
	return KindOption{policy: dispatch.Policy{MinBackoff: first, MaxBackoff: most}}
}

// KeepResult sets how long a job's result is kept for [Await]. Default 1 hour.
func KeepResult(d time.Duration) KindOption {
	if d <= 0 || d > record.MaxSpan {
		return KindOption{err: record.Invalid("results are to be kept for %s: give a positive time of up to ten years", d)}
	}
	return KindOption{policy: dispatch.Policy{KeepResult: d}}
}

// An Option is a setting of one job.
type Option struct {
	set func(*Request)
	err error // why the option's arguments are invalid
}

func (r *Request) apply(opts []Option) error {
	for _, o := range opts {
		if o.err != nil {
			return o.err
		}
		after := r.After
		if o.set != nil {
			o.set(r)
		}
		if after != "" && r.After != after {
			return record.Invalid("the job is to run after both %q and %q, and can wait for one tag: give the jobs of both a tag in common", after, r.After)
		}
	}
	return nil
}

// Key gives a job a key of your own, such as an order number. Default: a random key.
//
// If the key already has a job, the existing job is kept and the receipt says [Duplicate]. A dead
// job is replaced instead, unless it has steps, signals or [UniqueFor], or is an [Ordered] job that
// the rest of its group is waiting for.
func Key(key string) Option {
	// An empty key is a bug in the caller. Using a random key instead would make a job that the
	// caller cannot cancel.
	if key == "" {
		return Option{err: record.Limits{}.CheckKey(key)}
	}
	return Option{set: func(r *Request) { r.Key = key }}
}

// Replace makes the new job replace any existing job with the same key. If the old job is running,
// its run continues, but the outcome is ignored.
func Replace() Option {
	return Option{set: func(r *Request) { r.Replace = true }}
}

// Header attaches a value that middleware and the handler can read. A job's headers can total at
// most 8 KiB.
func Header(name, value string) Option {
	return Option{set: func(r *Request) {
		if r.Headers == nil {
			r.Headers = map[string]string{}
		}
		r.Headers[name] = value
	}}
}

// JobMaxAttempts overrides [MaxAttempts] for one job.
func JobMaxAttempts(n int) Option {
	return Option{set: func(r *Request) { r.MaxAttempts = n }, err: checkAttempts(n)}
}

// JobTimeout overrides [Timeout] for one job.
func JobTimeout(d time.Duration) Option {
	if d == 0 {
		return Option{err: record.Invalid("the timeout is 0s: give a positive one")}
	}
	return Option{set: func(r *Request) { r.Timeout = d }}
}

// Urgent makes a job, once it is due, go ahead of its queue's other ready jobs. A job in a [Group]
// goes ahead of that group's ready jobs instead. The queue's pause and limits still apply to it.
// Its retries and successors are urgent too.
func Urgent() Option {
	return Option{set: func(r *Request) { r.Urgent = true }}
}

// StartBy gives a job a deadline. If any attempt would start after t, the job does not run and is
// dead with [CauseExpired]. Rescheduling the job to t or later drops the deadline.
func StartBy(t time.Time) Option {
	if t.IsZero() {
		return Option{err: record.Invalid("the deadline is the zero time.Time: set it, or give none")}
	}
	return Option{set: func(r *Request) { r.StartBy = t }}
}

// StartWithin is like [StartBy], with a deadline of d after the job's first due time.
func StartWithin(d time.Duration) Option {
	if d == 0 {
		return Option{err: record.Invalid("the job is to start within 0s: give a millisecond or more")}
	}
	return Option{set: func(r *Request) { r.StartWithin = d }}
}

// Group puts a job in a group of its queue, such as a tenant. Groups take turns, so one group's
// backlog does not delay the others, and each group can be limited or paused. The name has the same
// limits as a key. Retries and successors stay in the group.
func Group(name string) Option {
	if name == "" {
		return Option{err: record.Limits{}.CheckGroup(name)}
	}
	return Option{set: func(r *Request) { r.Group = name }}
}

// Ordered makes a job in a [Group] start only after all the group's jobs that fell due before it
// have ended. The jobs behind it wait until it is done, cancelled or expired. They keep waiting
// during its retries. They also wait while it is dead, unless it has [SkipDead]. An ordered job
// cannot be [Urgent].
func Ordered() Option {
	return Option{set: func(r *Request) { r.Ordered = true }}
}

// SkipDead lets the jobs behind an [Ordered] job start if the ordered job dies. If you retry the
// dead job later, it runs out of order.
func SkipDead() Option {
	return Option{set: func(r *Request) { r.SkipDead = true }}
}

// DebounceTimes are the arguments of [Debounce]: the durations Quiet and Most.
type DebounceTimes = record.Debounce

// Debounce makes repeated scheduling calls with the same [Key] share one job, which has the latest
// call's payload. The job is due once the duration quiet has passed since the latest call, but no
// later than the duration most after the first call. If most is 0, there is no such limit.
//
// Calls made while the job is running create one follow-up job. The follow-up starts only after
// that run has ended, and replaces any retry of the run. So Debounce(0, 0) means "run now, or again
// after this run".
//
// A debounced job can have no steps: [Step], [Sleep], [Signal.Wait] and [Job.Checkpoint] make it
// dead.
func Debounce(quiet, most time.Duration) Option {
	return Option{set: func(r *Request) { r.Debounce = &DebounceTimes{Quiet: quiet, Most: most} }}
}

// Gather makes a debounced job collect the payloads of all its scheduling calls, instead of keeping
// only the latest. Each call's payload must be a JSON array, and the handler gets one array with
// the items of all calls, in order.
//
// Every attempt gets the same items. Calls made after the job has started add their items to a
// follow-up job, which starts after the first job is done. A call for a dead job revives the job.
// The job keeps the options of its first call, and can have no deadline or successor.
//
// The items can total [Config.MaxPayload], but no more than 1 MiB. A call that does not fit is
// refused. The job becomes due at once when it has 1,000 calls, or its items reach half the limit.
func Gather() Option {
	return Option{set: func(r *Request) { r.Gather = true }}
}

// UniqueFor reserves a job's [Key] for d after the job is done, so that scheduling the key again in
// that time gives a [Duplicate]. A dead job keeps its key too. Cancelling the job frees the key,
// and [Replace] overrides the reservation.
func UniqueFor(d time.Duration) Option {
	if d == 0 {
		return Option{err: record.Invalid("the key is to stay taken for 0s: give a positive time")}
	}
	return Option{set: func(r *Request) { r.UniqueFor = d }}
}
