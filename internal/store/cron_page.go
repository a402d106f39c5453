package store

import (
	"context"
	"slices"
)

// Cron returns the recurring job with the given name, if there is one.
func (q *Queue) Cron(ctx context.Context, name string) (c StoredCron, found bool, err error) {
	if err := q.store.Limits.CheckName("cron name", name); err != nil {
		return StoredCron{}, false, err
	}
	_, page, err := q.readCrons(ctx, cronGetArgs{Names: []string{name}})
	if err != nil || page[0].definition == "" {
		return StoredCron{}, false, err
	}
	return page[0], true, nil
}

// CronsAfter returns up to limit recurring jobs whose names come after the given
// one, by name. It reads all names, but only those definitions.
func (q *Queue) CronsAfter(ctx context.Context, after string, limit int) ([]StoredCron, error) {
	names, err := q.store.scanNames(ctx, "ZSCAN", q.key(ticksKey))
	first, found := slices.BinarySearch(names, after)
	if found {
		first++
	}
	names = names[first:]
	var all []StoredCron
	for err == nil && len(names) > 0 && len(all) < limit {
		var page []StoredCron
		_, page, err = q.readCrons(ctx, cronGetArgs{Names: names[:min(len(names), pageSize, limit-len(all))]})
		names = names[len(page):]
		for _, c := range page {
			if c.definition != "" {
				all = append(all, c)
			}
		}
	}
	return all, err
}

// WithCrons returns those of the named queues that have recurring jobs. With an error it has those that could be read.
func (s *Store) WithCrons(ctx context.Context, names []string) ([]string, error) {
	return s.having(ctx, names, ticksKey)
}
