package store

import (
	"context"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/conn"
)

// maxScanPages bounds the search for queues, to some 200,000 keys of each primary.
const maxScanPages = 200

// Unlisted searches for queues that have jobs or recurring jobs, and that the list
// of queues lacks. It also reports whether it saw every key.
func (s *Store) Unlisted(ctx context.Context) (names []string, whole bool, err error) {
	prefix := s.Namespace + ":{"
	whole = true
	err = s.conn.EachPrimary(ctx, func(_ string, c *conn.Conn) error {
		cursor := "0"
		for range maxScanPages {
			r := conn.Read(c.Do("SCAN", cursor, "MATCH", globEscaper.Replace(prefix)+"*", "COUNT", 1000))
			cursor = r.Text()
			for _, key := range r.Array().Texts() {
				name, part, _ := strings.Cut(strings.TrimPrefix(key, prefix), "}:")
				if name != "" && (part == "jobs" || part == "ticks") {
					names = append(names, name)
				}
			}
			if r.Err() != nil || cursor == "0" {
				return r.Err()
			}
		}
		whole = false
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	// The list is read last, because a new queue is listed before it has keys.
	listed, err := s.QueueNames(ctx)
	if err != nil {
		return nil, false, err
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		_, found := slices.BinarySearch(listed, name)
		return found
	}), whole, nil
}
