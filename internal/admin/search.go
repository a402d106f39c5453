package admin

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// A Search is the JSON of what is known of a key.
type Search struct {
	view.Findings
	Hints
}

// Hints help a person whose key was found in no job and no history.
type Hints struct {
	// Near are jobs, present or past, with a similar key, the closest first.
	Near []view.Ref `json:"near,omitempty"`
	// MoreNear says that Near leaves out some similar jobs.
	MoreNear bool `json:"more_near,omitempty"`
	// Trimmed are the queues whose history no longer has every outcome, the shortest history first.
	Trimmed []TrimmedHistory `json:"trimmed,omitempty"`
	// IsComplete says that every history was examined, and that none has been trimmed.
	IsComplete bool `json:"-"`
}

// A TrimmedHistory has every outcome of its queue from Since on. If PartlySince is not zero, the
// history also has the outcomes from PartlySince on, except for outcomes that came in bursts.
type TrimmedHistory struct {
	Queue       string    `json:"queue"`
	Since       time.Time `json:"since"`
	PartlySince time.Time `json:"partly_since,omitzero"`
}

const (
	maxNear = 20
	// nearTime is how long a search for similar keys may take.
	nearTime = 2 * time.Second
	// minNearText is the length below which a text would be in too many keys.
	minNearText = 3
)

var longNumber = regexp.MustCompile(`\d{4,}`)

// Hints looks for keys that contain the given key or, if that has one long number, the number. So
// "10042" finds "order-10042", and so does "#10042". What cannot be read in time is left out.
func (a Admin) Hints(ctx context.Context, key string) (h Hints) {
	names, err := a.store.QueueNamesPromptly(ctx)
	reach, errs := store.ReadQueues(ctx, a.store, names, nil, func(q *store.Queue) (store.HistoryReach, error) { return q.HistoryReach(ctx) })
	for i, name := range names {
		if r := reach[i]; !r.Since.IsZero() {
			h.Trimmed = append(h.Trimmed, TrimmedHistory{Queue: record.WholeName(name), Since: r.Since.UTC(), PartlySince: r.PartlySince.UTC()})
		}
	}
	slices.SortStableFunc(h.Trimmed, func(a, b TrimmedHistory) int { return b.Since.Compare(a.Since) })
	isListed := map[string]bool{} // a queue's shortest history stands for all its parts
	h.Trimmed = slices.DeleteFunc(h.Trimmed, func(t TrimmedHistory) bool {
		was := isListed[t.Queue]
		isListed[t.Queue] = true
		return was
	})
	h.IsComplete = err == nil && store.FirstError(names, errs) == nil && h.Trimmed == nil

	near := a.near(ctx, names, key)
	h.Near, h.MoreNear = near[:min(len(near), maxNear)], len(near) > maxNear
	return h
}

// near returns jobs with similar keys. Keys that differ only in case come first, then keys in which
// the matching text is not part of a longer number, then all other keys.
func (a Admin) near(ctx context.Context, queues []string, key string) (near []view.Ref) {
	text := key
	if numbers := longNumber.FindAllString(key, 2); len(numbers) == 1 {
		text = numbers[0]
	}
	standsAlone, err := regexp.Compile(`(?i)(^|\D)0*` + regexp.QuoteMeta(text) + `(\D|$)`)
	if len(text) < minNearText || err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, nearTime)
	defer cancel()
	found, _ := store.ReadQueues(ctx, a.store, queues, nil, func(q *store.Queue) ([]record.ID, error) {
		ids, _ := q.FindNear(ctx, text, standsAlone.MatchString, maxNear+1)
		return ids, nil
	})
	var same, closer, others []view.Ref
	for i, ids := range found {
		for _, id := range ids {
			switch job := (view.Ref{Queue: record.WholeName(queues[i]), Kind: id.Kind, Key: id.Key}); {
			case strings.EqualFold(id.Key, key):
				same = append(same, job)
			case standsAlone.MatchString(id.Key):
				closer = append(closer, job)
			default:
				others = append(others, job)
			}
		}
	}
	return slices.Concat(same, closer, others)
}

// LatestToken returns the token with which to await a key's current job or, if the key has none,
// its last job. It returns "" if no such job is known.
func (a Admin) LatestToken(ctx context.Context, job jobs.Ref) (string, error) {
	q, err := a.queue(job.Queue)
	if err != nil {
		return "", err
	}
	token, err := q.For(job.Key).LatestToken(ctx, record.ID{Kind: job.Kind, Key: job.Key})
	return token.String(), err
}
