package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// A Request is a job to schedule, for callers that have no [Kind] for it.
type Request struct {
	Ref     // if Key is empty, a random key is generated
	Payload []byte
	// At is the due time. If At is zero, the job is due after the delay In. If both are zero, it is
	// due now.
	At time.Time
	In time.Duration
	// Replace has the same effect as the option [Replace].
	Replace bool
	Settings
}

// Settings hold the values that the options of one job set. A [Request] and an [Info] embed them:
//
//	Headers       map[string]string  see Header
//	MaxAttempts   int                see JobMaxAttempts; 0 leaves it to the kind
//	Timeout       time.Duration      see JobTimeout; 0 leaves it to the kind
//	Urgent        bool
//	StartBy       time.Time
//	StartWithin   time.Duration      becomes StartBy when the job is stored
//	Group         string
//	Ordered       bool
//	SkipDead      bool
//	Debounce      *DebounceTimes
//	Gather        bool
//	UniqueFor     time.Duration
//	Tags          []string           see Tag
//	After         string
//	AfterTimeout  time.Duration      the second argument of After
type Settings = record.Settings

// A Status is what scheduling a job did.
type Status string

// Statuses.
const (
	Created Status = "created"
	// Duplicate means that no job was made. Either the key's existing job is kept and gains the new
	// tags, or a done job still reserves the key.
	Duplicate Status = "duplicate"
	Replaced  Status = "replaced" // the key's job was dead, or the call used Replace or Debounce
	Gathered  Status = "gathered" // the call's items were added to the key's job: see Gather
	Deferred  Status = "deferred" // written to an outbox, and scheduled if the transaction commits
)

var statuses = [...]Status{store.Created: Created, store.Duplicate: Duplicate, store.Replaced: Replaced, store.Taken: Duplicate, store.Gathered: Gathered}

// A Receipt is the answer to scheduling a job.
type Receipt struct {
	Ref
	// Status is "" if the call failed before the job was confirmed.
	Status Status
	// Due is on Redis's clock. For a duplicate it is the due time of the existing job. It is zero
	// for a job that is deferred.
	Due time.Time
	// TakenUntil is set, instead of Due, if a done job still reserves the key. See [UniqueFor].
	TakenUntil time.Time
	// Token identifies this job among the jobs that reuse its key. [Await] uses it.
	Token string
}

// A ScheduleFunc schedules jobs, as [Client.Schedule] does.
type ScheduleFunc func(ctx context.Context, requests []Request) ([]Receipt, error)

// A ScheduleMiddleware wraps scheduling, for instance to add headers. The requests and their maps
// belong to the caller, so copy them before you change them.
//
// Middleware is not called for the jobs that [Job.Again], a [Cron], [Client.Restore] and relays
// make, and nothing reverses its changes when a job is read. To change payloads, use a [Codec].
type ScheduleMiddleware func(next ScheduleFunc) ScheduleFunc

// Schedule stores any number of jobs and returns a receipt for each, in order.
//
// If any request is invalid, no job is stored. Otherwise the jobs are stored in batches. After an
// error, the receipts that have a Status are the confirmed jobs, and the error says whether the
// next batch may have been stored too. A job that is to run [After] a tag is stored after the
// earlier requests that have the tag, in any queue.
//
// A duplicate adds its tags to the existing job. If that job cannot take them, only the duplicate
// is refused, and the other jobs are stored. The same goes for a request whose items the key's job
// cannot [Gather].
//
// If a queue has no room, its jobs are refused with [ErrQueueFull]. This applies to whole batches:
// up to 500 jobs of one queue, or of one part of a queue, are all stored or all refused.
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

// CheckRequest returns the error with which Schedule would refuse a request, or nil. It calls
// neither Redis nor the middleware.
func (in internals) CheckRequest(r Request) error {
	_, err := in.client.prepare(context.Background(), &r)
	return err
}

// A preparedJob has been checked, and has its key and its encoded payload.
type preparedJob struct {
	store.Job
	queue *store.Queue
}

