package store

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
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
	Tag                                     string
	Pending, Waiting, Done, Dead, Cancelled int
	Changes                                 int64 // rises whenever one of its jobs ends, or a job begins to wait for it
	KeptUntil                               int64 // Unix ms
}

type tagCancelArgs struct {
	Call      callID
	Tag       string
	Interrupt bool
	Actor     string
}

type tagCancelReply struct {
	Cancelled int
	More      bool
}

// TagCounts are the jobs of a tag. Waiting counts the jobs that are to run after the tag has ended.
type TagCounts struct{ Pending, Done, Dead, Cancelled, Waiting int }

// A tagSnapshot has a tag's row for each queue that knows the tag. It was not taken at one instant.
type tagSnapshot map[string]tagRow

// readTags fails if any queue cannot be read, since that queue may have the jobs that matter.
func (s *Store) readTags(ctx context.Context, tags []string, watch bool) (map[string]tagSnapshot, error) {
	if len(tags) == 0 {
		return map[string]tagSnapshot{}, nil
	}
	tags = slices.Compact(slices.Sorted(slices.Values(tags)))
	known, err := s.knownTags(ctx, tags)
	if err != nil {
		return nil, err
	}
	tagged := slices.Collect(maps.Keys(known))
	replies, errs := ReadQueues(ctx, s, tagged, nil, func(q *Queue) (tagLookReply, error) {
		return retry(ctx, q, tagLookScript, &tagLookArgs{Watch: watch, Tags: known[q.Name]})
	})
	if err := FirstError(tagged, errs); err != nil {
		return nil, err
	}
	snapshots := make(map[string]tagSnapshot, len(tags))
	for _, tag := range tags {
		snapshots[tag] = tagSnapshot{}
	}
	for i, queue := range tagged {
		for _, row := range replies[i].Tags {
			snapshots[row.Tag][queue] = row
		}
	}
	return snapshots, nil
}

// knownTags takes sorted tags, and returns for each queue the tags of which it may have jobs or
// counts. Most queues have none of the tags, and finding that out takes no script.
func (s *Store) knownTags(ctx context.Context, tags []string) (map[string][]string, error) {
	tagged, err := s.queuesWith(ctx, tagJobsKey, tagCountsKey)
	if err != nil {
		return nil, err
	}
	fields := redis.Args{}.AddFlat(tags)
	send := func(c *conn.Conn, q *Queue) { // in this order, a job that ends in between is seen
		c.Send("ZRANGEBYLEX", q.key(tagJobsKey), "["+tags[0]+"\x00", "("+tags[len(tags)-1]+"\x01", "LIMIT", 0, len(tags))
		c.Send("HMGET", append(redis.Args{q.key(tagCountsKey)}, fields...)...)
	}
	parse := func(r *queueReplies, _ *Queue) *[]string { return new(readKnownTags(r, tags)) }
	each, errs := ReadQueues(ctx, s, tagged, pipelined(send, parse), func(*Queue) ([]string, error) { return tags, nil })
	known := map[string][]string{}
	for i, queue := range tagged {
		if len(each[i]) > 0 {
			known[queue] = each[i]
		}
	}
	return known, FirstError(tagged, errs)
}

// readKnownTags reads one queue's replies for knownTags.
func readKnownTags(r *queueReplies, tags []string) (known []string) {
	hasEntries := map[string]bool{}
	unreadFrom := "\xff" // the tags from here on may have entries that were not read
	for i, entry := range r.Array().Texts() {
		tag, _, _ := strings.Cut(entry, "\x00")
		hasEntries[tag] = true
		if i == len(tags)-1 {
			unreadFrom = tag
		}
	}
	counts := r.Array()
	for _, tag := range tags {
		if hasCounts := len(counts.Bytes()) > 0; hasCounts || hasEntries[tag] || tag >= unreadFrom {
			known = append(known, tag)
		}
	}
	return known
}

func (s *Store) readTag(ctx context.Context, tag string) (tagSnapshot, error) {
	snapshots, err := s.readTags(ctx, []string{tag}, false)
	return snapshots[tag], err
}

func (t tagSnapshot) counts() (c TagCounts) {
	for _, r := range t {
		c = TagCounts{c.Pending + r.Pending, c.Done + r.Done, c.Dead + r.Dead, c.Cancelled + r.Cancelled, c.Waiting + r.Waiting}
	}
	return c
}

// hasEnded reports whether there was an instant, between the snapshots earlier and t, at which no
// job of the tag was pending.
//
// One snapshot cannot tell: a job in a queue that is read late may add a job to a queue that was
// read early, and then end. But if two snapshots find nothing pending, and no job has ended in
// between, then no queue had a pending job between its two readings.
func (t tagSnapshot) hasEnded(earlier tagSnapshot) bool {
	for queue := range t {
		if t[queue].Changes != earlier[queue].Changes {
			return false
		}
	}
	return t.counts().Pending+earlier.counts().Pending == 0
}

// Tag counts a tag's jobs in all queues. If it says that none is pending, there was an instant at
// which none was.
func (s *Store) Tag(ctx context.Context, tag string) (TagCounts, error) {
	for earlier := tagSnapshot(nil); ; {
		snapshot, err := s.readTag(ctx, tag)
		if counts := snapshot.counts(); err != nil || counts.Pending > 0 || earlier != nil && snapshot.hasEnded(earlier) {
			return counts, err
		}
		earlier = snapshot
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
		snapshot, err := s.readTag(ctx, tag)
		if err != nil || earlier != nil && snapshot.hasEnded(earlier) {
			return n, err
		}
		for queue, row := range snapshot {
			for reply := (tagCancelReply{More: row.Pending+row.Dead > 0}); reply.More; n += reply.Cancelled {
				reply, err = cancelSome(s.Queue(queue))
				if err != nil {
					return n, err
				}
			}
		}
		if earlier == nil || snapshot.counts().Pending > 0 {
			if err := s.endReservations(ctx); err != nil {
				return n, err
			}
		}
		earlier = snapshot
	}
}
