package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/textfmt"
)

var (
	tagLookScript   = load[tagLookArgs, tagLookReply]("tag_look")
	tagCancelScript = load[tagCancelArgs, tagCancelReply]("tag_cancel")
)

type tagLookArgs struct {
	Watch bool
	Tags  []string
}

type tagLookReply struct{ Tags []tagRow }

// A tagRow is a tag in one queue.
type tagRow struct {
	Pending, Waiting, Done, Dead, Cancelled int
	Changes                                 int64 // rises whenever one of its jobs ends, or a job begins to wait for it
	KeptUntil                               int64 // Unix ms
}

type tagCancelArgs struct {
	Call      call
	Tag       string
	Interrupt bool
	Actor     string
}

type tagCancelReply struct {
	Cancelled int
	More      bool
}

// TagCounts are the jobs of a tag. Waiting counts those that are to run after it.
type TagCounts struct{ Pending, Done, Dead, Cancelled, Waiting int }

// A tagSnapshot has the rows of some tags, by queue, for each queue that has any tag. It was not
// taken at one instant.
type tagSnapshot map[string][]tagRow

// queuesWith returns the names of the queues that have any of the given keys. It fails if any queue
// cannot be read.
func (s *Store) queuesWith(ctx context.Context, keys ...key) (found []string, err error) {
	names, err := s.QueueNames(ctx)
	if err != nil {
		return nil, err
	}
	return s.having(ctx, s.withUsed(names), keys...) // the list may have lost some, until a mover restores them
}

// readTags fails if any queue cannot be read, since that queue may have the jobs that matter.
func (s *Store) readTags(ctx context.Context, tags []string, watch bool) (tagSnapshot, error) {
	tagged, err := s.queuesWith(ctx, tagJobsKey, tagCountsKey)
	if err != nil {
		return nil, err
	}
	args := &tagLookArgs{Watch: watch, Tags: tags}
	replies, errs := ReadQueues(ctx, s, tagged, runForEach(tagLookScript, args), func(q *Queue) (tagLookReply, error) { return retry(ctx, q, tagLookScript, args) })
	if err := FirstError(tagged, errs); err != nil {
		return nil, err
	}
	look := tagSnapshot{}
	for i, name := range tagged {
		look[name] = replies[i].Tags
	}
	return look, nil
}

// row returns the ith tag in a queue, which may have no tags.
func (l tagSnapshot) row(queue string, i int) tagRow {
	if l[queue] == nil {
		return tagRow{}
	}
	return l[queue][i]
}

func (l tagSnapshot) counts(i int) (c TagCounts) {
	for _, rows := range l {
		r := rows[i]
		c = TagCounts{c.Pending + r.Pending, c.Done + r.Done, c.Dead + r.Dead, c.Cancelled + r.Cancelled, c.Waiting + r.Waiting}
	}
	return c
}

// hasEnded reports whether there was an instant, between the snapshots earlier and l, at which no
// job of the ith tag was pending.
//
// One snapshot cannot tell: a job in a queue that is read late may add a job to a queue that was
// read early, and then end. But if two snapshots find nothing pending, and no job has ended in
// between, then no queue had a pending job between its two readings.
func (l tagSnapshot) hasEnded(earlier tagSnapshot, i int) bool {
	for queue := range l {
		if l.row(queue, i).Changes != earlier.row(queue, i).Changes {
			return false
		}
	}
	return l.counts(i).Pending+earlier.counts(i).Pending == 0
}

// Tag counts a tag's jobs in all queues. If it says that none is pending, there was an instant at
// which none was.
func (s *Store) Tag(ctx context.Context, tag string) (TagCounts, error) {
	for earlier := tagSnapshot(nil); ; {
		look, err := s.readTags(ctx, []string{tag}, false)
		if counts := look.counts(0); err != nil || counts.Pending > 0 || earlier != nil && look.hasEnded(earlier, 0) {
			return counts, err
		}
		earlier = look
	}
}

// CancelTag cancels a tag's jobs until there is an instant at which it has none. It returns how
// many, also after an error.
func (s *Store) CancelTag(ctx context.Context, tag string, interrupt bool) (n int, err error) {
	cancelSome := func(q *Queue) (tagCancelReply, error) {
		return change(ctx, q, tagCancelScript, &tagCancelArgs{Call: q.newCall(ctx), Tag: tag, Interrupt: interrupt, Actor: actorOf(ctx)})
	}
	defer func() {
		if n > 0 {
			s.NoteActivity(ctx, "", "cancelled "+textfmt.Count(n, "job")+" with the tag "+tag)
		}
	}()
	// A queue that an outbox feeds is told even if it has none of the tag's jobs, which may be on
	// their way.
	fed, err := s.queuesWith(ctx, outboxKey)
	for i := 0; i < len(fed) && err == nil; i++ {
		var reply tagCancelReply
		reply, err = cancelSome(s.Queue(fed[i]))
		n += reply.Cancelled
	}
	if err != nil {
		return n, err
	}
	more, err := s.emptyTag(ctx, tag, cancelSome)
	return n + more, err
}

