package jobs

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// GetCron returns one recurring job, and reports whether there is one.
func (c *Client) GetCron(ctx context.Context, queue, name string) (info CronInfo, found bool, err error) {
	q, err := c.queue(queue)
	if err != nil {
		return CronInfo{}, false, err
	}
	stored, found, err := q.Cron(ctx, name)
	if !found {
		return CronInfo{}, false, err
	}
	return cronInfo(q, &stored), true, nil
}

// A CronPage is a part of the list of recurring jobs.
type CronPage struct {
	Crons []CronInfo
	// Next is the cursor of the next page, or "" after the last.
	Next string
}

const maxCronPage = 1000

// ListCrons returns up to limit recurring jobs, 1 to 1,000, by queue and name.
// The cursor is "" or the Next of the page before. With an error, the page has
// what the other queues hold.
func (c *Client) ListCrons(ctx context.Context, cursor string, limit int) (CronPage, error) {
	if limit < 1 || limit > maxCronPage {
		return CronPage{}, record.Invalid("the limit is %d: give 1 to %d", limit, maxCronPage)
	}
	after, err := parseCronCursor(cursor)
	if err != nil {
		return CronPage{}, err
	}
	// One more than the page tells whether there is another page.
	crons, err := c.cronsAfter(ctx, after, limit+1)
	if len(crons) <= limit {
		return CronPage{Crons: crons}, err
	}
	last := crons[limit-1]
	return CronPage{Crons: crons[:limit], Next: cronCursor{last.Job.Queue, last.Name}.String()}, err
}

func (c *Client) cronsAfter(ctx context.Context, after cronCursor, limit int) (crons []CronInfo, err error) {
	s := c.store
	queues, err := s.QueueNames(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the queues: %w", err)
	}
	first, _ := slices.BinarySearch(queues, after.queue)
	queues = queues[first:]
	may, errs := s.MayHaveCrons(ctx, queues)
	for i := 0; i < len(queues) && len(crons) < limit; i++ {
		if queues[i] != after.queue {
			after.name = ""
		}
		var stored []store.StoredCron
		if errs[i] == nil && may[i] {
			stored, errs[i] = s.Queue(queues[i]).CronsAfter(ctx, after.name, limit-len(crons))
		}
		if errs[i] != nil {
			err = cmp.Or(err, fmt.Errorf("the queue %q: %w", queues[i], errs[i]))
		}
		for j := range stored {
			crons = append(crons, cronInfo(s.Queue(queues[i]), &stored[j]))
		}
	}
	return crons, err
}

// A cronCursor is the last recurring job of a page.
type cronCursor struct{ queue, name string }

func (c cronCursor) String() string {
	return base64.RawURLEncoding.EncodeToString([]byte(c.queue)) + "." + base64.RawURLEncoding.EncodeToString([]byte(c.name))
}

func parseCronCursor(text string) (cronCursor, error) {
	queueText, nameText, whole := strings.Cut(text, ".")
	queue, badQueue := base64.RawURLEncoding.DecodeString(queueText)
	name, badName := base64.RawURLEncoding.DecodeString(nameText)
	if text != "" && (!whole || badQueue != nil || badName != nil) {
		return cronCursor{}, record.Invalid("the cursor %.60q is not from a list of recurring jobs: give the one that came with the page before", text)
	}
	return cronCursor{string(queue), string(name)}, nil
}
