package store

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/dueq-go/dueq/internal/record"
)

// FindNear returns the ids of the queue's jobs and outcomes whose keys contain a text, in upper or lower
// case: up to limit for which isClose is true, and up to limit others. It reads about 100,000 jobs at
// most, and the history until ctx ends. It returns what it has found even with an error.
func (q *Queue) FindNear(ctx context.Context, text string, isClose func(key string) bool, limit int) (ids []record.ID, err error) {
	text = strings.ToLower(text)
	isNear := func(key string) bool { return strings.Contains(strings.ToLower(key), text) }
	found := map[bool]int{}
	add := func(id record.ID) bool {
		if isNear(id.Key) && found[isClose(id.Key)] < limit && !slices.Contains(ids, id) {
			ids = append(ids, id)
			found[isClose(id.Key)]++
		}
		return found[true] < limit
	}
	_, err = q.scanFields(ctx, jobsKey, "*\t*"+anyCase(text)+"*", func(field string) { add(record.ParseID(field)) })
	if err == nil && found[true] < limit {
		err = q.history(ctx, isNear, func(e record.HistoryEntry) bool { return add(e.ID) })
	}
	return ids, err
}

// anyCase returns a pattern for a lower-case text, in which ASCII letters match in either case.
func anyCase(text string) string {
	var pattern strings.Builder
	for _, r := range text {
		if 'a' <= r && r <= 'z' {
			pattern.WriteString("[" + string(r) + string(unicode.ToUpper(r)) + "]")
		} else {
			pattern.WriteString(globEscaper.Replace(string(r)))
		}
	}
	return pattern.String()
}
