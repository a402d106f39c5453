package store

import (
	"context"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var auditScript = load[auditArgs, auditReply]("audit")

var groupRepairScript = load[groupRepairArgs, groupRepairReply]("group_repair")

type groupRepairArgs struct{ After string }

type groupRepairReply struct {
	Mended bool
	Last   string // the last group checked, or "" after all
}

type auditArgs struct {
	Key, Cursor string
	Mend        bool
	Stamp       string // a fresh one
	// SomeAreStranded takes every ready job for stranded where the lists are too long to tell.
	SomeAreStranded bool
}

type auditReply struct {
	Cursor     string
	Incomplete bool // something could not be checked
	Surplus    int  // how many more jobs count as ready than the lists have tickets
	Faults     []faultRow
}

type faultRow struct {
	Fault Fault
	ID    string
}

// A Fault is a way in which a queue's keys disagree. Only eviction, a partial
// restore or another writer causes one.
type Fault string

// Faults.
const (
	StrayTicket      Fault = "ticket"     // a ticket without its record, outside the ready lists
	StrayPayload     Fault = "payload"    // a payload without its record
	StrandedRecord   Fault = "stranded"   // a record that no ticket reaches
	UnreadableRecord Fault = "unreadable" // a record whose head is damaged
)

// An Audit is the faults found in a queue.
type Audit struct {
	Counts   map[Fault]int
	Examples map[Fault]record.ID
	// Sampled says that there may be more.
	Sampled bool
}

// SamplePages is how many pages of each key a sample reads.
const SamplePages = 5

// Records come last: whether some are stranded shows in the counts once stray tickets are gone.
var auditedKeys = []key{scheduledKey, scheduledUrgentKey, deadKey, runningKey, payloadsKey, jobsKey}

// Audit looks for faults in a sample of the queue, and changes nothing.
func (q *Queue) Audit(ctx context.Context) (Audit, error) { return q.audit(ctx, false) }

// Repair mends the faults of the whole queue, a page at a time, and returns how
// many, also after an error. It deletes no job.
func (q *Queue) Repair(ctx context.Context) (mended int, err error) {
	// Setting an unreadable record aside leaves its old ticket stray, for a second round.
	for range 2 {
		a, err := q.audit(ctx, true)
		for _, n := range a.Counts {
			mended += n
		}
		if err != nil {
			return mended, err
		}
		if a.Counts[UnreadableRecord] == 0 {
			break
		}
	}
	return mended, q.repairGroups(ctx)
}

// repairGroups does at once, for all groups, what sweeps do for a few at a time.
func (q *Queue) repairGroups(ctx context.Context) error {
	for after := ""; ; {
		reply, err := read(ctx, q, groupRepairScript, &groupRepairArgs{After: after})
		if err != nil || reply.Last == "" && !reply.Mended {
			return err
		}
		after = reply.Last
	}
}

func (q *Queue) audit(ctx context.Context, mend bool) (Audit, error) {
	a := Audit{Counts: map[Fault]int{}, Examples: map[Fault]record.ID{}}
	for _, k := range auditedKeys {
		if err := q.auditKey(ctx, k, mend, &a); err != nil {
			return a, err
		}
	}
	return a, nil
}

func (q *Queue) auditKey(ctx context.Context, k key, mend bool, a *Audit) error {
	cursor, surplus := "0", 0 // the jobs that count as ready beyond all tickets, at the start
	for page := 0; page == 0 || cursor != "0"; page++ {
		if !mend && page == SamplePages {
			a.Sampled = true
			break
		}
		args := auditArgs{Key: k.name, Cursor: cursor, Mend: mend, SomeAreStranded: surplus > 0}
		var reply auditReply
		err := q.store.conn.Do(ctx, q.void, func(c *conn.Conn) (err error) {
			args.Stamp = record.NewStamp() // a repeat must not make a ticket live a second time
			reply, err = auditScript.Run(c, q.void, &args)
			return err
		})
		if err != nil {
			return q.nameWrongKey(ctx, err)
		}
		cursor, a.Sampled = reply.Cursor, a.Sampled || reply.Incomplete
		if page == 0 {
			surplus = reply.Surplus
		}
		for _, f := range reply.Faults {
			a.Counts[f.Fault]++
			a.Examples[f.Fault] = record.ParseID(f.ID)
		}
	}
	// The counts prove that some are stranded, also where the sample met none.
	if proven := surplus - a.Counts[UnreadableRecord]; !mend && proven > a.Counts[StrandedRecord] {
		a.Counts[StrandedRecord] = proven
	}
	return nil
}
