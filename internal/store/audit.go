package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

var (
	auditScript       = load[auditArgs, auditReply]("audit")
	askForAuditScript = load[lua.None, lua.None]("ask_for_audit")
)

type auditArgs struct {
	Key, Cursor string
	Mend        bool
	Stamp       string   // a new stamp, from record.NewStamp
	Tickets     []string // for the key ready: the tickets that were not found in the lists
}

type auditReply struct {
	Cursor   string   // for Tickets, how many the script processed
	Sampled  bool     // it has checked only a part of the key
	Stranded int      // how many jobs the counts prove to be stranded
	Ready    []string // the tickets of the page's ready jobs, which must be in a list
	Faults   []faultRow
}

type faultRow struct {
	Fault Fault
	ID    string
}

// A Fault is a way in which a queue's keys disagree. Only a script that fails
// half way, eviction, a partial restore or another writer causes one.
type Fault string

// Faults.
const (
	StrayTicket      Fault = "ticket"     // a ticket without its record or run, outside the ready lists
	StrayPayload     Fault = "payload"    // a payload without its record
	StrandedRecord   Fault = "stranded"   // a job that nothing would ever start
	UnreadableRecord Fault = "unreadable" // a record whose head is damaged
	WrongIndex       Fault = "index"      // an entry of a group, a tag or the steps that is missing or left over
)

// An Audit is the faults found in a queue.
type Audit struct {
	Counts   map[Fault]int
	Examples map[Fault]record.ID
	// Sampled says that only a part of the queue was read, so there may be more faults.
	Sampled bool
}

// Total returns the number of faults.
func (a *Audit) Total() (n int) {
	for _, count := range a.Counts {
		n += count
	}
	return n
}

const (
	// SamplePages is how many pages of each key a sample reads.
	SamplePages = 5
	// maxTicketBytes bounds the tickets that an audit keeps in memory until it has looked for them
	// in the lists.
	maxTicketBytes = 16 << 20
)

// Jobs come first, so that a stranded job is back in its group's line before that line moves on.
// Tickets come last, because setting an unreadable record aside leaves its ticket stray.
var auditedKeys = []key{
	runningKey, detachedKey, jobsKey, runsKey, linesKey, tagJobsKey, tagWatchedKey,
	stepsKey, amendedKey, payloadsKey, scheduledKey, scheduledUrgentKey, deadKey, sparedKey, retryingKey,
}

// A Pace makes one call of an audit, and may wait before or after it.
type Pace func(ctx context.Context, call func() error) error

// FullSpeed is the Pace that does not wait.
func FullSpeed(_ context.Context, call func() error) error { return call() }

// Audit looks for faults in a sample of the queue, and changes nothing.
func (q *Queue) Audit(ctx context.Context) (Audit, error) {
	return (&auditor{Queue: q, pace: FullSpeed}).run(ctx)
}

// Repair mends the faults of the whole queue, a page at a time. It deletes no job. It returns the
// faults that it found, even after an error.
func (q *Queue) Repair(ctx context.Context, pace Pace) (Audit, error) {
	return (&auditor{Queue: q, pace: pace, mend: true}).run(ctx)
}

// askForAudit makes one attempt. If that fails, the mover's routine audit comes later.
func (q *Queue) askForAudit(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = runScript(ctx, q.store.conn.Try, q.void, askForAuditScript, &lua.None{})
}

type auditor struct {
	*Queue
	pace  Pace
	mend  bool
	found Audit

	unseen      map[string]bool // tickets of ready jobs, not yet found in the lists
	unseenBytes int
	stranded    int // how many jobs the counts prove to be stranded
}

func (a *auditor) run(ctx context.Context) (Audit, error) {
	a.found, a.unseen = Audit{Counts: map[Fault]int{}, Examples: map[Fault]record.ID{}}, map[string]bool{}
	keys, err := a.existing(ctx, auditedKeys)
	for i := 0; i < len(keys) && err == nil; i++ {
		err = cmp.Or(a.checkKey(ctx, keys[i]), a.checkUnseen(ctx))
	}
	// The counts can prove that jobs are stranded even if the sample found none.
	if proven := a.stranded - a.found.Counts[UnreadableRecord]; !a.mend && proven > a.found.Counts[StrandedRecord] {
		a.found.Counts[StrandedRecord] = proven
	}
	return a.found, err
}

// do makes one call, and repeats it while Redis is down.
func (a *auditor) do(ctx context.Context, call func(*conn.Conn) error) error {
	return a.pace(ctx, func() error { return a.afterError(ctx, a.store.conn.Do(ctx, a.void, call)) })
}

