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

// When a job begins to wait for a tag, the job's queue lists the tag for the mover to check. If the
// tag has pending jobs, their queues watch the tag, and each queue lists it again when its last job
// with the tag ends. So a wait costs nothing in between. A queue also lists a tag whose counts are
// a day old.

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
	// recheckTagsEvery is how often a tag that jobs wait for is checked anyway, in case its watch
	// was lost in an outage that no mover saw.
	recheckTagsEvery = time.Hour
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
	checked, releaseErr := q.checkDueTags(ctx, listed.Due)
	old, err := q.timesToKeep(ctx, listed.Old)
	if err == nil {
		listed, err = retry(ctx, q, tagDueScript, &tagDueArgs{Looked: checked, Old: old})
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
	snapshot tagSnapshot
	// isSettled says that the tag is watched, or that the jobs which waited for it are released.
	isSettled bool
	err       error
}

// checkDueTags checks tags, and returns the tags that need no further check, even after an error. A
// check reads every queue that has tags, so queues that need a check at the same time share it.
func (q *Queue) checkDueTags(ctx context.Context, tags []string) (checked []seenTag, err error) {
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
		err = cmp.Or(err, check.err)
		if check.isSettled {
			checked = append(checked, seenTag{Tag: tags[i], Changes: check.snapshot[q.Name].Changes})
		}
	}
	return checked, err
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
	for tag, snapshot := range first {
		checks[tag] = &tagCheck{snapshot: snapshot, isSettled: true}
	}
	for tag, snapshot := range second {
		hasEnded := snapshot.hasEnded(first[tag])
		checks[tag] = &tagCheck{snapshot: snapshot, isSettled: hasEnded || snapshot.counts().Pending > 0}
		for queue, row := range snapshot {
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

// timesToKeep returns, for each tag, until when this queue must keep its counts because other queues
// still use the tag.
func (q *Queue) timesToKeep(ctx context.Context, tags []string) ([]seenTag, error) {
	snapshots, err := q.store.readTags(ctx, tags, false)
	seen := make([]seenTag, len(tags))
	for i, tag := range tags {
		snapshot := snapshots[tag]
		seen[i] = seenTag{Tag: tag, Changes: snapshot[q.Name].Changes}
		for _, row := range snapshot {
			seen[i].KeepUntil = max(seen[i].KeepUntil, row.KeptUntil)
		}
		if snapshot.counts().Pending > 0 {
			seen[i].KeepUntil = record.LastDue.UnixMilli()
		}
	}
	return seen, err
}
