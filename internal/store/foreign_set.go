package store

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var (
	peekSetScript   = load("foreign_set_peek")
	removeSetScript = load("foreign_set_remove")
)

// A ForeignSet is a sorted set that an application writes, with times for
// scores. It is its scripts' only key, so it may be in any cluster slot.
type ForeignSet struct {
	store      *Store
	key        string
	offset     int64 // ms
	millisFrom float64
}

// ForeignSet returns the set at key. Its scores are Unix seconds below
// millisFrom and Unix milliseconds from there on, and a member is due offset
// after its score.
func (s *Store) ForeignSet(key string, millisFrom float64, offset time.Duration) (*ForeignSet, error) {
	if s.isQueueKey(key) {
		return nil, record.Invalid("the set %q is part of a queue, which a relay would destroy: give the set that the application writes", key)
	}
	return &ForeignSet{store: s, key: key, offset: record.CeilMillis(time.UnixMilli(0).Add(offset)), millisFrom: millisFrom}, nil
}

// A SetMember is an entry of a ForeignSet.
type SetMember struct {
	Bytes []byte
	Score float64
	// Due is rounded up to a millisecond. It is zero if the score is past the
	// year 9998, and the time of reading if the score is not above 0.
	Due time.Time

	scoreText string // as Redis wrote it
}

// A SetView is a ForeignSet at one instant.
type SetView struct {
	Now       time.Time // on the clock of the set's server
	Size, Due int
	Members   []SetMember
}

// Due returns the first members that are due, as many as one call can schedule.
func (f *ForeignSet) Due(ctx context.Context) (SetView, error) { return f.peek(ctx, maxBatch, false) }

// First returns up to n members, those that are due first.
func (f *ForeignSet) First(ctx context.Context, n int) (SetView, error) {
	return f.peek(ctx, min(n, maxBatch), true)
}

func (f *ForeignSet) peek(ctx context.Context, n int, all bool) (v SetView, err error) {
	args := []any{f.offset, formatScore(f.millisFrom), n, maxBatchBytes, flag(all)}
	err = f.do(ctx, request{script: peekSetScript, args: args, bytes: maxBatchBytes, read: func(r *conn.Reply) {
		v = SetView{Now: time.UnixMilli(r.Int()), Size: int(r.Int()), Due: int(r.Int())}
		v.Members = make([]SetMember, 0, r.Len()/2)
		for r.More() {
			m := SetMember{Bytes: r.Bytes(), scoreText: r.Text()}
			m.Score, _ = strconv.ParseFloat(m.scoreText, 64) // Redis writes nothing else
			m.Due = f.dueOf(m.Score, v.Now)
			v.Members = append(v.Members, m)
		}
	}})
	return v, err
}

func (f *ForeignSet) dueOf(score float64, now time.Time) time.Time {
	ms := math.Ceil(score)
	if score < f.millisFrom {
		// Not Ceil(score*1000): the product's own error would often add a millisecond.
		if ms = math.Round(score * 1000); ms/1000 < score {
			ms++
		}
	}
	switch ms += float64(f.offset); {
	case score <= 0 && ms <= float64(now.UnixMilli()):
		return now
	case ms >= float64(record.LastDue.UnixMilli()):
		return time.Time{}
	default:
		return time.UnixMilli(int64(ms))
	}
}

// Remove removes those of the members from one call of Due whose scores are still as they were.
func (f *ForeignSet) Remove(ctx context.Context, members []SetMember) error {
	r := request{script: removeSetScript, args: make([]any, 0, 2*len(members))}
	for _, m := range members {
		r.args, r.bytes = append(r.args, m.Bytes, m.scoreText), r.bytes+len(m.Bytes)
	}
	return f.do(ctx, r)
}

func (f *ForeignSet) do(ctx context.Context, r request) error {
	err := f.store.conn.Do(ctx, f.key, func(c *conn.Conn) error { return r.run(c, f.key) })
	if err != nil && conn.Says(err, "WRONGTYPE") {
		return rewordedError{fmt.Sprintf("the key %q at %s is not a sorted set: give the key that the producer passes to ZADD", f.key, f.store.Address()), err}
	}
	return err
}

// ScoreText returns the score in its shortest exact form, which unlike Redis's
// own is the same on every server. It has at most 24 bytes.
func (m SetMember) ScoreText() string { return formatScore(m.Score) }

func formatScore(score float64) string {
	switch text := strconv.FormatFloat(score, 'f', -1, 64); {
	case math.IsInf(score, 1):
		return "inf"
	case math.IsInf(score, -1):
		return "-inf"
	case len(text) > 24:
		return strconv.FormatFloat(score, 'g', -1, 64)
	default:
		return text
	}
}
