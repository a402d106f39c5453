package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// A Request is a job to schedule, for callers that have no [Kind] for it.
type Request struct {
	Ref     // an empty Key is generated
	Payload []byte
	// At is the due time or, if it is zero, In is the delay. With neither the job is due now.
	At time.Time
	In time.Duration
	// Replace is as the option [Replace].
	Replace bool
	Settings
}

// Settings are what the options of one job set. A [Request] and an [Info] embed them:
//
//	Headers       map[string]string  see Header
//	MaxAttempts   int                see JobMaxAttempts; 0 leaves it to the kind
//	Urgent        bool
//	StartBy       time.Time
//	StartWithin   time.Duration      becomes StartBy when the job is stored
//	Group         string
//	Ordered       bool
//	Debounce      *DebounceTimes
//	UniqueFor     time.Duration
//	Tags          []string           see Tag
//	After         string
//	AfterTimeout  time.Duration      the second argument of After
type Settings = record.Settings

// A Status is what scheduling a job did.
type Status string

// Statuses.
const (
	Created   Status = "created"
	Duplicate Status = "duplicate" // the key's job is kept, and takes this one's tags too; or is done and keeps the key taken
	Replaced  Status = "replaced"  // the key's job was dead, or Replace or Debounce was asked for
	Deferred  Status = "deferred"  // it is a row of an outbox, and is scheduled if its transaction commits
)

var statuses = [...]Status{store.Created: Created, store.Duplicate: Duplicate, store.Replaced: Replaced, store.Taken: Duplicate, store.Untagged: ""}

// A Receipt is the answer to scheduling a job.
type Receipt struct {
	Ref
	// Status is "" if the call failed before the job was confirmed.
	Status Status
	// Due is on Redis's clock. For a duplicate it is that of the job kept. It is zero for a job that is deferred.
	Due time.Time
	// TakenUntil is set, in place of Due, for the duplicate of a job that is done. See [UniqueFor].
	TakenUntil time.Time
	// Token tells this job from others of its key, for [Await].
	Token string
}

// A ScheduleFunc schedules jobs, as [Client.Schedule] does.
type ScheduleFunc func(ctx context.Context, requests []Request) ([]Receipt, error)

// A ScheduleMiddleware wraps scheduling, for instance to add headers. The
// requests and their maps are the caller's: copy what you change.
//
// It misses the jobs that [Job.Again], a [Cron], [Client.Restore] and relays make,
// and nothing undoes it when a job is read. To change payloads, use a [Codec].
type ScheduleMiddleware func(next ScheduleFunc) ScheduleFunc

// Schedule stores any number of jobs and returns a receipt for each, in order.
//
// If one is invalid, none is stored. Otherwise they are stored in batches, and
// after an error the receipts with a Status are those confirmed; the error says
// whether the batch after them may have been stored too. A job that is to
// run [After] a tag is stored after the jobs before it that have the tag, in whichever queue.
//
// A duplicate whose tags the key's job cannot take is refused alone. The other jobs are stored.
func (c *Client) Schedule(ctx context.Context, requests ...Request) ([]Receipt, error) {
	return c.schedule(ctx, requests)
}

// wrap puts the middleware around last.
func (c *Client) wrap(last ScheduleFunc) ScheduleFunc {
	for _, wrap := range slices.Backward(c.middleware) {
		last = wrap(last)
	}
	return last
}

// CheckRequest returns the error with which Schedule would refuse a request, or nil. It calls neither Redis nor the middleware.
func (in internals) CheckRequest(r Request) error {
	_, err := in.client.prepare(&r)
	return err
}

// A preparedJob has been checked, and has its key and its encoded payload.
type preparedJob struct {
	store.Job
	queue *store.Queue
}

func (c *Client) prepare(r *Request) (_ preparedJob, err error) {
	j := r.job()
	if j.Payload, err = c.store.Codec.Encode(j.Payload); err != nil {
		return preparedJob{}, err
	}
	return c.complete(r.Queue, j)
}

