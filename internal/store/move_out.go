package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

// A chain of jobs moves to its kind's present name with a successor. The two names may be on two
// servers, so no script can do that at once. A worker does it in four calls:
//
//  1. It reserves the key under the new name.
//  2. It checks that its run still has the job.
//  3. It stores the successor, if the reservation is still there.
//  4. It acknowledges the run, which deletes the job.
//
// A cancel visits the new name after the old one, and ends the key's reservation. If the cancel
// removes the job before call 2, the worker stops. Otherwise the key is reserved before the cancel
// reaches the new name, so the cancel finds either the reservation or the successor.
//
// If the worker dies after call 3, the job is recovered, and Settle finds that it has a successor.

const keepReserved = time.Minute

var (
	reserveScript = load[reserveArgs, lua.None]("reserve")
	moveInScript  = load[moveInArgs, moveInReply]("move_in")
)

type reserveArgs struct{ ID, Token string }

type moveInArgs struct {
	Call               callID
	Token              string
	Kind, Ticket, When string
	Body               []byte
	Options            []scheduleOption // one or none
}

type moveInReply struct{ Stored bool }

// MoveSuccessor stores the successor that an acknowledgement asks for under another name, and
// reports whether it did. If it did not, or fails, the acknowledgement is to store the successor
// under the job's own name as usual.
func (q *Queue) MoveSuccessor(ctx context.Context, a *Ack, to record.Name) (moved bool, err error) {
	if a.Of.Group != "" && record.CountParts(to.Queue) > 1 {
		return false, nil // a queue with parts has no groups
	}
	m := q.newSuccessorMove(a, to)
	for _, call := range m.calls() {
		if goOn, err := call(ctx); !goOn || err != nil {
			return false, err
		}
	}
	return true, nil
}

// A successorMove takes one successor to another name.
type successorMove struct {
	from, to *Queue
	run      *Delivery
	next     Job
	token    string
}

func (q *Queue) newSuccessorMove(a *Ack, to record.Name) *successorMove {
	next := Job{ID: record.ID{Kind: to.Kind, Key: a.Of.Key}, Record: a.nextRecord(), When: a.When()}
	return &successorMove{from: q, to: q.store.Whole(to.Queue).For(a.Of.Key), run: a.Of, next: next, token: record.NewKey()}
}

// calls returns the first three calls. Each reports whether to go on.
func (m *successorMove) calls() []func(context.Context) (bool, error) {
	return []func(context.Context) (bool, error){m.reserve, m.checkRun, m.store}
}

func (m *successorMove) reserve(ctx context.Context) (bool, error) {
	err := m.to.ensureRegistered(ctx)
	if err == nil {
		_, err = retry(ctx, m.to, reserveScript, &reserveArgs{ID: m.next.Field(), Token: m.token})
	}
	return true, err
}

func (m *successorMove) checkRun(ctx context.Context) (bool, error) {
	own, err := m.from.Describe(ctx, m.run.ID)
	if len(own) == 0 || own[0].State != Processing || record.TicketOf(own[0].raw, own[0].ID) != m.run.Ticket {
		return false, err
	}
	m.next.Tags = own[0].Tags // a duplicate may have added some
	return true, nil
}

func (m *successorMove) store(ctx context.Context) (bool, error) {
	// With this stamp the successor is younger than its job, and older than any job that replaces
	// its job.
	e := newEntryAt(m.next, m.to.store.Limits, record.StampAfter(m.run.origin()))
	args := moveInArgs{Call: m.to.newCall(ctx), Token: m.token, Kind: e.kind, Ticket: e.ticket, When: e.when.String(), Body: e.body}
	if e.option != nil {
		args.Options = []scheduleOption{*e.option}
	}
	reply, err := change(ctx, m.to, moveInScript, &args)
	return reply.Stored, err
}

// endReservations keeps the successors of jobs that have just been cancelled from being stored.
func (s *Store) endReservations(ctx context.Context) error {
	names, err := s.queuesWith(ctx, reservedKey)
	for i := 0; i < len(names) && err == nil; i++ {
		_, err = change(ctx, s.Queue(names[i]), reserveScript, &reserveArgs{})
	}
	return err
}

// A Standing says whether a claimed job is the one that counts, among its key's jobs under all names.
type Standing int

// Standings.
const (
	Counts     Standing = iota
	Superseded          // a younger job has the key, and the claimed job has been removed
	MustWait            // an older job has the key, and is running
)

// Settle removes the older job if a key has jobs under two of its kind's names. A pool calls it
// before it runs a job of such a kind. Jobs that gather all stay, since each has items of its own.
func (q *Queue) Settle(ctx context.Context, d *Delivery, names []record.Name) (Standing, error) {
	remove := func(from *Queue, job Target) (bool, error) {
		was, err := from.cancelHere(ctx, []Target{job}, cancelOption{Located: true, Replaced: true})
		return err == nil && was[0] != "", err
	}
	for _, name := range names {
		if name == (record.Name{Queue: q.Whole().Name, Kind: d.Kind}) || d.Gather {
			continue
		}
		other := q.store.Whole(name.Queue).For(d.Key)
		found, err := other.Describe(ctx, record.ID{Kind: name.Kind, Key: d.Key})
		switch {
		case err != nil:
			return MustWait, err
		case len(found) == 0 || found[0].State == Dead || found[0].Err != nil || found[0].Gather:
		case found[0].origin() > d.origin():
			own := Stored{ID: d.ID, Record: d.Record, State: Processing, raw: d.raw}
			_, err := remove(q, own.Target())
			return Superseded, err
		case found[0].State == Processing:
			return MustWait, nil
		default:
			if removed, err := remove(other, found[0].Target()); !removed {
				return MustWait, err
			}
		}
	}
	return Counts, nil
}
