package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

// An Op is what a Change does. Its text is that of an outbox's column.
type Op string

// Ops.
const (
	OpSchedule   Op = "schedule"
	OpCancel     Op = "cancel"
	OpReschedule Op = "reschedule"
	OpSignal     Op = "signal"
	// OpCancelTag is a cancel that names a tag in place of a job.
	OpCancelTag Op = "cancel tag"

	opMark Op = "mark" // changes nothing, for a row that was applied in other queues
)

// A Change is what an outbox can carry.
type Change struct {
	Op    Op
	Queue string
	// For a cancel, only Job's ID is set. A reschedule also sets its When, and a signal its
	// Payload.
	Job    Job
	Signal string // its name
	Tag    string // to cancel
	// Formerly are the former names of the job's kind, if the writer's definition has any.
	Formerly         []record.Name
	Interrupt, Force bool
}

// Each row of an outbox takes effect once. The forwarder loops: it reads rows, forwards them,
// deletes them, and tells Redis to forget their marks. A mark is a row's unique id. Any number of
// forwarders may run at once:
//
//   - A row's mark is stored with its change, so a row that was applied is skipped.
//   - A call is refused once forwardWithin has passed since its rows were read, and a mark
//     outlasts its row by more than that time. So a forwarder that froze with a row cannot apply
//     the row after its mark has gone.
//
// A direct cancel can overtake the row that schedules its job. So a queue remembers the cancels
// that found no job and, while an outbox feeds the queue, all other cancels too. A row that was
// written before a remembered cancel of its job is not applied.
const (
	// forwardWithin is how soon after they were read rows must be forwarded.
	forwardWithin    = 30 * time.Second
	keepDeletedMarks = forwardWithin + 5*time.Second
	// keepMarks is how long a row's mark stays if nobody says that the row is deleted.
	keepMarks = 30 * 24 * time.Hour

	// The latest maxRecentCancels cancels are kept, until keepCancels after the last of them.
	maxRecentCancels = 100_000
	keepCancels      = 7 * 24 * time.Hour
)

// A Row is a Change that was read from an outbox.
type Row struct {
	Mark string // the row's unique id
	Change
	// The row was written between these two times, on the clock of its queue's server.
	WrittenFrom, WrittenBy time.Time
	// Early is for a cancel that is applied ahead of its turn, and again when its turn comes.
	Early bool
}

// NeedsMemory reports whether a full Redis refuses the change.
func (c *Change) NeedsMemory() bool { return c.Op == OpSchedule || c.Op == OpSignal }

var (
	forwardScript    = load[forwardArgs, forwardReply]("forward")
	forgetRowsScript = load[forgetRowsArgs, lua.None]("forget_rows")
)

type forwardArgs struct {
	Deadline    int64 // Unix ms
	NeedsMemory bool
	Rows        []rowArg
}

type rowArg struct {
	Mark, Op                string
	Ticket, When            string
	Early, Interrupt, Force bool
	Located, Existing       bool // as in admissionFlags
	Signal                  string
	Payload                 []byte // of a signal, or of a job if that is stored externally

	// The rest is for a schedule, as in scheduleOption.
	Kind                                     string
	Body, Steps                              []byte
	Format                                   int
	Replace, Debounce, DeadlineIsDelay, Dead bool
	Died, RepeatsFor                         int64
	Gather                                   int
	WrittenFrom, WrittenBy                   int64 // Unix µs
}

type forwardReply struct {
	Count   int    // of the rows that the script processed; 0 past the deadline
	Stop    Status // queueFull or mustLocate, if that is why the next row was not processed
	Refused []refusedRow
}

type refusedRow struct {
	Row int // its index
	Why string
}

type forgetRowsArgs struct{ Marks []string }

// ErrRowsTooOld means that rows must be read again.
var ErrRowsTooOld = errors.New("the rows were read too long ago")

var errUnordered = errors.New("its key or tag was cancelled directly so close to the row's created_at that their order is unknown: " +
	"schedule it again if the cancel came first, and have created_at keep microseconds")

