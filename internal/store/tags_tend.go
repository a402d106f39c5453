package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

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
	Stamp   string // a fresh one
	Tag     string
	Changes int64
}

type tagReleaseReply struct{ Changed, More bool }

const (
	// keepTags is how long a tag's counts outlast its last job.
	keepTags = 24 * time.Hour
	// lookAgainAfter is how often a tag that jobs wait for gets a look unasked. The queue
	// that watches it may be on another shard, whose failover can lose that watch.
	lookAgainAfter = 30 * time.Second
)

// TendTags does the mover's work on some of the tags that the queue has listed for it, and reports whether there are more.
//
// A queue lists a tag when a job begins to wait for it there. If that has pending jobs, their queues watch it, and each
// lists it when its last one ends. A queue also lists a tag whose counts are a day old.
func (q *Queue) TendTags(ctx context.Context) (more bool, err error) {
	listed, err := read(ctx, q, tagDueScript, &tagDueArgs{})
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
	listed, err = read(ctx, q, tagDueScript, &seen)
	return len(listed.Due)+len(listed.Old) > 0, err
}

// releaseEnded releases, in all queues, the jobs that wait for those of some tags that have ended. It returns the tags that need no other look.
func (q *Queue) releaseEnded(ctx context.Context, tags []string) (looked []seenTag, err error) {
	first, err := q.store.lookAtTags(ctx, tags, true)
	if err != nil {
		return nil, err
	}
	second, err := q.store.lookAtTags(ctx, tags, true)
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

// release reports false if the look's ith tag has changed since. A job that began to wait meanwhile may be waiting for new ones.
func (s *Store) release(ctx context.Context, tag string, look tagLook, i int) (all bool, err error) {
	for queue, rows := range look {
		for reply := (tagReleaseReply{More: rows[i].Waiting > 0}); reply.More; {
			reply, err = read(ctx, s.Queue(queue), tagReleaseScript, &tagReleaseArgs{Stamp: record.NewStamp(), Tag: tag, Changes: rows[i].Changes})
			if err != nil || reply.Changed {
				return false, err
			}
		}
	}
	return true, nil
}

// findUses returns until when other queues have a use for this one's counts of some tags.
func (q *Queue) findUses(ctx context.Context, tags []string) ([]seenTag, error) {
	look, err := q.store.lookAtTags(ctx, tags, false)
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
