package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// Tag gives a job up to 8 tags, each with the limits of a key. A tag spans all queues:
// see [Client.Tag], [Client.CancelTag] and [After]. Retries and successors keep them.
func Tag(tags ...string) Option {
	return Option{func(r *Request) error {
		r.Tags = append(r.Tags, tags...)
		return nil
	}}
}

// After makes a job run once no job with the tag is pending, whether those were done, dead or cancelled; and
// never before its own time. If some still are pending timeout after that time (0: 30 days), it runs regardless.
//
// Schedule the tag's jobs first: with none pending it runs at once. A running job of the tag may add more.
// Meanwhile the job is scheduled at its timeout. Rescheduling it ends its wait.
func After(tag string, timeout time.Duration) Option {
	return Option{func(r *Request) error {
		if r.After != "" && r.After != tag {
			return record.Invalid("the job is to run after both %q and %q, and can wait for one tag: give the jobs of both a tag in common", r.After, tag)
		}
		r.After, r.AfterTimeout = tag, timeout
		if tag == "" {
			return record.Limits{}.CheckTag(tag)
		}
		return nil
	}}
}

// TagCounts are the jobs of a tag, in all queues. They are kept until a day after its last job has ended.
type TagCounts struct {
	// Pending jobs are scheduled, ready or processing.
	Pending, Done, Dead, Cancelled int
	// Waiting counts the jobs that are to run [After] it.
	Waiting int
}

// Tag counts a tag's jobs, without a scan. A tag that was never used has none.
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

// CancelTag cancels a tag's jobs, dead ones too, until it has none. It returns how many, also
// after an error. Handlers that have begun run on, unless interrupted, and may then add new ones.
func (c *Client) CancelTag(ctx context.Context, tag string, opts ...CancelOption) (int, error) {
	if err := c.store.Limits.CheckTag(tag); err != nil {
		return 0, changeError(err)
	}
	o := joinCancelOptions(opts)
	if o.revision != nil {
		return 0, changeError(record.Invalid("a revision is one job's: leave out CancelIf"))
	}
	n, err := c.store.CancelTag(ctx, tag, o.interrupt)
	switch {
	case err != nil && n > 0:
		return n, fmt.Errorf("after %d jobs: %w", n, changeError(err))
	case err != nil:
		return 0, changeError(err)
	}
	return n, nil
}
