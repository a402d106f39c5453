package relay

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
)

// A batch is the rows of one round, on their way to Redis.
type batch struct {
	*forwarder
	readAt    time.Time
	clockErrs map[string]error // by Redis server: the result of reading its clock in this round
	exists    map[string]bool  // whether each queue exists, for the queues that this round has asked about

	applied []outboxRow
	marks   map[string][]string // the marks of the applied rows, by queue
	dead    []jobs.Event
}

// A parsedRow is a row with what it asks for.
type parsedRow struct {
	outboxRow
	store.Row
	schedules  bool  // the row's op is to schedule a job, whether or not the row can be read
	unreadable error // why its job is dead
	err        error // of the codec, or of the search for its queue
	// isPlaced says that the row names no queue, and that findQueues has given it one.
	isPlaced bool
}

// forward applies the rows that need not wait, in order. It makes one call for each stretch of
// consecutive rows with the same queue. It fails only if Redis as a whole is away, the rows were
// read too long ago, or ctx ends.
func (b *batch) forward(ctx context.Context, rows []outboxRow) error {
	b.marks = map[string][]string{}
	parsed := make([]parsedRow, len(rows))
	for i := range rows {
		parsed[i] = b.parse(rows[i])
	}
	for len(parsed) > 0 {
		first := &parsed[0]
		if first.Queue == "" {
			b.findQueues(ctx, parsed)
		}
		b.backlog.passUpTo(first.id)
		var err error
		began, n := time.Now(), 1
		if b.mustWait(first) {
			err = b.wait(ctx, first)
		} else {
			n, err = b.apply(ctx, b.stretch(parsed))
		}
		if errors.Is(err, store.ErrRowsTooOld) || errors.As(err, new(*outageError)) || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		} else if err != nil {
			b.backlog.fail(first.Queue, err, time.Since(began))
		}
		parsed = parsed[n:]
	}
	return nil
}

// noQueue stands for the queue of rows that name none, while the search for their jobs fails.
const noQueue = "{unnamed}"

// allQueues stands for the queue of rows that cancel a tag. If they fail, no queue's other rows wait
// for that. The default queue keeps their marks.
const allQueues = "{all}"

func keeperOf(queue string) string {
	if queue == allQueues {
		return jobs.DefaultQueue
	}
	return queue
}

// findQueues gives the leading rows that name no queue the one queue that has their job. All rows
// before them have had their turn. A row whose job is in no queue goes to the default queue, which
// keeps its mark.
func (b *batch) findQueues(ctx context.Context, rows []parsedRow) {
	var wanted []store.Wanted
	for i := 0; i < len(rows) && rows[i].Queue == ""; i++ {
		wanted = append(wanted, store.Wanted{ID: rows[i].Job.ID, Mark: rows[i].Mark})
	}
	found, err := make([]store.Whereabouts, len(wanted)), b.backlog.lastErr
	if !b.backlog.isClosed(noQueue, store.OpCancel) {
		found, err = b.store.WhereAre(ctx, wanted, jobs.DefaultQueue)
	}
	for i, where := range found {
		row := &rows[i]
		queue, ambiguous := where.Queue()
		switch row.Queue, row.isPlaced = cmp.Or(where.Applied, queue, jobs.DefaultQueue), true; {
		case where.Applied != "" || queue != "":
		case ambiguous != nil:
			row.Op, row.unreadable = store.OpSchedule, ambiguous
			row.Job, row.err = b.deadJob(row, ambiguous)
			row.schedules = true
		case err != nil: // a queue that cannot be read may have the job
			row.Queue, row.err = noQueue, err
		}
	}
}

func (b *batch) mustWait(row *parsedRow) bool {
	return len(b.backlog.failures)+len(b.backlog.blockers) > 0 && b.backlog.mustWait(waitingRowOf(&row.Change))
}

// stretch returns the leading rows that one call can apply. The caller has checked that rows[0]
// need not wait.
func (b *batch) stretch(rows []parsedRow) []parsedRow {
	for n := 1; n < len(rows); n++ {
		if rows[n].Queue != rows[0].Queue || rows[n].err != nil || rows[n].isPlaced != rows[0].isPlaced {
			return rows[:n]
		}
		if b.backlog.passUpTo(rows[n].id); b.mustWait(&rows[n]) {
			return rows[:n]
		}
	}
	return rows
}

// wait leaves a row in the table for a later round. If the row is a cancel, wait also applies it
// once now, if its queue allows.
func (b *batch) wait(ctx context.Context, row *parsedRow) error {
	waiting := waitingRowOf(&row.Change)
	b.backlog.wait(row.id, waiting)
	if row.Queue == noQueue || !b.backlog.mayCancelEarly(waiting) {
		return nil
	}
	early := row.Row
	early.Early = true
	_, _, err := b.send(ctx, keeperOf(row.Queue), early)
	waiting.cancelsEarly = err != nil
	return err
}