// existing returns the given keys, without the keys that do not exist.
func (a *auditor) existing(ctx context.Context, keys []key) (found []key, err error) {
	names := a.keys(keys)
	err = a.do(ctx, func(c *conn.Conn) error {
		if n, err := redis.Int(c.Do("EXISTS", names...)); err != nil || n == 0 { // an empty queue costs only this command
			return err
		}
		for _, name := range names {
			c.Send("EXISTS", name)
		}
		r := c.Flush()
		found = slices.DeleteFunc(slices.Clone(keys), func(key) bool { return !r.Refused() && r.Int() == 0 })
		return r.Err()
	})
	return found, err
}

// mayRead reports whether to read another page of a key, given how many pages have been read.
func (a *auditor) mayRead(pages int) bool {
	enough := !a.mend && pages == SamplePages
	a.found.Sampled = a.found.Sampled || enough
	return !enough
}

func (a *auditor) checkKey(ctx context.Context, k key) error {
	for pages, cursor := 0, scanStart; (pages == 0 || cursor != scanStart) && a.mayRead(pages); pages++ {
		reply, err := a.check(ctx, auditArgs{Key: k.name, Cursor: cursor})
		cursor, a.stranded = reply.Cursor, max(a.stranded, reply.Stranded)
		for _, ticket := range reply.Ready {
			a.unseen[ticket], a.unseenBytes = true, a.unseenBytes+len(ticket)
		}
		if err == nil && a.unseenBytes >= maxTicketBytes {
			err = a.checkUnseen(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *auditor) check(ctx context.Context, args auditArgs) (reply auditReply, err error) {
	err = a.do(ctx, func(c *conn.Conn) (err error) {
		args.Mend, args.Stamp = a.mend, record.NewStamp() // a repeat must not make a ticket live a second time
		reply, err = auditScript.Run(c, a.void, &args)
		return err
	})
	a.found.Sampled = a.found.Sampled || reply.Sampled
	for _, f := range reply.Faults {
		a.found.Counts[f.Fault]++
		if f.ID != "" {
			a.found.Examples[f.Fault] = record.ParseID(f.ID)
		}
	}
	return reply, err
}

// checkUnseen looks for the tickets of ready jobs in the lists, and has a script check the tickets
// that are in no list.
//
// It reads a list from the back, where tickets are added. So a ticket that stays in the list can
// only move away from the pages that have been read, unless a sweep removes stale tickets
// meanwhile. A ticket that is missed then has its job requeued, which is harmless.
func (a *auditor) checkUnseen(ctx context.Context) (err error) {
	defer func() { a.unseen, a.unseenBytes = map[string]bool{}, 0 }()
	for _, list := range []key{readyKey, readyUrgentKey, suspectsKey} {
		for pages, full := 0, true; full && len(a.unseen) > 0 && err == nil; pages++ {
			if !a.mayRead(pages) {
				return nil
			}
			err = a.do(ctx, func(c *conn.Conn) error {
				r := conn.Read(c.Do("LRANGE", a.key(list), pages*maxMove, (pages+1)*maxMove-1))
				for full = r.Len() == maxMove; r.More(); {
					delete(a.unseen, r.Text())
				}
				return r.Err()
			})
		}
	}
	for left := slices.Sorted(maps.Keys(a.unseen)); len(left) > 0 && err == nil; {
		var reply auditReply
		reply, err = a.check(ctx, auditArgs{Key: readyKey.name, Tickets: left[:min(len(left), maxBatch)]})
		checked, _ := strconv.Atoi(reply.Cursor)
		left = left[checked:]
	}
	return err
}

// maxScanPages bounds the search for queues, to some 200,000 keys of each primary.
const maxScanPages = 200

// Unlisted searches for queues that have jobs or recurring jobs, and that the list of queues lacks.
// It also reports whether it saw every key.
func (s *Store) Unlisted(ctx context.Context) (names []string, sawAll bool, err error) {
	prefix, found := s.Namespace+":{", map[string]bool{}
	sawAll = true
	err = s.conn.EachPrimary(ctx, func(_ string, c *conn.Conn) error {
		cursor := scanStart
		for range maxScanPages {
			r := conn.Read(c.Do("SCAN", cursor, "MATCH", globEscaper.Replace(prefix)+"*", "COUNT", 1000))
			cursor = r.Text()
			for _, key := range r.Array().Texts() {
				text, name, _ := strings.Cut(strings.TrimPrefix(key, prefix), "}:")
				if text != "" && (name == jobsKey.name || name == ticksKey.name) {
					found[queueIn(text)] = true
				}
			}
			if r.Err() != nil || cursor == scanStart {
				return r.Err()
			}
		}
		sawAll = false
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	// The list is read last, because a new queue is listed before it has keys.
	listed, err := s.QueueNames(ctx)
	if err != nil {
		return nil, false, err
	}
	for _, name := range listed {
		delete(found, name)
	}
	return slices.Sorted(maps.Keys(found)), sawAll, nil
}
