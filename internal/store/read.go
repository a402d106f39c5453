package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var getScript = load[getArgs, getReply]("get")

type getArgs struct{ IDs []string }

type getReply struct {
	Count int // of the ids that the script processed
	Jobs  []jobRow
}

// A jobRow is what describe.lua returns.
type jobRow struct {
	ID     string
	Record []byte
	State  State
	Score  int64  // if it is scheduled or dead
	Owner  string // its value in the hash running, if it is processing
}

// A Stored is a job as it was when read.
type Stored struct {
	record.ID
	record.Record
	State State
	Since time.Time // when it was claimed, or died
	Pool  string    // the pool that runs it
	// Steps are nil until LoadPayload has read them.
	Steps []record.Step
	// WaitsForRun says that it is a debounced job, scheduled only until the run before it ends.
	WaitsForRun bool
	// Err is ErrNewerFormat or ErrUnreadable if the record cannot be used.
	Err error

	raw []byte
}

// Target returns a target that matches only while the job stays as it was read.
func (s *Stored) Target() Target {
	return Target{ID: s.ID, state: s.State, revision: s.stamp() + s.lastCall()}
}

// Is reports whether the job is in a state, or is Retrying.
func (s *Stored) Is(state State) bool {
	return s.State == state || state == Retrying && s.HasFailed() && (s.State == Scheduled || s.State == Ready)
}

// ErrorText says why the job's record cannot be used or, if it can, why the job last failed.
func (s *Stored) ErrorText() string {
	if s.Err != nil {
		return s.Err.Error()
	}
	return s.Reason()
}

// lastCall returns the stamp of a debounced job's last call, if that differs from its ticket's
// stamp; otherwise "".
func (s *Stored) lastCall() string {
	if s.Debounce == nil || s.Place.Birth == s.stamp() {
		return ""
	}
	return s.Place.Birth
}

func (s *Stored) stamp() string {
	return string(s.raw[min(record.StampAt, len(s.raw)):min(record.LaneAt, len(s.raw))])
}

// origin returns the job's first stamp, without the digit that a repeated call changes.
func (s *Stored) origin() string {
	birth := cmp.Or(s.Place.Birth, s.stamp())
	return birth[:min(len(birth), record.OriginSize)]
}

// Stamped returns when the job was last scheduled, moved or given an outcome, on the clock of the
// process that did it.
func (s *Stored) Stamped() time.Time { return record.StampTime(max(s.stamp(), s.lastCall())) }

func (row *jobRow) stored() Stored {
	s := Stored{ID: record.ParseID(row.ID), raw: row.Record, State: row.State}
	s.Err = s.Decode(s.raw)
	switch s.State {
	case Scheduled:
		s.WaitsForRun = s.Follows() && row.Score > s.Due.UnixMilli()
		s.Due = time.UnixMilli(row.Score)
	case Dead:
		s.Since = instant(row.Score)
	case Processing:
		owner, _, _ := strings.Cut(row.Owner, "\n") // see runs.lua
		var start int64
		_, _ = fmt.Sscan(owner, &s.Pool, &start) // the job is worth showing without them
		s.Since = instant(start)
	default:
	}
	return s
}

// Get returns those of the jobs that exist, with their payloads.
func (q *Queue) Get(ctx context.Context, ids ...record.ID) ([]Stored, error) {
	found, err := q.Describe(ctx, ids...)
	if err != nil {
		return nil, err
	}
	var all []Stored
	for _, s := range found {
		if exists, err := q.LoadPayload(ctx, &s); err != nil {
			return nil, err
		} else if exists {
			all = append(all, s)
		}
	}
	return all, nil
}

// Describe is Get without the payloads that are stored externally.
func (q *Queue) Describe(ctx context.Context, ids ...record.ID) ([]Stored, error) {
	var all []Stored
	for chunk := range slices.Chunk(ids, pageSize) {
		fields := make([]string, len(chunk))
		for i, id := range chunk {
			fields[i] = id.Field()
		}
		found, err := q.describe(ctx, fields)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (q *Queue) describe(ctx context.Context, fields []string) (found []Stored, err error) {
	for len(fields) > 0 && err == nil {
		var reply getReply
		reply, err = retry(ctx, q, getScript, &getArgs{IDs: fields})
		for _, row := range reply.Jobs {
			found = append(found, row.stored())
		}
		fields = fields[reply.Count:]
	}
	return found, err
}

// LoadPayload reads s's payload if that is stored externally, and its steps. If the job has changed
// since it was read, all of s is read again, and it may no longer exist.
func (q *Queue) LoadPayload(ctx context.Context, s *Stored) (exists bool, err error) {
	if s.HasSteps {
		s.Steps, err = q.Steps(ctx, record.TicketOf(s.raw, s.ID))
	}
	switch {
	case errors.Is(err, ErrRunOver):
		return q.readAgain(ctx, s)
	case errors.Is(err, record.ErrUnreadable):
		s.Steps, s.Error = nil, err.Error()
	case err != nil:
		return false, err
	}
	if s.ExternalPayloadSize == 0 {
		return true, nil
	}
	var current []byte
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
		c.AllowBytes(s.ExternalPayloadSize)
		payload := conn.Read(c.Do("HMGET", q.key(payloadsKey), s.Field()))
		s.SetExternalPayload(payload.Bytes())
		if payload.Err() != nil {
			return payload.Err()
		}
		now := conn.Read(c.Do("HMGET", q.key(jobsKey), s.Field()))
		current = now.Bytes()
		return now.Err()
	})
	if err != nil || bytes.Equal(current, s.raw) {
		return err == nil, err
	}
	return q.readAgain(ctx, s)
}

