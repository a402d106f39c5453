package jobs

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
)

// A Kind is a named type of job whose arguments have the type T. The arguments are stored as JSON,
// except that a Kind[[]byte] passes its bytes as they are.
type Kind[T any] struct {
	name, queue string
	isPattern   bool // name is a pattern of Registry.HandleMatch
	policy      dispatch.Policy
	// names has the present name and then the former names. It is nil if there are no former names.
	names []record.Name
	err   error // the first mistake in the definition
}

// Define returns a kind. It registers no handler and calls no server, so it can initialize a
// package-level variable. A bad name or option is reported when the kind is used.
func Define[T any](name string, opts ...KindOption) Kind[T] {
	k := newKind[T](name, opts)
	k.err = cmp.Or(k.err, checkArgs(reflect.TypeFor[T]()), record.Limits{Name: record.MaxIDPart}.CheckNames(k.names))
	if k.err == nil && k.names != nil {
		noteRenamed(k.names)
	}
	return k
}

func newKind[T any](name string, opts []KindOption) Kind[T] {
	k := Kind[T]{name: name, queue: DefaultQueue}
	for _, o := range opts {
		k.queue, k.policy, k.err = cmp.Or(o.queue, k.queue), o.policy.Or(k.policy), cmp.Or(k.err, o.err)
		if o.former.Kind != "" {
			k.names = append(k.names, o.former)
		}
	}
	if k.names != nil {
		k.names = slices.Insert(k.names, 0, record.Name{Queue: k.queue, Kind: name})
	}
	return k
}

// Name returns the kind's name.
func (k Kind[T]) Name() string { return k.name }

// Queue returns the kind's queue.
func (k Kind[T]) Queue() string { return k.queue }

// Ref returns the identity of the kind's job with the given key.
func (k Kind[T]) Ref(key string) Ref { return Ref{Queue: k.queue, Kind: k.name, Key: key} }

// Schedule schedules a job to run now.
func (k Kind[T]) Schedule(ctx context.Context, c Scheduler, args T, opts ...Option) (Receipt, error) {
	return k.ScheduleIn(ctx, c, 0, args, opts...)
}

// ScheduleIn schedules a job to run after d, as measured by Redis's clock.
func (k Kind[T]) ScheduleIn(ctx context.Context, c Scheduler, d time.Duration, args T, opts ...Option) (Receipt, error) {
	return firstReceipt(k.ScheduleMany(ctx, c, []Entry[T]{{Args: args, In: d, Options: opts}}))
}

// ScheduleAt schedules a job to run at t, or now if that has passed.
func (k Kind[T]) ScheduleAt(ctx context.Context, c Scheduler, t time.Time, args T, opts ...Option) (Receipt, error) {
	if t.IsZero() {
		return Receipt{}, changeError(errZeroTime)
	}
	return firstReceipt(k.ScheduleMany(ctx, c, []Entry[T]{{Args: args, At: t, Options: opts}}))
}

// errZeroTime refuses the zero time, which is far more often an unset field than a way to say
// "now".
var errZeroTime = record.Invalid("the time is the zero time.Time: set it, or give a delay of 0 for now")

func firstReceipt(receipts []Receipt, err error) (Receipt, error) {
	if len(receipts) == 0 {
		return Receipt{}, err
	}
	return receipts[0], err
}

// An Entry is one job of [Kind.ScheduleMany].
type Entry[T any] struct {
	Args T
	Key  string // if empty, a random key is generated
	// At is the due time. If At is zero, the job is due after the delay In. If both are zero, it is
	// due now.
	At      time.Time
	In      time.Duration
	Options []Option
}

// ScheduleMany schedules any number of jobs in few round trips. It returns receipts and errors in
// the same way as [Client.Schedule].
func (k Kind[T]) ScheduleMany(ctx context.Context, c Scheduler, entries []Entry[T]) ([]Receipt, error) {
	if k.err != nil {
		return nil, changeError(k.definitionError())
	}
	requests := make([]Request, len(entries))
	for i := range entries {
		if err := k.fill(&requests[i], &entries[i]); err != nil {
			return nil, changeError(withPosition(err, i, len(entries)))
		}
	}
	return c.Schedule(ctx, requests...)
}

func (k Kind[T]) fill(r *Request, e *Entry[T]) error {
	payload, err := encode(e.Args)
	*r = Request{Ref: k.Ref(e.Key), Payload: payload, At: e.At, In: e.In}
	return cmp.Or(err, r.apply(e.Options))
}

func (k Kind[T]) definitionError() error {
	if k.err == nil {
		return nil
	}
	return fmt.Errorf("the kind %q: %w", k.name, k.err)
}

// Cancel removes the kind's job with the given key. See [Client.Cancel].
func (k Kind[T]) Cancel(ctx context.Context, c Scheduler, key string, opts ...CancelOption) (CancelResult, error) {
	if k.err != nil {
		return CancelResult{}, changeError(k.definitionError())
	}
	return c.Cancel(ctx, k.Ref(key), opts...)
}

// RescheduleIn makes the kind's job with the given key due after d. See [Client.RescheduleIn].
func (k Kind[T]) RescheduleIn(ctx context.Context, c Scheduler, key string, d time.Duration, opts ...RescheduleOption) (RescheduleResult, error) {
	if k.err != nil {
		return RescheduleResult{}, changeError(k.definitionError())
	}
	return c.RescheduleIn(ctx, k.Ref(key), d, opts...)
}

// RescheduleAt makes the kind's job with the given key due at t. See [Client.RescheduleIn].
func (k Kind[T]) RescheduleAt(ctx context.Context, c Scheduler, key string, t time.Time, opts ...RescheduleOption) (RescheduleResult, error) {
	if k.err != nil {
		return RescheduleResult{}, changeError(k.definitionError())
	}
	return c.RescheduleAt(ctx, k.Ref(key), t, opts...)
}

// A Stored is a job as it was when read, with its arguments decoded.
type Stored[T any] struct {
	Info
	Args T
}

// Get returns the kind's job with the given key, if there is one.
func (k Kind[T]) Get(ctx context.Context, c *Client, key string) (job Stored[T], found bool, err error) {
	if k.err != nil {
		return job, false, k.definitionError()
	}
	job.Info, found, err = c.Get(ctx, k.Ref(key))
	if !found {
		return job, false, err
	}
	payload := job.Payload
	if job.Defect == DefectUndecodable {
		payload, err = c.store.Codec.Decode(payload) // again, for its error
	}
	if err == nil {
		err = decode(payload, &job.Args)
	}
	return job, found, err
}
