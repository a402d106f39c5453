package store

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store/lua"
)

// An Op is what a Change does. Its text is that of an outbox's column.
type Op string

// Ops.
const (
	OpSchedule   Op = "schedule"
	OpCancel     Op = "cancel"
	OpReschedule Op = "reschedule"
	OpSignal     Op = "signal"
)

// A Change is what an outbox can carry.
type Change struct {
	Op    Op
	Queue string
	// Job has only its ID for a cancel. A reschedule has its When too, and a signal its Payload.
	Job              Job
	Signal           string // its name
	Interrupt, Force bool
}

// An Outbox takes a client's changes in place of Redis.
type Outbox func(context.Context, []Change) error

// Refuse returns the error for any other change through a client that has this outbox, or nil if o is.
func (o Outbox) Refuse() error {
	if o == nil {
		return nil
	}
	return record.Invalid("this client belongs to a transaction, whose outbox can only schedule, cancel, reschedule and signal jobs by key: use the client from jobs.Open")
}

// A Row is a Change that was read from an outbox.
type Row struct {
	Mark string // no other row has the same
	Change
	// Otherwise is the dead job to store if the change is a signal, and over its job's limits.
	Otherwise Job
}

var (
	takeTokenScript = load[takeTokenArgs, lua.None]("take_token")
	forwardScript   = load[forwardArgs, forwardReply]("forward")
)

type takeTokenArgs struct{ Field, Token string }

type forwardArgs struct {
	Touch             bool // see replicas.go
	TokenField, Token string
	Forget            []string // marks
	Rows              []rowArg
}

type rowArg struct {
	Mark, Op         string
	Ticket, When     string
	Interrupt, Force bool
	Signal           string
	SignalID         string
	SignalPayload    []byte

	// The rest is for a schedule, as in scheduleOption.
	Kind                                     string
	Body, Payload, Steps                     []byte
	Format                                   int
	Replace, Debounce, DeadlineIsDelay, Dead bool
	Died                                     int64
}

type forwardReply struct{ HoldsToken bool }

// rememberRows is how long a row's mark stays if nobody says that the row is deleted.
const rememberRows = 30 * 24 * time.Hour

// ErrOvertaken means that another forwarder has taken a queue since the rows were read. Read them again.
var ErrOvertaken = errors.New("another forwarder of the outbox has taken over")

// A Forwarder applies the rows of one outbox, each once. Its caller goes round:
// read rows, Hold, Apply, delete them, Forget. It is not safe for concurrent use.
//
// A row's mark is stored with its change, so a row that was applied and not deleted is passed
// over. Once it is deleted its mark goes too. What keeps a forwarder that froze with that row
// from applying it then is a token in each queue. Only the holder can apply or forget, and only
// rows that it read while it held the token. So nobody has forgotten them since.
type Forwarder struct {
	store  *Store
	field  string            // of meta
	tokens map[string]string // by queue
}

// Forwarder returns one for the outbox with the given name.
func (s *Store) Forwarder(name string) *Forwarder {
	return &Forwarder{store: s, field: "forwarder " + name, tokens: map[string]string{}}
}

// Hold takes the tokens of the rows' queues. Unless it had them all, the rows must be read again.
func (f *Forwarder) Hold(ctx context.Context, rows []Row) (had bool, err error) {
	had = true
	for i := range rows {
		if f.tokens[rows[i].Queue] != "" {
			continue
		}
		q, token := f.store.Queue(rows[i].Queue), rand.Text()
		if _, err := try(ctx, q, takeTokenScript, &takeTokenArgs{Field: f.field, Token: token}); err != nil {
			return false, err
		}
		had, f.tokens[q.Name] = false, token
	}
	return had, nil
}

// Apply applies rows in their order, with a call for each stretch of them that has one queue.
func (f *Forwarder) Apply(ctx context.Context, rows []Row) error {
	for len(rows) > 0 {
		q, args := f.store.Queue(rows[0].Queue), forwardArgs{Touch: f.store.touch()}
		for size := 0; len(rows) > 0 && rows[0].Queue == q.Name && len(args.Rows) < maxBatch && size < maxBatchBytes; rows = rows[1:] {
			arg := rows[0].arg()
			args.Rows, size = append(args.Rows, arg), size+len(arg.Ticket)+len(arg.Body)+len(arg.Payload)+len(arg.SignalPayload)
		}
		if err := q.ensureRegistered(ctx); err != nil {
			return err
		}
		if err := f.send(ctx, q, &args); err != nil {
			return err
		}
	}
	return nil
}

func (r *Row) arg() rowArg {
	job := r.Job
	if r.Op == OpSignal {
		job = r.Otherwise
	}
	e := newEntry(job)
	arg := rowArg{
		Mark: r.Mark, Op: string(r.Op), Ticket: e.ticket, When: e.when.String(), Interrupt: r.Interrupt, Force: r.Force,
		Kind: e.kind, Body: e.body, Payload: e.apart(), Format: int(job.Format()),
	}
	if o := e.option; o != nil {
		arg.Replace, arg.Debounce, arg.DeadlineIsDelay, arg.Dead, arg.Died = o.Replace, o.Debounce, o.DeadlineIsDelay, o.Dead, o.Died
	}
	if r.Op == OpSignal {
		arg.Signal, arg.SignalID, arg.SignalPayload = r.Signal, r.Job.Field(), r.Job.Payload
	}
	return arg
}

// Forget removes the marks of rows that have been deleted.
func (f *Forwarder) Forget(ctx context.Context, rows []Row) error {
	marks := map[string][]string{}
	for i := range rows {
		marks[rows[i].Queue] = append(marks[rows[i].Queue], rows[i].Mark)
	}
	for queue, all := range marks {
		for some := range slices.Chunk(all, maxBatch) {
			if err := f.send(ctx, f.store.Queue(queue), &forwardArgs{Forget: some}); err != nil {
				return err
			}
		}
	}
	return nil
}

// send makes one attempt. After a failure the token is given up, since the call may yet arrive, and must then be refused.
func (f *Forwarder) send(ctx context.Context, q *Queue, args *forwardArgs) error {
	args.TokenField, args.Token = f.field, f.tokens[q.Name]
	var reply forwardReply
	err := f.store.conn.Try(ctx, q.void, func(c *conn.Conn) (err error) {
		reply, err = forwardScript.Run(c, q.void, args)
		if err == nil && len(args.Rows) > 0 {
			err = f.store.awaitReplicas(c)
		}
		return err
	})
	if err == nil && !reply.HoldsToken {
		err = ErrOvertaken
	}
	if err != nil {
		delete(f.tokens, q.Name)
	}
	return q.nameWrongKey(ctx, err)
}