var errOwnKey = record.Invalid("the handler schedules its own job's key, which is taken while it runs, so nothing would be scheduled: " +
	"return j.Again(delay, args) instead, or use Replace")

func (c *Client) prepare(ctx context.Context, r *Request) (_ preparedJob, err error) {
	if r.Key != "" && !r.Replace && r.Debounce == nil && dispatch.IsOwnJob(ctx, cmp.Or(r.Queue, DefaultQueue), r.id()) {
		return preparedJob{}, errOwnKey
	}
	if r.Gather {
		if err := record.CheckItems(r.Payload); err != nil {
			return preparedJob{}, err
		}
	}
	j := r.job()
	if j.Payload, err = c.store.Codec.Encode(j.Payload); err != nil {
		return preparedJob{}, err
	}
	return c.checkJob(ctx, r.Queue, j)
}

// checkJob gives j a key if it has none, validates j, and finds its queue.
func (c *Client) checkJob(ctx context.Context, queue string, j store.Job) (preparedJob, error) {
	if j.Key == "" {
		if j.Debounce != nil || j.UniqueFor != 0 {
			return preparedJob{}, record.Invalid("the job is debounced or unique for a time, but has no key for later calls to find it by: give one")
		}
		j.Key = store.NewKey(ctx)
	}
	q, err := c.locate(Ref{Queue: queue, Kind: j.Kind, Key: j.Key})
	return preparedJob{j, q}, cmp.Or(err, j.Check(c.store.Limits, queue))
}

func (r *Request) job() store.Job {
	return store.Job{ID: r.id(), Record: record.Record{Payload: r.Payload, Settings: r.Settings}, When: store.When{At: r.At, In: r.In}, Replace: r.Replace}
}

func (c *Client) storeRequests(ctx context.Context, requests []Request) ([]Receipt, error) {
	return c.storeJobs(ctx, len(requests), func(i int) (preparedJob, error) { return c.prepare(ctx, &requests[i]) })
}

// A queueBatch is some of a call's jobs, which all go to the same queue.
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

// add appends a job to its queue's last batch. It begins a new batch if the job is to run after a
// tag that a later batch has.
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
func (c *Client) storeJobs(ctx context.Context, n int, prepare func(i int) (preparedJob, error)) ([]Receipt, error) {
	receipts, p := make([]Receipt, n), plan{batches: make([]queueBatch, 0, 1)}
	for i := range n {
		j, err := prepare(i)
		if err != nil {
			return nil, changeError(withPosition(err, i, n))
		}
		receipts[i].Ref = refOf(j.queue.Name, j.ID)
		p.add(j.queue, j.Job, i, n)
	}
	for i := range receipts {
		if err := c.storeNames(ctx, receipts[i].Ref); err != nil {
			return nil, changeError(err)
		}
	}
	var refusal error
	for _, b := range p.batches {
		stored, err := b.queue.Schedule(ctx, b.jobs)
		for i, r := range stored {
			receipt := &receipts[b.indexes[i]]
			if why := r.Status.Refusal(); why != nil {
				refusal = cmp.Or(refusal, withPosition(why, b.indexes[i], n))
				continue
			}
			receipt.Status, receipt.Due, receipt.Token = statuses[r.Status], r.Due, r.Token.String()
			receipt.Queue, receipt.Kind = cmp.Or(r.Name.Queue, receipt.Queue), cmp.Or(r.Name.Kind, receipt.Kind)
			if r.Status == store.Taken {
				receipt.Due, receipt.TakenUntil = time.Time{}, r.Due
			}
		}
		if err != nil {
			return receipts, changeError(err)
		}
	}
	return receipts, changeError(refusal)
}

// withPosition adds the job's position to err, if the call has several jobs.
func withPosition(err error, i, n int) error {
	if n == 1 {
		return err
	}
	return fmt.Errorf("job %d of %d: %w", i+1, n, err)
}
