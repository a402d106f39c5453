package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// Tag gives a job up to 8 tags, each with the same limits as a key. A tag spans all queues: see
// [Client.Tag], [Client.CancelTag] and [After]. Retries and successors keep the tags.
func Tag(tags ...string) Option {
	return Option{set: func(r *Request) { r.Tags = append(r.Tags, tags...) }}
}

// After makes a job wait until no job with the tag is pending: each is done, dead or cancelled. The
// job never runs before its own due time. If tagged jobs are still pending once timeout has passed
// since that due time, the job runs anyway. A timeout of 0 means 30 days.
//
// Schedule the tagged jobs first: if none is pending, the job does not wait. A running job with the
// tag may add more tagged jobs. While the job waits, it is shown as scheduled for the end of its
// timeout. Rescheduling it ends the wait.
func After(tag string, timeout time.Duration) Option {
	if tag == "" {
		return Option{err: record.Limits{}.CheckTag(tag)}
	}
	return Option{set: func(r *Request) { r.After, r.AfterTimeout = tag, timeout }}
}

// TagCounts count the jobs that have a tag, in all queues. The counts are kept until a day after
// the tag's last job has ended.
type TagCounts struct {
	// Pending jobs are scheduled, ready or processing.
	Pending, Done, Dead, Cancelled int
	// Waiting counts the jobs that are to run [After] the tag.
	Waiting int
}

// Tag counts a tag's jobs, without a scan. For a tag that was never used, all counts are zero.
func (c *Client) Tag(ctx context.Context, tag string) (TagCounts, error) {
	if err := c.store.Limits.CheckTag(tag); err != nil {
		return TagCounts{}, err
	}
	counts, err := c.store.Tag(ctx, tag)
	if err != nil {
		return TagCounts{}, fmt.Errorf("count the tag: %w", err)
	}
	return TagCounts(counts), nil
}

// CancelTag cancels the jobs that have a tag, including dead jobs, until none is left. It returns
// how many it cancelled, even if it also returns an error. Handlers that have started keep running,
// unless [Interrupt] is given, and may schedule new jobs with the tag.
//
// In an outbox's transaction, CancelTag returns 0. It cancels the jobs that have the tag at the
// time when the outbox's row is forwarded.
func (c *Client) CancelTag(ctx context.Context, tag string, opts ...CancelOption) (int, error) {
	o, err := c.checkTagCancel(tag, opts)
	if err != nil {
		return 0, err
	}
	n, err := c.store.CancelTag(ctx, tag, o.interrupt)
	return n, bulkError(n, err)
}

func (c *Client) checkTagCancel(tag string, opts []CancelOption) (CancelOption, error) {
	o, err := joinCancelOptions(opts), c.store.Limits.CheckTag(tag)
	if o.revision != nil {
		err = record.Invalid("a revision is one job's: leave out CancelIf")
	}
	return o, changeError(err)
}
