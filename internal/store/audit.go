package store

import (
	"context"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var auditScript = load("audit")

// A Fault is a way in which a queue's keys disagree. Only eviction, a partial
// restore or another writer causes one.
type Fault string

// Faults, as audit.lua names them.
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
var auditedKeys = []string{"scheduled", "scheduled:urgent", "dead", "running", "payloads", "jobs"}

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
		if err != nil || a.Counts[UnreadableRecord] == 0 {
			return mended, err
		}
	}
	return mended, nil
}

func (q *Queue) audit(ctx context.Context, mend bool) (Audit, error) {
	a := Audit{Counts: map[Fault]int{}, Examples: map[Fault]record.ID{}}
	for _, key := range auditedKeys {
		if err := q.auditKey(ctx, key, mend, &a); err != nil {
			return a, err
		}
	}
	return a, nil
}

func (q *Queue) auditKey(ctx context.Context, key string, mend bool, a *Audit) error {
	cursor, surplus := "0", 0 // the jobs that count as ready beyond all tickets, at the start
	for page := 0; page == 0 || cursor != "0"; page++ {
		if !mend && page == SamplePages {
			a.Sampled = true
			break
		}
		args := []any{key, cursor, "", flag(surplus > 0)}
		restamp := func() {
			if mend {
				args[2] = record.NewStamp()
			}
		}
		restamp()
		err := q.do(ctx, request{script: auditScript, args: args, repeat: restamp, read: func(r *conn.Reply) {
			cursor, a.Sampled = r.Text(), r.Int() == 1 || a.Sampled
			if n := int(r.Int()); page == 0 {
				surplus = n
			}
			for r.More() {
				item := r.Array()
				fault := Fault(item.Text())
				a.Counts[fault]++
				a.Examples[fault] = record.ParseID(item.Text())
			}
		}})
		if err != nil {
			return err
		}
	}
	// The counts prove that some are stranded, also where the sample met none.
	if proven := surplus - a.Counts[UnreadableRecord]; !mend && proven > a.Counts[StrandedRecord] {
		a.Counts[StrandedRecord] = proven
	}
	return nil
}
