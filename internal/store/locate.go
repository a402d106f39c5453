package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// A Wanted is a job whose queue is not known.
type Wanted struct {
	record.ID
	// Mark, if it is set, is the mark of the outbox's row that names the job.
	Mark string
}

// A Whereabouts says which queues have a wanted job. Of a queue with parts it names the part.
type Whereabouts struct {
	Queues []string
	// Renamed are the queues in which the job's kind has other names. A change in such a queue
	// finds the job under any of the names.
	Renamed []string
	// Applied is the queue in which the row has been applied already, or "".
	Applied string
}

// WhereAre looks for some jobs in all queues, and in the queue named also even if it is not listed.
// With an error, the result covers the queues that could be read.
func (s *Store) WhereAre(ctx context.Context, wanted []Wanted, also string) ([]Whereabouts, error) {
	found := make([]Whereabouts, len(wanted))
	names, err := s.QueueNames(ctx)
	if err != nil {
		return found, err
	}
	if !slices.Contains(names, also) {
		names = append(names, also)
	}
	type row struct{ has, applied, renamed []bool }
	send := func(c *conn.Conn, q *Queue) {
		marks, kinds := redis.Args{q.key(forwardedKey)}, redis.Args{q.key(renamesKey)}
		for _, w := range wanted {
			c.Send("HEXISTS", q.key(jobsKey), w.Field())
			marks, kinds = append(marks, w.Mark), append(kinds, w.Kind)
		}
		c.Send("ZMSCORE", marks...)
		c.Send("ZMSCORE", kinds...)
	}
	parse := func(r *queueReplies, _ *Queue) *row {
		var has []bool
		for range wanted {
			has = append(has, r.Int() == 1)
		}
		return &row{has: has, applied: readMembership(r.Array()), renamed: readMembership(r.Array())}
	}
	rows, errs := ReadQueues(ctx, s, names, pipelined(send, parse), func(q *Queue) (row, error) {
		_, err := q.Stats(ctx) // for the reason
		return row{}, cmp.Or(err, errors.New("the server refused to read it"))
	})
	for i, r := range rows {
		for j := range r.applied {
			if r.has[j] {
				found[j].Queues = append(found[j].Queues, names[i])
			}
			if r.renamed[j] && s.Queue(names[i]).Owns(wanted[j].Key) {
				found[j].Renamed = append(found[j].Renamed, names[i])
			}
			if r.applied[j] {
				found[j].Applied = names[i]
			}
		}
	}
	return found, FirstError(names, errs)
}

// readMembership reads the reply to a ZMSCORE.
func readMembership(scores *conn.Reply) (isMember []bool) {
	for scores.More() {
		isMember = append(isMember, scores.Int() > 0)
	}
	return isMember
}

// Queue returns the queue in which to change the job, or "" if none has it. It refuses to choose
// among several.
func (w Whereabouts) Queue() (string, error) {
	switch {
	case len(w.Queues) == 1:
		return w.Queues[0], nil
	case len(w.Renamed) > 0 && !slices.ContainsFunc(w.Queues, func(queue string) bool { return !slices.Contains(w.Renamed, queue) }):
		return w.Renamed[0], nil
	case len(w.Queues) == 0:
		return "", nil
	default:
		return "", record.Invalid("no queue is named, and the job is in %d of them, such as %q and %q: name one",
			len(w.Queues), record.WholeName(w.Queues[0]), record.WholeName(w.Queues[1]))
	}
}

// CheckMisnamed is for a call that has found no job in q. It returns an error if q does not exist and
// another queue has the job, since the caller has then plainly named the wrong queue.
func (q *Queue) CheckMisnamed(ctx context.Context, id record.ID) error {
	if _, isUsed := q.store.queues.Load(q.Name); isUsed {
		return nil
	}
	exists, err := q.Exists(ctx)
	if exists {
		q.Keep()
	}
	if exists || err != nil {
		return nil //nolint:nilerr // the call itself has worked, so a failure here must not fail it
	}
	if found, _ := q.store.WhereAre(ctx, []Wanted{{ID: id}}, q.Name); len(found[0].Queues) > 0 {
		return record.Invalid("there is no queue %q, and the job is in the queue %q: name that one", q.Whole().Name, record.WholeName(found[0].Queues[0]))
	}
	return nil
}
