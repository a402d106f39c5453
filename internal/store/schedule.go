package store

import (
	"cmp"
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// A Status is what scheduling did.
type Status int

// Statuses.
const (
	Created Status = iota + 1
	Duplicate
	Replaced
	Taken    // a job that is done keeps the key, until the receipt's Due
	Untagged // a Duplicate whose tags the key's job cannot take
)

// A Job is a job to schedule.
type Job struct {
	record.ID
	record.Record // its Due is ignored
	When          When
	Replace       bool
	Dead          bool          // store it as dead
	Died          time.Time     // of a dead job; zero is now
	Steps         []record.Step // of a job that is restored
	// Restored is set for a job from elsewhere, which a retry may have put past its deadline.
	Restored bool
}

// Check checks a job, apart from its identity.
func (j *Job) Check(l record.Limits) error {
	if j.Replace && j.debounces() {
		return record.Invalid("the job is both to replace and to debounce, and only a debounced one waits for a run under way: choose one")
	}
	if j.Restored && j.Dead && j.Cause == record.Unreadable {
		l.Payload = len(j.Payload) // it holds whatever could not be read, which may be why it is dead
	}
	return cmp.Or(j.When.Check(), j.checkDeadline(), l.CheckSteps(j.Steps), l.CheckRecord(&j.Record))
}

// followUpPoll is how often a debounced job looks whether the run before it has ended, in case nothing tells it.
const followUpPoll = 10 * time.Second

// debounces reports whether j is a debounced call. A restored job has had its call.
func (j *Job) debounces() bool { return j.Debounce != nil && !j.Restored }

func (j *Job) checkDeadline() error {
	if !j.StartBy.IsZero() && j.StartBy.Before(j.When.At) && !j.Restored {
		return record.Invalid("the deadline, %s, is before the job is due, so it could never run: give a later one", j.StartBy.Format(time.RFC3339))
	}
	return When{At: j.StartBy}.Check()
}

// A Receipt is what became of a Job.
type Receipt struct {
	Status Status
	Due    time.Time
	// Scheduling is that of the job which has the key. It is zero for a debounced call, a dead job, and a done one that has no result.
	Scheduling Scheduling
}

// Schedule stores jobs, which must be valid, in order and in as many calls as
// it takes. After an error it returns the receipts of those stored before it.
func (q *Queue) Schedule(ctx context.Context, jobs []Job) ([]Receipt, error) {
	if err := q.ensureRegistered(ctx); err != nil {
		return nil, notSentError{err}
	}
	var receipts []Receipt
	for len(jobs) > 0 {
		entries, size := make([]entry, 0, min(len(jobs), maxBatch)), 0
		for len(jobs) > 0 && len(entries) < maxBatch && size < maxBatchBytes {
			e := newEntry(jobs[0])
			entries, size, jobs = append(entries, e), size+e.size(), jobs[1:]
		}
		got, err := q.schedules.submit(ctx, entries, size)
		if err != nil {
			return receipts, err
		}
		if receipts == nil {
			receipts = got
		} else {
			receipts = append(receipts, got...)
		}
	}
	return receipts, nil
}
