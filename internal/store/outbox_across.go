package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// Some rows of an outbox reach other queues than their own: a cancel by tag, and any change to a job
// whose kind has several names. Such a row takes several calls. The last call marks the row in its
// own queue.

// forwardAcrossQueues applies such a row. It returns a refusal if the row cannot be applied.
func (q *Queue) forwardAcrossQueues(ctx context.Context, row *Row, readAt time.Time) (refusal, err error) {
	if len(row.Formerly) > 0 {
		err := q.store.Declare(ctx, append([]record.Name{{Queue: q.Whole().Name, Kind: row.Job.Kind}}, row.Formerly...))
		if errors.Is(err, record.ErrInvalid) {
			return err, nil
		} else if err != nil {
			return nil, err
		}
	}
	if err := q.checkUnmarked(ctx, row.Mark, readAt); err != nil {
		return nil, unlessMarked(err)
	}
	if row.Op == OpCancelTag {
		return nil, unlessMarked(q.forwardTagCancel(ctx, row, readAt))
	}
	names, err := q.namesOf(ctx, row.Job.Kind)
	if err != nil {
		return nil, err
	}
	if row.Op != OpCancel {
		return q.forwardToJob(ctx, row, names, readAt)
	}
	unmarked := *row
	unmarked.Early = true
	for _, name := range visitingOrder(names) {
		if _, err := q.forwardTo(ctx, name, unmarked, located, readAt); err != nil {
			return nil, err
		}
	}
	return nil, q.markApplied(ctx, row, readAt)
}

var errMarked = errors.New("the row has been applied")

func unlessMarked(err error) error {
	if errors.Is(err, errMarked) {
		return nil
	}
	return err
}

// checkUnmarked returns errMarked if the queue has a row's mark. Unless readAt is zero, it fails if
// the row was read so long ago that its mark may have come and gone.
func (q *Queue) checkUnmarked(ctx context.Context, mark string, readAt time.Time) error {
	var (
		isMarked bool
		now      time.Time
	)
	err := q.store.conn.Try(ctx, q.void, func(c *conn.Conn) error {
		score, err := c.Do("ZSCORE", q.key(forwardedKey), mark)
		if isMarked = score != nil; err == nil {
			now, err = readClock(c)
		}
		return err
	})
	switch {
	case err == nil && isMarked:
		return errMarked
	case err == nil && !readAt.IsZero() && now.Sub(readAt) > forwardWithin:
		return ErrRowsTooOld
	default:
		return q.afterError(ctx, err)
	}
}

// markApplied stores a row's mark, and changes no job.
func (q *Queue) markApplied(ctx context.Context, row *Row, readAt time.Time) error {
	marking := Row{Mark: row.Mark, Early: row.Early, Change: Change{Op: opMark, Job: Job{how: located}}}
	_, err := q.forwardHere(ctx, []Row{marking}, readAt)
	return err
}

// forwardTo applies one of the queue's rows under a name.
func (q *Queue) forwardTo(ctx context.Context, name record.Name, row Row, how admissionFlags, readAt time.Time) (forwardReply, error) {
	at := q.store.Whole(name.Queue).For(row.Job.Key)
	row.Job.Kind, row.Job.how = name.Kind, how
	// The row's times are on the clock of its own queue's server.
	ahead, err := at.clockAheadOf(ctx, q)
	if err != nil {
		return forwardReply{}, err
	}
	readAt, row.WrittenFrom, row.WrittenBy = readAt.Add(ahead), row.WrittenFrom.Add(ahead), row.WrittenBy.Add(ahead)
	reply, err := at.forwardHere(ctx, []Row{row}, readAt)
	if reply.Stop == queueFull {
		err = at.fullError()
	}
	return reply, err
}

// forwardToJob applies a row under the name where its key is in use, or else under the row's own
// name. The queue of that name marks the row too, in case the forwarder dies before it can mark the
// row in q.
func (q *Queue) forwardToJob(ctx context.Context, row *Row, names []record.Name, readAt time.Time) (refusal, err error) {
	for _, name := range names[1:] {
		if err := q.store.Whole(name.Queue).For(row.Job.Key).checkUnmarked(ctx, row.Mark, time.Time{}); errors.Is(err, errMarked) {
			return nil, q.markApplied(ctx, row, readAt)
		} else if err != nil {
			return nil, err
		}
	}
	find := q.store.find
	if row.Op == OpSchedule {
		find = q.store.findInUse
	}
	for range maxFinds {
		found, err := find(ctx, names, []string{row.Job.Key})
		if err != nil {
			return nil, err
		}
		name, how := names[0], located
		if at, isUsed := found[row.Job.Key]; isUsed {
			name, how = at.name, located|onlyExisting
		}
		switch reply, err := q.forwardTo(ctx, name, *row, how, readAt); {
		case err != nil:
			return nil, err
		case reply.Stop == mustLocate:
		case len(reply.Refused) > 0:
			return refusals[reply.Refused[0].Why], nil
		case name.Queue == q.Whole().Name:
			return nil, nil
		default:
			if err := q.markApplied(ctx, row, readAt); err != nil {
				return nil, err
			}
			return nil, q.store.Whole(name.Queue).For(row.Job.Key).ForgetRows(ctx, []string{row.Mark})
		}
	}
	return nil, fmt.Errorf("the job of the key %.60q keeps moving between its kind's names", row.Job.Key)
}

// forwardTagCancel cancels a tag's jobs, but none that a later row has scheduled. Another forwarder
// applies later rows only once it has marked this one. So the jobs are listed first, and are
// cancelled only if the row is still unmarked, and only as they were listed.
func (q *Queue) forwardTagCancel(ctx context.Context, row *Row, readAt time.Time) error {
	_, err := q.store.emptyTag(ctx, row.Tag, func(in *Queue) (reply tagCancelReply, err error) {
		page, next, err := in.readSource(ctx, tagJobsKey, Selection{Tag: row.Tag}, Cursor{}, pageSize)
		if err == nil {
			err = q.checkUnmarked(ctx, row.Mark, readAt) // which also ends this loop, if the index has only stray entries
		}
		targets := make([]Target, len(page))
		for i := range page {
			targets[i] = page[i].Target()
		}
		if err == nil && len(targets) > 0 {
			_, err = in.Cancel(ctx, targets, row.Interrupt)
		}
		return tagCancelReply{More: next != nil}, err
	})
	if err != nil {
		return err
	}
	return q.markApplied(ctx, row, readAt)
}
