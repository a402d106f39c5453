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
	readAt      time.Time
	clockErrs   map[string]error // by Redis server: the result of reading its clock in this round
	exists      map[string]bool  // whether each queue exists, for the queues that this round has asked about
	redisIsDown bool             // Redis as a whole does not answer, and not just one shard

	applied []outboxRow
	marks   map[string][]string // the marks of the applied rows, by queue
	dead    []jobs.Event
}

// A parsedRow is a row with the change that it asks for.
type parsedRow struct {
	outboxRow
	store.Row
	schedules  bool  // the row's op is to schedule a job, whether or not the row can be read
	unreadable error // why its job is dead
	err        error // of the codec, or of the search for its queue
	queueFound bool  // the row names no queue, and findQueues has given it one
}

// forward applies the rows that need not wait, in order. It makes one call for each run of
// consecutive rows with the same queue. It fails only if Redis as a whole is down, the rows were
// read too long ago, or ctx ends.
func (b *batch) forward(ctx context.Context, rows []outboxRow) error {
	parsed := make([]parsedRow, len(rows))
	for i := range rows {
		parsed[i] = b.parse(rows[i])
	}
	for len(parsed) > 0 {
		first := &parsed[0]
		if first.Queue == "" {
			b.findQueues(ctx, parsed)
		}
		b.backlog.advanceTo(first.id)
		var err error
		began, n := time.Now(), 1
		if b.mustWait(first) {
			err = b.postpone(ctx, first)
		} else {
			n, err = b.apply(ctx, b.nextRun(parsed))
		}
		if errors.Is(err, store.ErrRowsTooOld) || b.redisIsDown || ctx.Err() != nil {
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

// allQueues stands for the queue of rows that cancel a tag, so that their failure makes the rows of
// no real queue wait. The default queue keeps their marks.
const allQueues = "{all}"

// queueForMarks returns the real queue that keeps the marks of a queue's rows.
func queueForMarks(queue string) string {
	if queue == allQueues {
		return jobs.DefaultQueue
	}
	return queue
}

// findQueues finds the queue for each of the leading rows that name none: the queue that has the
// row's job. All earlier rows have been dealt with. A row whose job is in no queue goes to the
// default queue, which keeps its mark. A row whose job is in several queues becomes a dead job.
func (b *batch) findQueues(ctx context.Context, rows []parsedRow) {
	var wanted []store.Wanted
	for i := 0; i < len(rows) && rows[i].Queue == ""; i++ {
		wanted = append(wanted, store.Wanted{ID: rows[i].Job.ID, Mark: rows[i].Mark})
	}
	found, err := make([]store.Whereabouts, len(wanted)), b.backlog.lastErr
	if !b.backlog.queueRefuses(noQueue, store.OpCancel) {
		found, err = b.store.WhereAre(ctx, wanted, jobs.DefaultQueue)
	}
	for i, where := range found {
		row := &rows[i]
		queue, ambiguous := where.Queue()
		row.Queue, row.queueFound = cmp.Or(where.Applied, queue, jobs.DefaultQueue), true
		switch {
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

// nextRun returns the leading rows that one call can apply. The caller has checked that rows[0]
// need not wait.
func (b *batch) nextRun(rows []parsedRow) []parsedRow {
	for n := 1; n < len(rows); n++ {
		if rows[n].Queue != rows[0].Queue || rows[n].err != nil || rows[n].queueFound != rows[0].queueFound {
			return rows[:n]
		}
		if b.backlog.advanceTo(rows[n].id); b.mustWait(&rows[n]) {
			return rows[:n]
		}
	}
	return rows
}

// postpone leaves a row in the table for a later round. If the row is a cancel, it is also applied
// once now, if its queue allows.
func (b *batch) postpone(ctx context.Context, row *parsedRow) error {
	waiting := waitingRowOf(&row.Change)
	b.backlog.addWaiting(row.id, waiting)
	if row.Queue == noQueue || !b.backlog.mayCancelEarly(waiting) {
		return nil
	}
	early := row.Row
	early.Early = true
	_, _, err := b.send(ctx, queueForMarks(row.Queue), early)
	waiting.needsEarlyCancel = err != nil
	return err
}

// apply applies rows of one queue. It returns how many it applied, even with an error.
func (b *batch) apply(ctx context.Context, rows []parsedRow) (n int, err error) {
	queue := queueForMarks(rows[0].Queue)
	clock, err := b.redisClock(ctx, queue)
	if err = cmp.Or(err, rows[0].err); err != nil {
		return 0, err
	}
	changes := make([]store.Row, len(rows))
	for i := range rows {
		c := rows[i].Row
		c.WrittenFrom, c.WrittenBy = clock.writtenBetween(rows[i].created, &b.dbClock)
		countFrom(clock.delayStart(rows[i].created, c.WrittenBy), &c.Job)
		changes[i] = c
	}
	misnamed, err := b.countMisnamed(ctx, rows)
	if err != nil {
		return 0, err
	}
	for i, row := range rows[:misnamed] {
		why := fmt.Errorf("there is no queue %q, so the row has no job to change: check the name", record.WholeName(queue))
		if row.Job.Dead {
			why = row.unreadable
			changes[i].Op = store.OpCancel // scheduling its dead job here would create the queue
		}
		if err := b.storeDead(ctx, &row, jobs.DefaultQueue, why); err != nil {
			return 0, err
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

// countMisnamed returns how many leading rows name a queue that does not exist yet. The first row
// that schedules a job creates the queue.
func (b *batch) countMisnamed(ctx context.Context, rows []parsedRow) (n int, err error) {
	queue := rows[0].Queue
	for n < len(rows) && !rows[n].schedules && !rows[n].queueFound && queue != allQueues && len(rows[n].Formerly) == 0 {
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

// storeDead stores a row as a dead job, in a queue that need not be the row's own. The dead job has
// a mark of its own, the row's mark with a "!".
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

// send has a queue apply rows. See [store.Queue.Forward].
func (b *batch) send(ctx context.Context, queue string, rows ...store.Row) (count int, refused map[int]error, err error) {
	clock, err := b.redisClock(ctx, queue)
	if err != nil {
		return 0, nil, err
	}
	readAt, _ := clock.fromHost(b.readAt)
	return b.store.Queue(queue).Forward(ctx, rows, readAt)
}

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
		_, anyServerErr := b.store.Now(ctx)
		b.redisIsDown = anyServerErr != nil
	}
	b.clockErrs[server] = err
	return clock, err
}

// finish deletes the rows that were applied, and then has Redis forget their marks.
func (b *batch) finish(ctx context.Context, conn *sql.Conn) (err error) {
	if err := b.table.remove(ctx, conn, b.applied); err != nil {
		return err
	}
	for _, e := range b.dead {
		b.noteDead(e)
	}
	b.logDead(deadRowsWarning)
	for queue, marks := range b.marks {
		err = cmp.Or(err, b.store.Queue(queue).ForgetRows(ctx, marks))
	}
	return err
}