func (q *Queue) readAgain(ctx context.Context, s *Stored) (exists bool, err error) {
	again, err := q.Get(ctx, s.ID)
	if len(again) == 0 {
		return false, err
	}
	*s = again[0]
	return true, nil
}

// The bounds of a search for suffixed keys.
const (
	searchPage  = 1000
	searchPages = 100
	maxTimed    = 100
)

// isSuffixed reports whether key begins with name and "@". Relays and recurring jobs make such
// keys.
func isSuffixed(key, name string) bool {
	rest, ok := strings.CutPrefix(key, name)
	return ok && strings.HasPrefix(rest, "@")
}

// Suffixed are the jobs that a search for suffixed keys found.
type Suffixed struct {
	IDs []record.ID
	// TooMany says that it found more than these, and Partial that it did not read the whole queue.
	TooMany, Partial bool
}

// FindSuffixed returns up to 100 jobs whose keys begin with name and "@".
//
// No index has them, so this is a scan. It covers a queue of up to about 100,000 jobs. In a larger
// queue it also reads that many jobs at the front of each state, which is where most jobs are that
// were due when they were stored.
func (q *Queue) FindSuffixed(ctx context.Context, name string) (Suffixed, error) {
	var result Suffixed
	found := map[string]bool{}
	note := func(field string) {
		switch {
		case found[field] || !isSuffixed(record.ParseID(field).Key, name):
		case len(found) < maxTimed:
			found[field] = true
		default:
			result.TooMany = true
		}
	}
	pattern := "*\t" + globEscaper.Replace(name) + "@*"
	whole, err := q.scanFields(ctx, jobsKey, pattern, note)
	if err == nil && !whole && !result.TooMany {
		result.Partial = true
		err = q.scanFronts(ctx, pattern, note)
	}
	for _, field := range slices.Sorted(maps.Keys(found)) {
		result.IDs = append(result.IDs, record.ParseID(field))
	}
	return result, err
}

// scanFields notes the matching fields of a hash or members of a sorted set, and reports whether it
// saw them all.
func (q *Queue) scanFields(ctx context.Context, hash key, pattern string, note func(field string)) (whole bool, err error) {
	cursor, command := "0", "HSCAN"
	if hash.redisType == "zset" {
		command = "ZSCAN"
	}
	for page := 0; page < searchPages && err == nil && !whole; page++ {
		err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
			r := conn.Read(c.Do(command, q.key(hash), cursor, "MATCH", pattern, "COUNT", searchPage))
			next := r.Text()
			for items := r.Array(); items.More(); items.Bytes() {
				note(items.Text())
			}
			if r.Err() == nil {
				cursor, whole = next, next == "0"
			}
			return r.Err()
		})
	}
	return whole, err
}

// scanFronts reads the front of each state, in the order in which jobs pass through the states. So
// a job that moves on during the scan is found in its next state.
func (q *Queue) scanFronts(ctx context.Context, pattern string, note func(field string)) error {
	for _, from := range listSources {
		if from.state == Retrying {
			continue
		}
		var err error
		switch from.key.redisType {
		case "hash":
			_, err = q.scanFields(ctx, from.key, pattern, note)
		case "list":
			err = q.scanTickets(ctx, "LRANGE", from.key, true, note)
		default:
			err = q.scanTickets(ctx, "ZRANGE", from.key, from.state == Dead, note)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) scanTickets(ctx context.Context, command string, k key, fromEnd bool, note func(field string)) (err error) {
	for page, full := 0, true; page < searchPages && err == nil && full; page++ {
		first, last := page*searchPage, (page+1)*searchPage-1
		if fromEnd {
			first, last = -last-1, -first-1
		}
		err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
			r := conn.Read(c.Do(command, q.key(k), first, last))
			for full = r.Len() == searchPage; r.More(); {
				note(record.Ticket(r.Text()).Field())
			}
			return r.Err()
		})
	}
	return err
}

// SkipWithoutKey is the shortcut that gives the zero T for small queues whose jobs, history and
// recurring jobs do not mention a key.
func SkipWithoutKey[T any](key string) Shortcut[T] {
	const small = 20
	pattern := "*\t" + globEscaper.Replace(key) + "*"
	mentions := func(history *conn.Reply) (found bool) {
		for history.More() {
			entry := history.Array()
			entry.Bytes()
			for fields := entry.Array(); fields.More(); {
				found = bytes.Contains(fields.Bytes(), []byte("\t"+key)) || found
			}
		}
		return found
	}
	return func(c *conn.Conn, queues []*Queue) ([]*T, error) {
		for _, q := range queues {
			c.Send("HEXISTS", q.key(cronsKey), key)
			c.Send("HSCAN", q.key(jobsKey), 0, "MATCH", pattern, "COUNT", small)
			c.Send("XREVRANGE", q.key(historyKey), "+", "-", "COUNT", small)
		}
		r, skipped := c.Flush(), make([]*T, len(queues))
		for i := range queues {
			inCrons, inJobs, inHistory := r.Refused() || r.Int() > 0, true, true
			if !r.Refused() {
				scan := r.Array()
				inJobs = scan.Text() != "0" || scan.Array().More()
			}
			if !r.Refused() {
				history := r.Array()
				inHistory = history.Len() == small || mentions(history)
			}
			if !inCrons && !inJobs && !inHistory {
				skipped[i] = new(T)
			}
		}
		return skipped, r.Err()
	}
}
