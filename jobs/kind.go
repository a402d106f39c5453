package jobs

import (
	"bytes"
	"cmp"
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// A Kind is a named sort of job whose arguments are a T. The arguments are stored as JSON, except
// that a Kind[[]byte] passes its bytes as they are.
type Kind[T any] struct {
	name string
	kindOptions
}

// Define returns a kind. It registers no handler and calls no server, so it suits a package-level
// variable; a bad name or option is reported when the kind is used.
func Define[T any](name string, opts ...KindOption) Kind[T] {
	k := Kind[T]{name: name, kindOptions: newKindOptions(opts)}
	if k.err == nil {
		k.err = cmp.Or(checkArgs(reflect.TypeFor[T]()), record.Limits{Name: record.MaxIDPart}.CheckNames(k.names()))
	}
	if k.err == nil && len(k.former) > 0 {
		noteRenamed(k.names())
	}
	return k
}

// checkArgs refuses a struct that JSON would silently store as {}.
func checkArgs(t reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.NumField() == 0 ||
		reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return nil
	}
	for field := range t.Fields() {
		if field.IsExported() || field.Anonymous {
			return nil
		}
	}
	return record.Invalid("%s has no exported field, so its jobs would have no arguments: begin the fields' names with a capital", t)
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
	return only(k.ScheduleMany(ctx, c, []Entry[T]{{Args: args, In: d, Options: opts}}))
}

// ScheduleAt schedules a job to run at t, or now if that has passed.
func (k Kind[T]) ScheduleAt(ctx context.Context, c Scheduler, t time.Time, args T, opts ...Option) (Receipt, error) {
	if t.IsZero() {
		return Receipt{}, changeError(errZeroTime)
	}
	return only(k.ScheduleMany(ctx, c, []Entry[T]{{Args: args, At: t, Options: opts}}))
}

// errZeroTime refuses the zero time, which is far more often an unset field than a way to say
// "now".
var errZeroTime = record.Invalid("the time is the zero time.Time: set it, or give a delay of 0 for now")

func only(receipts []Receipt, err error) (Receipt, error) {
	if len(receipts) == 0 {
		return Receipt{}, err
	}
	return receipts[0], err
}

// An Entry is one job of [Kind.ScheduleMany].
type Entry[T any] struct {
	Args T
	Key  string // "" is generated
	// At is the due time. If At is zero, the job is due after the delay In. If both are zero, it is
	// due now.
	At      time.Time
	In      time.Duration
	Options []Option
}

// ScheduleMany schedules any number of jobs in few round trips. Receipts and
// errors are those of [Client.Schedule].
func (k Kind[T]) ScheduleMany(ctx context.Context, c Scheduler, entries []Entry[T]) ([]Receipt, error) {
	if k.err != nil {
		return nil, changeError(k.badOption())
	}
	requests := make([]Request, len(entries))
	for i := range entries {
		if err := k.fill(&requests[i], &entries[i]); err != nil {
			return nil, changeError(numbered(err, i, len(entries)))
		}
	}
	return c.Schedule(ctx, requests...)
}

func (k Kind[T]) fill(r *Request, e *Entry[T]) error {
	payload, err := encode(e.Args)
	*r = Request{Ref: k.Ref(e.Key), Payload: payload, At: e.At, In: e.In}
	for _, o := range e.Options {
		if err == nil && o.apply != nil {
			err = o.apply(r)
		}
	}
	return err
}

func (k Kind[T]) badOption() error {
	if k.err == nil {
		return nil
	}
	return fmt.Errorf("the kind %q: %w", k.name, k.err)
}

// Cancel removes the kind's job with the given key. See [Client.Cancel].
func (k Kind[T]) Cancel(ctx context.Context, c Scheduler, key string, opts ...CancelOption) (CancelResult, error) {
	if k.err != nil {
		return CancelResult{}, changeError(k.badOption())
	}
	return c.Cancel(ctx, k.Ref(key), opts...)
}

// RescheduleIn makes the kind's job with the given key due after d. See [Client.RescheduleIn].
func (k Kind[T]) RescheduleIn(ctx context.Context, c Scheduler, key string, d time.Duration, opts ...RescheduleOption) (RescheduleResult, error) {
	if k.err != nil {
		return RescheduleResult{}, changeError(k.badOption())
	}
	return c.RescheduleIn(ctx, k.Ref(key), d, opts...)
}

// RescheduleAt makes the kind's job with the given key due at t. See [Client.RescheduleIn].
func (k Kind[T]) RescheduleAt(ctx context.Context, c Scheduler, key string, t time.Time, opts ...RescheduleOption) (RescheduleResult, error) {
	if k.err != nil {
		return RescheduleResult{}, changeError(k.badOption())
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
		return job, false, k.badOption()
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

func encode[T any](args T) ([]byte, error) {
	if raw, ok := any(&args).(*[]byte); ok {
		return *raw, nil
	}
	payload, err := json.Marshal(&args)
	if err != nil {
		return nil, record.Invalid("the arguments cannot be written as JSON: %v", err)
	}
	return payload, nil
}

// decode unmarshals payload into args. It accepts an empty payload as the zero T, so that a job
// needs no payload.
func decode[T any](payload []byte, args *T) error {
	if raw, ok := any(args).(*[]byte); ok {
		*raw = payload
		return nil
	}
	if len(payload) == 0 {
		return nil
	}
	if err := json.Unmarshal(payload, args); err != nil && !isEmptyObjectOfPHP[T](payload) {
		return fmt.Errorf("the payload does not decode as %T: %w", *args, err)
	}
	if name, fits := anyMemberFits(payload, args); !fits {
		return fmt.Errorf("the payload does not decode as %T: no member fits a field, not even %.60q: check the names and json tags", *args, name)
	}
	return nil
}

// isEmptyObjectOfPHP reports whether a payload is [], as PHP writes an empty map, and T takes an object.
func isEmptyObjectOfPHP[T any](payload []byte) bool {
	return string(payload) == "[]" && json.Unmarshal([]byte("{}"), new(T)) == nil
}

// anyMemberFits reports false, with a member's name, if the payload is an object of which a struct
// would take nothing. Its handler would otherwise run with empty arguments.
func anyMemberFits[T any](payload []byte, decoded *T) (name string, fits bool) {
	v := reflect.ValueOf(decoded).Elem()
	for v.Kind() == reflect.Pointer && !v.IsNil() {
		v = v.Elem()
	}
	var members map[string]json.RawMessage
	if v.Kind() != reflect.Struct || v.NumField() == 0 || !v.IsZero() || json.Unmarshal(payload, &members) != nil {
		return "", true
	}
	for _, name = range slices.Sorted(maps.Keys(members)) {
		alone, _ := json.Marshal(map[string]json.RawMessage{name: members[name]}) // it was JSON a moment ago
		d := json.NewDecoder(bytes.NewReader(alone))
		d.DisallowUnknownFields()
		if d.Decode(new(T)) == nil {
			return "", true
		}
	}
	return name, len(members) == 0
}
