package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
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
	// For a cancel, only Job's ID is set. A reschedule also sets its When, and a signal its
	// Payload.
	Job              Job
	Signal           string // its name
	Interrupt, Force bool
}

// Each row of an outbox takes effect once. The forwarder loops: it reads rows, forwards them,
// deletes them, and tells Redis to forget their marks. A mark is a row's unique id. Any number of
// forwarders may run at once:
//
//   - A row's mark is stored with its change, so a row that was applied is skipped.
//   - A call is refused once RowsLast has passed since its rows were read, and a mark outlasts its
//     row by more than that. So a forwarder that froze with a row cannot apply it after its mark has gone.
//
// A direct cancel can overtake the row that schedules its job. So a queue remembers the cancels
// that found no job and, while an outbox feeds the queue, all other cancels too. A row that was
// written before a remembered cancel of its job is not applied.
const (
	// RowsLast is for how long rows can be forwarded after they were read.
	RowsLast         = 30 * time.Second
	keepDeletedMarks = RowsLast + 5*time.Second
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
	Signal                  string
	Payload                 []byte // of a signal, or of a job if that is stored externally

	// The rest is for a schedule, as in scheduleOption.
	Kind                                     string
	Body, Steps                              []byte
	Format                                   int
	Replace, Debounce, DeadlineIsDelay, Dead bool
	Died                                     int64
	WrittenFrom, WrittenBy                   int64 // Unix µs
}

type forwardReply struct {
	Count   int // of the rows that the script processed; 0 past the deadline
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
	for count < len(rows) {
		args, schedules := forwardArgs{Deadline: readAt.Add(RowsLast).UnixMilli()}, false
		for i, size := count, 0; i < min(len(rows), count+maxBatch) && size < maxBatchBytes; i++ {
			arg := rows[i].arg()
			args.Rows, size = append(args.Rows, arg), size+len(arg.Ticket)+len(arg.Body)+len(arg.Payload)
			args.NeedsMemory, schedules = args.NeedsMemory || rows[i].NeedsMemory(), schedules || rows[i].Op == OpSchedule
		}
		if schedules {
			err = q.readyForJobs(ctx)
		}
		var reply forwardReply
		if err == nil {
			reply, err = q.runForward(ctx, &args)
		}
		if err != nil {
			return count, refused, err
		}
		for _, r := range reply.Refused {
			refused[count+r.Row] = refusals[r.Why]
		}
		count += reply.Count
	}
	return count, refused, nil
}

func (q *Queue) runForward(ctx context.Context, args *forwardArgs) (reply forwardReply, err error) {
	err = q.store.conn.Try(ctx, q.void, func(c *conn.Conn) (err error) {
		reply, err = confirm(c, q, forwardScript, args)
		return err
	})
	if err == nil && reply.Count == 0 {
		err = ErrRowsTooOld
	}
	return reply, q.afterError(ctx, err)
}

func (r *Row) arg() rowArg {
	job := r.Job
	if r.Op == OpSignal {
		job.Payload = nil
	}
	e := newEntry(job)
	arg := rowArg{
		Mark: r.Mark, Op: string(r.Op), Ticket: e.ticket, When: e.when.String(), Early: r.Early, Interrupt: r.Interrupt, Force: r.Force,
		Kind: e.kind, Body: e.body, Payload: e.external(), Format: int(job.Format()), WrittenFrom: r.WrittenFrom.UnixMicro(), WrittenBy: r.WrittenBy.UnixMicro(),
	}
	if o := e.option; o != nil {
		arg.Replace, arg.Debounce, arg.DeadlineIsDelay, arg.Dead, arg.Died = o.Replace, o.Debounce, o.DeadlineIsDelay, o.Dead, o.Died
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

var reportRelayScript = load[reportRelayArgs, lua.None]("report_relay")

type reportRelayArgs struct {
	Name  string
	State []byte
	Lasts int64 // ms
}

// relayStateLasts is how long a relay's state outlives its last report.
const relayStateLasts = 15 * time.Second

// A RelayState is what the leading relay of a source says of it. Its JSON is part of the stored format.
type RelayState struct {
	Source string        `json:"source,omitempty"`
	ID     string        `json:"id"`
	Lag    time.Duration `json:"lag_ns"`
	Error  string        `json:"error,omitempty"`
	// Reported is in Unix ms, on Redis's clock.
	Reported int64 `json:"reported"`
}

// relaysKey is a hash: the name of a relay's lock -> RelayState. It expires after the last relay's
// state does.
func (s *Store) relaysKey() string { return s.Namespace + ":relays" }

// ReportRelay stores a relay's state, in one attempt.
func (s *Store) ReportRelay(ctx context.Context, name string, state RelayState) error {
	return s.conn.Try(ctx, s.relaysKey(), func(c *conn.Conn) (err error) {
		if state.Reported, err = nowMillis(c); err != nil {
			return err
		}
		text, err := json.Marshal(state)
		if err != nil {
			return err
		}
		_, err = reportRelayScript.Run(c, s.relaysKey(), &reportRelayArgs{Name: name, State: text, Lasts: relayStateLasts.Milliseconds()})
		return err
	})
}

// ForgetRelay deletes a relay's state, in one attempt.
func (s *Store) ForgetRelay(ctx context.Context, name string) error {
	return s.conn.Try(ctx, s.relaysKey(), func(c *conn.Conn) error {
		_, err := c.Do("HDEL", s.relaysKey(), name)
		return err
	})
}

// Relays returns the states that have not expired, by source. Outboxes on several servers can have
// the same source.
func (s *Store) Relays(ctx context.Context) (states []RelayState, err error) {
	err = s.conn.Do(ctx, s.relaysKey(), func(c *conn.Conn) error {
		r := conn.Read(c.Do("HGETALL", s.relaysKey()))
		states = nil
		if !r.More() {
			return r.Err()
		}
		now, err := nowMillis(c)
		for err == nil && r.More() {
			state := RelayState{Source: r.Text()}
			if json.Unmarshal(r.Bytes(), &state) == nil && (time.Duration(now-state.Reported)*time.Millisecond).Abs() < relayStateLasts {
				states = append(states, state)
			}
		}
		return err
	})
	slices.SortFunc(states, func(a, b RelayState) int { return strings.Compare(a.Source, b.Source) })
	return states, err
}

// relayedKey is a hash of the sources from which a relay has begun to take entries, with the offset
// of each in ms.
func (s *Store) relayedKey() string { return s.Namespace + ":relayed" }

// Relayed returns the offset of the last NoteRelayed for a source, if there was one.
func (s *Store) Relayed(ctx context.Context, source string) (offset time.Duration, found bool, err error) {
	err = s.conn.Try(ctx, s.relayedKey(), func(c *conn.Conn) error {
		ms, err := redis.Int64(c.Do("HGET", s.relayedKey(), source))
		if offset, found = time.Duration(ms)*time.Millisecond, err == nil; errors.Is(err, redis.ErrNil) {
			return nil
		}
		return err
	})
	return offset, found, err
}

// NoteRelayed notes that a relay has begun to take entries from a source.
func (s *Store) NoteRelayed(ctx context.Context, source string, offset time.Duration) error {
	return s.conn.Try(ctx, s.relayedKey(), func(c *conn.Conn) error {
		_, err := c.Do("HSET", s.relayedKey(), source, offset.Milliseconds())
		return err
	})
}
