package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

// A queue lists a tag for the mover when a job begins to wait for it there. If the tag has pending
// jobs, their queues watch it, and each queue lists the tag when its last such job ends. So a wait
// costs nothing in between. A queue also lists a tag whose counts are a day old.

var (
	tagDueScript     = load[tagDueArgs, tagDueReply]("tag_due")
	tagReleaseScript = load[tagReleaseArgs, tagReleaseReply]("tag_release")
	tagRelistScript  = load[lua.None, tagRelistReply]("tag_relist")
)

type tagDueArgs struct{ Looked, Old []seenTag }

type seenTag struct {
	Tag                string
	Changes, KeepUntil int64
}

type tagDueReply struct{ Due, Old []string }

type tagReleaseArgs struct {
	Stamp string // a new stamp, from record.NewStamp
	Tags  []seenTag
}

type tagReleaseReply struct {
	Changed []string // the tags that have changed in the queue since they were seen
	Left    []string // the other tags that jobs still wait for
}

type tagRelistReply struct{ More bool }

const (
	// keepTags is how long a tag's counts outlast its last job.
	keepTags = 24 * time.Hour
	// lookAgainAfter is how often a tag that jobs wait for is checked without a reason, in case its
	// watch was lost in an outage that no mover saw.
	lookAgainAfter = time.Hour
	// tagBytesPerCheck bounds the text of the tags that are checked together, since it is sent to
	// every queue that has tags.
	tagBytesPerCheck = 32 << 10
)

// CheckTags does the mover's work on some of the tags that the queue has listed for it, and reports
// whether there are more.
func (q *Queue) CheckTags(ctx context.Context) (more bool, err error) {
	listed, err := retry(ctx, q, tagDueScript, &tagDueArgs{})
	if err != nil || len(listed.Due)+len(listed.Old) == 0 {
		return false, err
	}
	looked, releaseErr := q.checkDue(ctx, listed.Due)
	old, err := q.findUses(ctx, listed.Old)
	if err == nil {
		listed, err = retry(ctx, q, tagDueScript, &tagDueArgs{Looked: looked, Old: old})
	}
	return len(listed.Due)+len(listed.Old) > 0, cmp.Or(releaseErr, err)
}

// RelistTags lists every tag that the queue's jobs wait for. It is for after an outage, in which
// another server may have lost its watch.
func (q *Queue) RelistTags(ctx context.Context) (err error) {
	for reply := (tagRelistReply{More: true}); reply.More && err == nil; {
		reply, err = retry(ctx, q, tagRelistScript, &lua.None{})
	}
	return err
}

// A tagCheck is what came of checking one tag.
type tagCheck struct {
	look tagSnapshot
	// isSettled says that the tag is watched, or that the jobs which waited for it are released.
	isSettled bool
	err       error
}

// checkDue returns those of the tags that need no further check, also with an error. A check reads
// every queue that has tags, so the queues that need one at the same time share it.
func (q *Queue) checkDue(ctx context.Context, tags []string) (looked []seenTag, err error) {
	if len(tags) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute) // the checks of many other queues may come first
	defer cancel()
	size := 0
	for _, tag := range tags {
		size += len(tag) * (maxBatchBytes / tagBytesPerCheck)
	}
	checks, err := q.store.tagChecks.submit(ctx, tags, size) // calls releaseEnded
	for i, check := range checks {
		if err = cmp.Or(err, check.err); check.isSettled {
			looked = append(looked, seenTag{Tag: tags[i], Changes: check.look[q.Name].Changes})
		}
	}
	return looked, err
}

// releaseEnded finds which of the tags have ended, and releases the jobs that wait for those tags
// in all queues.
func (s *Store) releaseEnded(ctx context.Context, tags []string) ([]tagCheck, error) {
	first, err := s.readTags(ctx, tags, true)
	if err != nil {
		return nil, err
	}
	second, err := s.readTags(ctx, slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return first[tag].counts().Pending > 0 }), true)
	if err != nil {
		return nil, err
	}
	checks, toRelease := map[string]*tagCheck{}, map[string][]seenTag{}
	for tag, look := range first {
		checks[tag] = &tagCheck{look: look, isSettled: true}
	}
	for tag, look := range second {
		hasEnded := look.hasEnded(first[tag])
		checks[tag] = &tagCheck{look: look, isSettled: hasEnded || look.counts().Pending > 0}
		for queue, row := range look {
			if hasEnded && row.Waiting > 0 {
				toRelease[queue] = append(toRelease[queue], seenTag{Tag: tag, Changes: row.Changes})
			}
		}
	}
	queues := slices.Collect(maps.Keys(toRelease))
	changed, errs := ReadQueues(ctx, s, queues, nil, func(q *Queue) ([]string, error) { return q.release(ctx, toRelease[q.Name]) })
	for i, queue := range queues {
		for _, seen := range toRelease[queue] {
			if check := checks[seen.Tag]; errs[i] != nil || slices.Contains(changed[i], seen.Tag) {
				check.isSettled, check.err = false, cmp.Or(check.err, errs[i])
			}
		}
	}
	results := make([]tagCheck, len(tags))
	for i, tag := range tags {
		results[i] = *checks[tag]
	}
	return results, nil
}

// release releases the queue's jobs that wait for some tags. It skips and returns the tags that have
// changed since they were seen, because a job that began to wait meanwhile may be waiting for new jobs.
func (q *Queue) release(ctx context.Context, tags []seenTag) (changed []string, err error) {
	for len(tags) > 0 && err == nil {
		var reply tagReleaseReply
		reply, err = retry(ctx, q, tagReleaseScript, &tagReleaseArgs{Stamp: record.NewStamp(), Tags: tags})
		changed = append(changed, reply.Changed...)
		tags = slices.DeleteFunc(slices.Clone(tags), func(seen seenTag) bool { return !slices.Contains(reply.Left, seen.Tag) })
	}
	return changed, err
}

// findUses returns, for each tag, until when this queue must keep its counts because other queues
// still use the tag.
func (q *Queue) findUses(ctx context.Context, tags []string) ([]seenTag, error) {
	looks, err := q.store.readTags(ctx, tags, false)
	seen := make([]seenTag, len(tags))
	for i, tag := range tags {
		look := looks[tag]
		seen[i] = seenTag{Tag: tag, Changes: look[q.Name].Changes}
		for _, row := range look {
			seen[i].KeepUntil = max(seen[i].KeepUntil, row.KeptUntil)
		}
		if look.counts().Pending > 0 {
			seen[i].KeepUntil = record.LastDue.UnixMilli()
		}
	}
	return seen, err
}
