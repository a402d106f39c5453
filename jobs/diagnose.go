package jobs

import (
	"context"

	"github.com/dueq-go/dueq/internal/doctor"
)

// A Severity is the result of a check.
type Severity string

// Severities.
const (
	SeverityOK      Severity = "ok"
	SeverityWarning Severity = "warning" // jobs run, but something deserves a look
	SeverityProblem Severity = "problem" // jobs do not run as promised, or can be lost
	SeverityUnknown Severity = "unknown" // the check could not be made
)

// A Diagnosis is one finding of [Client.Diagnose].
type Diagnosis struct {
	// Check names the check, such as "eviction". Later releases may add more.
	Check  string
	Status Severity
	// Server and Queue name what the finding is about. Both are empty if it is about the whole
	// namespace.
	Server, Queue string
	// Seen says what the check found, and Remedy what to do about it. Both are for people to read,
	// and their wording may change. Remedy is "" if all is well.
	Seen, Remedy string
	// Sampled is true if there was too much data to check, so only a sample was checked.
	Sampled bool
}

// Diagnose checks every primary of Redis, the movers, the workers and the queues' data. It changes
// nothing, and checks only a sample of large data, so its time does not grow with the number of jobs.
//
// A failure of Redis is reported as a finding, and some failures prevent the remaining checks.
// Diagnose returns an error only if ctx ends.
func (c *Client) Diagnose(ctx context.Context) ([]Diagnosis, error) {
	found, err := doctor.Diagnose(ctx, c.store, DefaultQueue)
	if err != nil {
		return nil, err
	}
	all := make([]Diagnosis, len(found))
	for i, f := range found {
		all[i] = Diagnosis{
			Check: string(f.Check), Status: Severity(f.Status), Server: f.Server, Queue: f.Queue,
			Seen: f.Seen, Remedy: f.Remedy, Sampled: f.Sampled,
		}
	}
	return all, nil
}

// Repair fixes what [Client.Diagnose] finds in its checks "listing" and "data", and returns how
// many things it changed, even if it also returns an error. It adds missing queues to the list of
// queues, gives a new ticket (the entry by which a queue finds a job) to each job that has none,
// makes unreadable records dead, and deletes tickets and payloads that have no job.
//
// It reads every job, a page at a time, and is safe while workers run.
func (c *Client) Repair(ctx context.Context) (int, error) {
	return doctor.Repair(ctx, c.store)
}