// Forward applies rows of the queue in their order, in one attempt. readAt is when their reading
// began, on its server's clock. It returns how many rows it processed, also after an error. For
// each of those rows that was neither applied nor marked, refused has the reason under the row's
// index.
func (q *Queue) Forward(ctx context.Context, rows []Row, readAt time.Time) (count int, refused map[int]error, err error) {
	refused = map[int]error{}
	renamedKinds := map[string]bool{}
	goesAlone := func(r *Row) bool { return r.Op == OpCancelTag || len(r.Formerly) > 0 || renamedKinds[r.Job.Kind] }
	for count < len(rows) {
		if row := &rows[count]; goesAlone(row) {
			refusal, err := q.forwardAcrossQueues(ctx, row, readAt)
			if err != nil {
				return count, refused, err
			} else if refusal != nil {
				refused[count] = refusal
			}
			count++
			continue
		}
		end := count
		for size := 0; end < min(len(rows), count+maxBatch) && size < maxBatchBytes && !goesAlone(&rows[end]); end++ {
			size += rows[end].size()
		}
		reply, err := q.forwardHere(ctx, rows[count:end], readAt)
		if err != nil {
			return count, refused, err
		}
		for _, r := range reply.Refused {
			refused[count+r.Row] = refusals[r.Why]
		}
		count += reply.Count
		switch reply.Stop {
		case queueFull:
			return count, refused, q.fullError()
		case mustLocate:
			renamedKinds[rows[count].Job.Kind] = true
		}
	}
	return count, refused, nil
}

// size returns about how many bytes the row adds to a call.
func (r *Row) size() int {
	j := &r.Job
	size := len(j.Kind) + len(j.Key) + len(j.Payload) + len(j.Group) + len(j.After) + len(j.Error)
	for _, tag := range j.Tags {
		size += len(tag)
	}
	for name, value := range j.Headers {
		size += len(name) + len(value)
	}
	return size
}

// forwardHere has one script apply as many of the leading rows as it can, in this queue.
func (q *Queue) forwardHere(ctx context.Context, rows []Row, readAt time.Time) (forwardReply, error) {
	args, schedules := forwardArgs{Deadline: readAt.Add(forwardWithin).UnixMilli()}, false
	for i := range rows {
		args.Rows = append(args.Rows, rows[i].arg(q.store.Limits))
		args.NeedsMemory, schedules = args.NeedsMemory || rows[i].NeedsMemory(), schedules || rows[i].Op == OpSchedule
	}
	if schedules {
		if err := q.readyForJobs(ctx); err != nil {
			return forwardReply{}, err
		}
	}
	reply, err := resultOf(ctx, q.store.conn.Try, q.void, func(c *conn.Conn) (forwardReply, error) {
		return confirm(c, q, forwardScript, &args)
	})
	if err == nil && reply.Count == 0 && reply.Stop == 0 {
		err = ErrRowsTooOld
	}
	return reply, q.afterError(ctx, err)
}

func (r *Row) arg(limits record.Limits) rowArg {
	job := r.Job
	if r.Op == OpSignal {
		job.Payload = nil
	}
	e := newEntry(job, limits)
	arg := rowArg{
		Mark: r.Mark, Op: string(r.Op), Ticket: e.ticket, When: e.when.String(), Early: r.Early, Interrupt: r.Interrupt, Force: r.Force,
		Located: job.how&located != 0, Existing: job.how&onlyExisting != 0,
		Kind: e.kind, Body: e.body, Payload: e.external(), Format: int(job.Format()),
		WrittenFrom: r.WrittenFrom.UnixMicro(), WrittenBy: r.WrittenBy.UnixMicro(),
	}
	if o := e.option; o != nil {
		arg.Replace, arg.Debounce, arg.DeadlineIsDelay, arg.Dead, arg.Died = o.Replace, o.Debounce, o.DeadlineIsDelay, o.Dead, o.Died
		arg.Gather = o.Gather
	}
	if r.Op == OpSignal {
		arg.Signal, arg.Payload = r.Signal, r.Job.Payload
	}
	return arg
}

// ForgetRows lets the marks of deleted rows expire, in one attempt.
func (q *Queue) ForgetRows(ctx context.Context, marks []string) error {
	for some := range slices.Chunk(marks, maxBatch) {
		if _, err := try(ctx, q, forgetRowsScript, &forgetRowsArgs{Marks: some}); err != nil {
			return err
		}
	}
	return nil
}
