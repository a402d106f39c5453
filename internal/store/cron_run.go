package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/dueq-go/dueq/internal/record"
)

// Revision returns a digest of the definition, a dot, and a digest of its latest job's id.
func (c *StoredCron) Revision() string {
	return fmt.Sprintf("%.6x.%.6x", sha256.Sum256([]byte(c.definition)), sha256.Sum256([]byte(c.latest)))
}

// RemoveCronIf removes a recurring job if it has not been set anew since it had a revision, and reports whether it did.
func (q *Queue) RemoveCronIf(ctx context.Context, name, revision string) (bool, error) {
	c, found, err := q.Cron(ctx, name)
	if err != nil {
		return false, notSentError{err}
	}
	if definition, _, _ := strings.Cut(c.Revision(), "."); !found || !strings.HasPrefix(revision, definition+".") {
		return false, nil
	}
	reply, err := q.setCron(ctx, cronSetArgs{Name: name, OnlyIf: c.definition})
	return reply.Existed, err
}

// byHandLayout has milliseconds, so that such a job never has the key of a tick.
const byHandLayout = "2006-01-02T15:04:05.000Z"

// maxOverlaps is how many unfinished jobs a recurring job that skips overlaps keeps track of.
const maxOverlaps = 50

// RunCron makes an extra job of a recurring one, due now, and leaves its ticks as they are. It makes none,
// and returns no id, if the recurring job is absent or, given a revision, no longer has that.
func (q *Queue) RunCron(ctx context.Context, name, revision string) (record.ID, error) {
	if err := q.store.Limits.CheckName("cron name", name); err != nil {
		return record.ID{}, err
	}
	for made := (record.ID{}); ; {
		now, page, err := q.readCrons(ctx, cronGetArgs{Names: []string{name}})
		if err != nil && made == (record.ID{}) {
			err = notSentError{err}
		}
		if err != nil {
			return record.ID{}, err
		}
		c := &page[0]
		switch {
		case strings.Split(c.latest, "\x00")[0] == made.Field(): // the reply to the call that made it was lost
			return made, nil
		case c.definition == "", revision != "" && revision != c.Revision():
			return record.ID{}, nil
		}
		job := c.job(now)
		job.Key = name + "@" + now.UTC().Format(byHandLayout)
		if err := cmp.Or(c.Err, q.store.Limits.CheckKey(job.Key)); err != nil {
			return record.ID{}, record.Invalid("%v", err)
		}
		args := cronFireArgs{ByHand: true, Latest: c.latest, Touch: q.store.touch(), Ticks: []tickArg{c.advanceTo(c.Tick).with(job)}}
		args.Ticks[0].SkipOverlap = c.SkipOverlap
		reply, err := change(ctx, q, cronFireScript, &args, func() { made = job.ID })
		switch {
		case err != nil:
			return record.ID{}, err
		case reply.Results[0] == tickFired:
			return job.ID, nil
		case reply.Results[0] == tickTooMany:
			return record.ID{}, record.Invalid("it skips overlaps, and %d of its jobs are unfinished: wait for those, or cancel them", maxOverlaps)
		}
	}
}