// apply applies rows of one queue. It returns how many it applied, even with an error.
func (b *batch) apply(ctx context.Context, rows []parsedRow) (n int, err error) {
	queue := keeperOf(rows[0].Queue)
	clock, err := b.redisClock(ctx, queue)
	if err = cmp.Or(err, rows[0].err); err != nil {
		return 0, err
	}
	changes := make([]store.Row, len(rows))
	for i := range rows {
		c := rows[i].Row
		c.WrittenFrom, c.WrittenBy = clock.written(rows[i].created, &b.clock)
		countFrom(clock.start(rows[i].created, c.WrittenBy), &c.Job)
		changes[i] = c
	}
	misnamed, err := b.withoutQueue(ctx, rows)
	if err != nil {
		return 0, err
	}
	for _, row := range rows[:misnamed] {
		why := fmt.Errorf("there is no queue %q, so the row has no job to change: check the name", record.WholeName(queue))
		if row.Job.Dead {
			why = row.unreadable
		}
		if err := b.storeDead(ctx, &row, jobs.DefaultQueue, why); err != nil {
			return 0, err
		}
	}
	for i := range misnamed {
		if rows[i].Job.Dead { // scheduling its dead job here would create the queue
			changes[i].Op = store.OpCancel
		}
	}

	count, refused, err := b.send(ctx, queue, changes...)
	for i := range count {
		if why := refused[i]; why != nil {
			if err := b.storeDead(ctx, &rows[i], queue, why); err != nil {
				return i, err
			}
		} else if rows[i].Job.Dead && i >= misnamed {
			b.dead = append(b.dead, deadEvent(queue, rows[i].Job, time.Now()))
		}
		delete(b.backlog.waiting, rows[i].id)
		b.applied, b.marks[queue] = append(b.applied, rows[i].outboxRow), append(b.marks[queue], rows[i].Mark)
	}
	return count, err
}

// withoutQueue returns how many leading rows name a queue that does not exist yet. The first row
// that schedules a job creates the queue.
func (b *batch) withoutQueue(ctx context.Context, rows []parsedRow) (n int, err error) {
	queue := rows[0].Queue
	for n < len(rows) && !rows[n].schedules && !rows[n].isPlaced && queue != allQueues && len(rows[n].Formerly) == 0 {
		n++
	}
	if n > 0 && !b.exists[queue] {
		b.exists[queue], err = b.store.Queue(queue).Exists(ctx)
	}
	if b.exists[queue] || err != nil {
		return 0, err
	}
	return n, nil
}

// storeDead stores a row as a dead job, in a queue that need not be its own.
func (b *batch) storeDead(ctx context.Context, row *parsedRow, queue string, why error) error {
	dead, err := b.deadJob(row, why)
	if queue = partFor(queue, dead.Key); err == nil {
		_, _, err = b.send(ctx, queue, store.Row{Mark: row.Mark + "!", Change: store.Change{Op: store.OpSchedule, Queue: queue, Job: dead}})
	}
	if err == nil {
		b.dead, b.marks[queue] = append(b.dead, deadEvent(queue, dead, time.Now())), append(b.marks[queue], row.Mark+"!")
	}
	return err
}

func (b *batch) send(ctx context.Context, queue string, rows ...store.Row) (count int, refused map[int]error, err error) {
	clock, err := b.redisClock(ctx, queue)
	if err != nil {
		return 0, nil, err
	}
	readAt, _ := clock.at(b.readAt)
	return b.store.Queue(queue).Forward(ctx, rows, readAt)
}

// An outageError says that Redis as a whole is away, and not one shard.
type outageError struct{ error }

func (e *outageError) Unwrap() error { return e.error }

// redisClock returns the clock of a queue's server, which each round reads once.
func (b *batch) redisClock(ctx context.Context, queue string) (*redisClock, error) {
	q := b.store.Queue(queue)
	server, err := q.Server(ctx)
	if b.redisClocks[server] == nil {
		b.redisClocks[server] = &redisClock{}
	}
	clock := b.redisClocks[server]
	if earlier, asked := b.clockErrs[server]; asked {
		return clock, earlier
	}
	if err == nil {
		err = clock.read(func() (time.Time, error) { return q.Now(ctx) })
	}
	if err != nil {
		if _, wholeErr := b.store.Now(ctx); wholeErr != nil {
			err = &outageError{err}
		}
	}
	b.clockErrs[server] = err
	return clock, err
}

// finish deletes the rows that were applied, and then has Redis forget their marks.
func (b *batch) finish(ctx context.Context, conn *sql.Conn) (err error) {
	if err := b.table.remove(ctx, conn, b.applied, b.maxJob()); err != nil {
		return err
	}
	reportDeadRows(b.store, b.events, b.dead)
	for queue, marks := range b.marks {
		err = cmp.Or(err, b.store.Queue(queue).ForgetRows(ctx, marks))
	}
	return err
}
