package relay

import (
	"context"
	"errors"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay/internal/foreignset"
)

// Zset turns the members of a sorted set into jobs as they fall due, until ctx
// ends. It outlasts outages, and returns an error only for a wrong cfg. That includes neither
// Offset nor NoOffset, if the set had an Offset before, or is new and all its members are overdue.
//
//	The member is                        Kind      Payload
//	a map with "class" and "args"        class     args, as JSON
//	other JSON, or text                  cfg.Kind  the member
//	other data from PHP's serialize      cfg.Kind  the member, as JSON
//	unreadable, or over the size limit   cfg.Kind  the member, in a dead job
//
// A job whose payload is not the whole member keeps the member too, as [jobs.Job.Original].
//
// The key is the value at cfg.KeyFrom, or else the member's "id", or else the member (hashed if
// long), "@" and its score. If the job of another member or score still has that id as its key, "@"
// and a suffix are added, so that both jobs run. [jobs.Client.Find] finds any of these keys by the
// part before the "@".
func Zset(ctx context.Context, c *jobs.Client, cfg ZsetConfig) error {
	z, err := newZsetRelay(c, cfg)
	if err != nil {
		return err
	}
	defer z.logDead(deadMembersWarning)
	ctx, z.refuse = context.WithCancelCause(ctx)
	defer z.refuse(nil)
	err = z.run(ctx, z.source, z.relayBatch)
	if refusal := context.Cause(ctx); errors.Is(refusal, record.ErrInvalid) {
		return refusal
	}
	return err
}

const (
	deadMembersWarning = "members that cannot be read are now dead jobs"
	// warnDeadEvery keeps a flood of unreadable members from flooding the log.
	warnDeadEvery = 10 * time.Second
	// warnDoubtEvery is how often the log tells of members whose scores are in doubt.
	warnDoubtEvery = 10 * time.Minute
)

type zsetRelay struct {
	loop
	set    *foreignset.Set
	queue  destination
	reader memberReader

	offset        time.Duration
	offsetIsGiven bool
	offsetChecked bool                    // checkOffset has passed, and Redis has noted the offset
	refuse        context.CancelCauseFunc // ends the relay with an error

	// stored are the members whose jobs are stored but which are still in the set. The relay reads
	// nothing more until they are removed: if removal kept failing, their jobs would otherwise run
	// again and again.
	stored []foreignset.Member

	hasRead                 bool // the set has been read at least once
	warnedDead, warnedDoubt time.Time
}

func (z *zsetRelay) relayBatch(ctx context.Context) (progress, error) {
	if z.deadCount > 0 && time.Since(z.warnedDead) > warnDeadEvery {
		z.logDead(deadMembersWarning)
		z.warnedDead = time.Now()
	}
	if err := z.removeStored(ctx); err != nil || z.events.Behind() {
		return progress{skipped: true}, err
	}
	view, err := z.set.Due(ctx)
	if err != nil {
		return progress{}, err
	}
	z.warnIfIdle(view)
	if !z.offsetChecked && view.Size > 0 {
		if err := z.checkOffset(ctx, view); !z.offsetChecked {
			return progress{skipped: true}, err
		}
	}
	if len(view.Members) == 0 {
		return progress{}, nil
	}
	n, err := z.queue.room(ctx, len(view.Members))
	if view.Members = view.Members[:n]; err == nil {
		err = z.schedule(ctx, view)
	}
	if err != nil {
		return progress{}, err
	}
	z.stored = view.Members
	waited := max(view.Now.Sub(view.Members[len(view.Members)-1].Due), 0)
	return progress{more: view.Due > len(view.Members), waited: waited}, z.removeStored(ctx)
}

// longOverdue is how long a member must have been due for its score to look like a time of creation.
const longOverdue = time.Minute

// checkOffset looks at the first members that this relay sees, and ends the relay if the offset
// seems to have been forgotten. Were the scores times of creation, every open order would be closed
// at once.
func (z *zsetRelay) checkOffset(ctx context.Context, view foreignset.View) error {
	lastOffset, hasRelayed, err := z.store.Relayed(ctx, z.source)
	if err != nil {
		return err
	}
	if lastOffset != 0 && !z.offsetIsGiven {
		z.refuse(record.Invalid("the set was last relayed with an offset of %s, and now with none: "+
			"give --offset again, or --offset 0 if its scores are now due times (Offset or NoOffset in Go)", textfmt.FormatRounded(lastOffset)))
		return nil
	}
	allDue := view.Due > 0 && view.Due == view.Size-view.Doubtful
	if !hasRelayed && !z.offsetIsGiven && allDue && view.Now.Sub(view.Members[0].Due) > longOverdue {
		z.refuse(record.Invalid("all of the set's %d members are overdue, the first by %s, so their scores may be times of creation: "+
			"give --offset, or --offset 0 if they are due times (Offset or NoOffset in Go)", view.Due, textfmt.FormatRounded(view.Now.Sub(view.Members[0].Due))))
		return nil
	}
	err = z.store.NoteRelayed(ctx, z.source, z.offset)
	z.offsetChecked = err == nil
	return err
}

// warnIfIdle logs the reasons why a relay might otherwise sit idle with no explanation: an empty
// set, or scores in doubt.
func (z *zsetRelay) warnIfIdle(view foreignset.View) {
	if view.Size == 0 && !z.hasRead {
		z.log.Warn("the set is empty or absent: if it should have members, check the database number, and any prefix that the producer's client adds")
	}
	z.hasRead = true
	if view.Doubtful > 0 && time.Since(z.warnedDoubt) > warnDoubtEvery {
		z.log.Warn(doubtOf(view))
		z.warnedDoubt = time.Now()
	}
}

func (z *zsetRelay) removeStored(ctx context.Context) error {
	if len(z.stored) == 0 {
		return nil
	}
	err := z.set.Remove(ctx, z.stored)
	if err == nil {
		z.stored = nil
	}
	return err
}

// schedule returns nil once each member has a job.
func (z *zsetRelay) schedule(ctx context.Context, view foreignset.View) error {
	read, batch := make([]memberJob, len(view.Members)), make([]store.Job, len(view.Members))
	for i, m := range view.Members {
		read[i] = z.reader.read(m)
		batch[i] = read[i].Job
	}
	receipts, err := z.queue.schedule(ctx, batch)
	var taken []record.ID
	for i, receipt := range receipts {
		if receipt.Status == store.Duplicate {
			taken = append(taken, batch[i].ID)
		} else if batch[i].Dead && receipt.Status == store.Created {
			z.noteDead(deadEvent(z.queue.Name, batch[i], view.Now))
		}
	}
	if err != nil || len(taken) == 0 {
		return err
	}

	// A duplicate comes from a round repeated after a crash, or from another member with the same
	// id. The fingerprint of the key's job tells which. If that job has just finished, the member is
	// scheduled under another key, since running twice is better than not at all.
	existing, err := z.queue.Describe(ctx, taken...)
	if err != nil {
		return err
	}
	fingerprints := make(map[record.ID]string, len(existing))
	for _, job := range existing {
		fingerprints[job.ID] = job.Headers[memberHeader]
	}
	var others []store.Job
	for i, job := range batch {
		if receipts[i].Status == store.Duplicate && fingerprints[job.ID] != job.Headers[memberHeader] {
			job.Key = z.reader.spareKey(read[i], view.Members[i])
			others = append(others, job)
		}
	}
	_, err = z.queue.schedule(ctx, others)
	return err
}