// emptyTag calls cancelSome for the queues that have a tag's jobs, until there is an instant at
// which none has. It returns how many jobs were cancelled, also after an error.
func (s *Store) emptyTag(ctx context.Context, tag string, cancelSome func(*Queue) (tagCancelReply, error)) (n int, err error) {
	for earlier := tagSnapshot(nil); ; {
		look, err := s.readTags(ctx, []string{tag}, false)
		if err != nil || earlier != nil && look.hasEnded(earlier, 0) {
			return n, err
		}
		for queue, rows := range look {
			for reply := (tagCancelReply{More: rows[0].Pending+rows[0].Dead > 0}); reply.More; n += reply.Cancelled {
				reply, err = cancelSome(s.Queue(queue))
				if err != nil {
					return n, err
				}
			}
		}
		if earlier == nil || look.counts(0).Pending > 0 {
			if err := s.endReservations(ctx); err != nil {
				return n, err
			}
		}
		earlier = look
	}
}

var (
	tagDueScript     = load[tagDueArgs, tagDueReply]("tag_due")
	tagReleaseScript = load[tagReleaseArgs, tagReleaseReply]("tag_release")
)

type tagDueArgs struct{ Looked, Old []seenTag }

type seenTag struct {
	Tag                string
	Changes, KeepUntil int64
}

type tagDueReply struct{ Due, Old []string }

type tagReleaseArgs struct {
	Stamp   string // a new stamp, from record.NewStamp
	Tag     string
	Changes int64
}

type tagReleaseReply struct{ Changed, More bool }

const (
	// keepTags is how long a tag's counts outlast its last job.
	keepTags = 24 * time.Hour
	// lookAgainAfter is how often the mover rechecks a tag that jobs wait for, without being
	// notified. The queue that watches it may be on another shard, whose failover can lose that
	// watch.
	lookAgainAfter = 30 * time.Second
)

// CheckTags does the mover's work on some of the tags that the queue has listed for it, and reports
// whether there are more.
//
// A queue lists a tag when a job begins to wait for it there. If the tag has pending jobs, their
// queues watch it, and each queue lists the tag when its last such job ends. A queue also lists a
// tag whose counts are a day old.
func (q *Queue) CheckTags(ctx context.Context) (more bool, err error) {
	listed, err := retry(ctx, q, tagDueScript, &tagDueArgs{})
	var seen tagDueArgs
	if err == nil && len(listed.Due) > 0 {
		seen.Looked, err = q.releaseEnded(ctx, listed.Due)
	}
	if err == nil && len(listed.Old) > 0 {
		seen.Old, err = q.findUses(ctx, listed.Old)
	}
	if err != nil || len(listed.Due)+len(listed.Old) == 0 {
		return false, err
	}
	listed, err = retry(ctx, q, tagDueScript, &seen)
	return len(listed.Due)+len(listed.Old) > 0, err
}

// releaseEnded finds which of the tags have ended, and releases the jobs that wait for those tags
// in all queues. It returns the tags that need no further check.
func (q *Queue) releaseEnded(ctx context.Context, tags []string) (looked []seenTag, err error) {
	first, err := q.store.readTags(ctx, tags, true)
	if err != nil {
		return nil, err
	}
	second, err := q.store.readTags(ctx, tags, true)
	for i := 0; i < len(tags) && err == nil; i++ {
		settled := second.counts(i).Pending > 0 // and so watched
		if second.hasEnded(first, i) {
			settled, err = q.store.release(ctx, tags[i], second, i)
		}
		if settled {
			looked = append(looked, seenTag{Tag: tags[i], Changes: second.row(q.Name, i).Changes})
		}
	}
	return looked, err
}

// release releases the jobs that wait for the snapshot's ith tag. It reports false if the tag has
// changed since the snapshot, because a job that began to wait meanwhile may be waiting for new
// jobs.
func (s *Store) release(ctx context.Context, tag string, look tagSnapshot, i int) (all bool, err error) {
	for queue, rows := range look {
		for reply := (tagReleaseReply{More: rows[i].Waiting > 0}); reply.More; {
			reply, err = retry(ctx, s.Queue(queue), tagReleaseScript, &tagReleaseArgs{Stamp: record.NewStamp(), Tag: tag, Changes: rows[i].Changes})
			if err != nil || reply.Changed {
				return false, err
			}
		}
	}
	return true, nil
}

// findUses returns, for each tag, until when this queue must keep its counts because other queues
// still use the tag.
func (q *Queue) findUses(ctx context.Context, tags []string) ([]seenTag, error) {
	look, err := q.store.readTags(ctx, tags, false)
	seen := make([]seenTag, len(tags))
	for i, tag := range tags {
		seen[i] = seenTag{Tag: tag, Changes: look.row(q.Name, i).Changes}
		for _, rows := range look {
			seen[i].KeepUntil = max(seen[i].KeepUntil, rows[i].KeptUntil)
		}
		if look.counts(i).Pending > 0 {
			seen[i].KeepUntil = record.LastDue.UnixMilli()
		}
	}
	return seen, err
}