// complete gives j a key if it has none, and checks it.
func (c *Client) complete(queue string, j store.Job) (preparedJob, error) {
	if j.Key == "" {
		if j.Debounce != nil || j.UniqueFor != 0 {
			return preparedJob{}, record.Invalid("the job is debounced or unique for a time, but has no key for later calls to find it by: give one")
		}
		j.Key = record.NewKey()
	}
	q, err := c.locate(refOf(queue, j.ID))
	return preparedJob{j, q}, cmp.Or(err, j.Check(c.store.Limits))
}

func (r *Request) job() store.Job {
	return store.Job{ID: r.id(), Record: record.Record{Payload: r.Payload, Settings: r.Settings}, When: store.When{At: r.At, In: r.In}, Replace: r.Replace}
}

func (c *Client) storeRequests(ctx context.Context, requests []Request) ([]Receipt, error) {
	return storeJobs(ctx, len(requests), func(i int) (preparedJob, error) { return c.prepare(&requests[i]) })
}

// A queueBatch is a part of a call that goes to one queue.
type queueBatch struct {
	queue   *store.Queue
	jobs    []store.Job
	indexes []int // of the jobs in the call
}

// A plan is the batches of a call, in the order in which they are stored.
type plan struct {
	batches   []queueBatch
	lastOfTag map[string]int // the last batch that has a job with the tag
}

// add puts a job in its queue's last batch. It begins another if the job is to run after a tag that a later batch has.
func (p *plan) add(q *store.Queue, j store.Job, index, total int) {
	at := len(p.batches) - 1
	for at >= 0 && p.batches[at].queue.Name != q.Name {
		at--
	}
	if at < 0 || j.After != "" && p.lastOfTag[j.After] > at {
		at, p.batches = len(p.batches), append(p.batches, queueBatch{queue: q})
	}
	b := &p.batches[at]
	if index == 0 { // most calls have one queue
		b.jobs, b.indexes = make([]store.Job, 0, total), make([]int, 0, total)
	}
	b.jobs, b.indexes = append(b.jobs, j), append(b.indexes, index)
	for _, tag := range j.Tags {
		if p.lastOfTag == nil {
			p.lastOfTag = map[string]int{}
		}
		p.lastOfTag[tag] = max(p.lastOfTag[tag], at)
	}
}

// storeJobs prepares n jobs and, if none is refused, stores them.
func storeJobs(ctx context.Context, n int, prepare func(i int) (preparedJob, error)) ([]Receipt, error) {
	receipts, p := make([]Receipt, n), plan{batches: make([]queueBatch, 0, 1)}
	for i := range n {
		j, err := prepare(i)
		if err != nil {
			return nil, changeError(numbered(err, i, n))
		}
		receipts[i].Ref = refOf(j.queue.Name, j.ID)
		p.add(j.queue, j.Job, i, n)
	}
	var refusal error
	for _, b := range p.batches {
		stored, err := b.queue.Schedule(ctx, b.jobs)
		for i, r := range stored {
			receipt := &receipts[b.indexes[i]]
			receipt.Status, receipt.Due, receipt.Token = statuses[r.Status], r.Due, r.Token.String()
			switch r.Status {
			case store.Taken:
				receipt.Due, receipt.TakenUntil = time.Time{}, r.Due
			case store.Untagged:
				*receipt, refusal = Receipt{Ref: receipt.Ref}, cmp.Or(refusal, numbered(record.ErrUntagged, b.indexes[i], n))
			default:
			}
		}
		if err != nil {
			return receipts, changeError(err)
		}
	}
	if refusal != nil {
		return receipts, changeError(refusal)
	}
	return receipts, nil
}

// numbered says which of several jobs an error is about.
func numbered(err error, i, n int) error {
	if n == 1 {
		return err
	}
	return fmt.Errorf("job %d of %d: %w", i+1, n, err)
}
