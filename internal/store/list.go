package store

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/dueq-go/dueq/internal/conn"
)

var listScript = load("list")

const pageSize = 200

type listSource struct{ key, kind string }

// listSources says where each state's jobs are, in the order they will leave it.
// Without a state the records themselves are scanned: that has no order, but
// misses no job that exists from the first page to the last.
var listSources = map[State][]listSource{
	"":         {{"jobs", "hash"}},
	Scheduled:  {{"scheduled", "zset"}},
	Ready:      {{"suspects", "list"}, {"processing", "list"}, {"ready", "list"}},
	Processing: {{"running", "hash"}},
	Dead:       {{"dead", "zset"}},
}

// A Cursor is a place in a listing. The zero Cursor is its start.
type Cursor struct {
	source   int
	position uint64 // a score, a number of tickets passed, or a hash's cursor
	skip     int    // entries of a hash's page already passed
	after    string // the last ticket of a zset
}

func (c Cursor) String() string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %d %d %s", c.source, c.position, c.skip, c.after))
}

// ParseCursor reads what Cursor.String wrote, or "" for the start.
func ParseCursor(s string) (Cursor, error) {
	var c Cursor
	if s == "" {
		return c, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(s)
	if parts := strings.SplitN(string(text), " ", 4); err == nil && len(parts) == 4 {
		c.after = parts[3]
		if _, err := fmt.Sscan(string(text), &c.source, &c.position, &c.skip); err == nil && c.source >= 0 && c.position < 1<<62 {
			return c, nil
		}
	}
	return c, Invalid("the cursor is not one that a listing returned: start again without it")
}

// A Listed is a job and the place just after it.
type Listed struct {
	Stored
	Next Cursor
}

// List reads one page of the jobs in a state, or of all jobs for "". It returns
// where to go on, or nil at the end; a page may be empty before that. Payloads
// stored apart are not loaded.
func (q *Queue) List(ctx context.Context, state State, at Cursor) (page []Listed, next *Cursor, err error) {
	sources := listSources[state]
	if at.source >= len(sources) {
		return nil, nil, nil
	}
	from := sources[at.source]
	args := []any{from.key, from.kind, pageSize, strconv.FormatUint(at.position, 10), at.after}
	err = q.do(ctx, request{script: listScript, args: args, read: func(r *conn.Reply) {
		page, next = readPage(r, from.kind, state, at)
	}})
	if next == nil && at.source+1 < len(sources) {
		next = &Cursor{source: at.source + 1}
	}
	return page, next, err
}

func readPage(r *conn.Reply, kind string, state State, at Cursor) ([]Listed, *Cursor) {
	var page []Listed
	more, _ := strconv.ParseUint(r.Text(), 10, 64)
	here := at
	for n := 1; r.More(); n++ {
		item := r.Array()
		ticket, score, job := item.Text(), item.Text(), item.Array()
		switch kind {
		case "zset":
			ms, _ := strconv.ParseFloat(score, 64)
			here.position, here.after = uint64(max(ms, 0)), ticket
		case "list":
			here.position++
		default:
			here.skip = n
		}
		if job.More() && n > at.skip {
			if s := readStored(job); state == "" || s.State == state {
				page = append(page, Listed{s, here})
			}
		}
	}
	switch {
	case more == 0:
		return page, nil
	case kind == "hash":
		return page, &Cursor{source: at.source, position: more}
	default:
		return page, &here
	}
}
