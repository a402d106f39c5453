// Package foreignset reads a sorted set that an application writes, and removes its members.
package foreignset

import (
	"context"
	"embed"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

//go:embed *.lua
var files embed.FS

var (
	peekScript   = lua.Load[peekArgs, peekReply](&lua.Source{Files: files}, "peek")
	removeScript = lua.Load[removeArgs, lua.None](&lua.Source{Files: files}, "remove")
)

// The bounds of one call.
const (
	maxMembers = 500
	maxBytes   = 1 << 20
)

type peekArgs struct {
	Offset         int64 // ms
	Members, Bytes int   // the most to return
	NotDueToo      bool
	Bands          []bandArg
}

type bandArg struct {
	From      string
	PerSecond int64
}

type peekReply struct {
	Now                 int64
	Size, Due, Doubtful int
	FirstDoubtful       string
	Members             []memberRow
}

// A Band is a range of scores that share a unit. It runs from From up to the next band's From. A
// score is a time since 1970, in units of which PerSecond make a second. If PerSecond is 0 the unit
// is unknown: the scores never fall due, and the finite ones are "in doubt".
type Band struct {
	From      float64
	PerSecond int64
}

type memberRow struct {
	Member []byte
	Score  string
}

type removeArgs struct{ Members []memberRow }

// A Set is a sorted set that an application writes, with times for scores. The set is the only key
// that its scripts use, so it may be in any cluster slot.
type Set struct {
	store  *store.Store
	key    string
	offset int64 // ms
	bands  []Band
}

// Open returns the set at key. The bands must be in ascending order, starting at minus infinity. A
// member is due at the time of its score plus offset.
func Open(s *store.Store, key string, bands []Band, offset time.Duration) (*Set, error) {
	if s.IsQueueKey(key) {
		return nil, record.Invalid("the set %q is part of a queue, which a relay would destroy: give the set that the application writes", key)
	}
	return &Set{store: s, key: key, offset: record.CeilMillis(time.UnixMilli(0).Add(offset)), bands: bands}, nil
}

// A Member is an entry of a Set.
type Member struct {
	Bytes []byte
	Score string // as FormatScore writes it
	// Due is rounded up to a millisecond. It is zero if the score is in doubt or past the
	// year 9998, and the time of reading if the score is not above 0.
	Due time.Time

	rawScore string // as Redis wrote it
}

// A View is a Set at one instant.
type View struct {
	Now       time.Time // on the clock of the set's server
	Size, Due int
	Members   []Member
	// Doubtful counts the members whose scores are in doubt. FirstDoubtful is the lowest such score.
	Doubtful      int
	FirstDoubtful float64
}

// Due returns the first members that are due, as many as one call can schedule.
func (f *Set) Due(ctx context.Context) (View, error) { return f.peek(ctx, maxMembers, false) }

// First returns up to n members, due or not. The due members come first.
func (f *Set) First(ctx context.Context, n int) (View, error) { return f.peek(ctx, n, true) }

func (f *Set) peek(ctx context.Context, n int, notDueToo bool) (v View, err error) {
	var reply peekReply
	args := peekArgs{Offset: f.offset, Members: n, Bytes: maxBytes, NotDueToo: notDueToo}
	for _, b := range f.bands {
		args.Bands = append(args.Bands, bandArg{From: FormatScore(b.From), PerSecond: b.PerSecond})
	}
	err = f.do(ctx, func(c *conn.Conn) (err error) {
		c.AllowBytes(maxBytes)
		reply, err = peekScript.Run(c, f.key, &args)
		return err
	})
	if err != nil {
		return View{}, err
	}
	v = View{Now: time.UnixMilli(reply.Now), Size: reply.Size, Due: reply.Due, Doubtful: reply.Doubtful, Members: make([]Member, len(reply.Members))}
	v.FirstDoubtful, _ = strconv.ParseFloat(reply.FirstDoubtful, 64) // 0 for none
	for i, row := range reply.Members {
		score, _ := strconv.ParseFloat(row.Score, 64) // Redis writes nothing else
		v.Members[i] = Member{Bytes: row.Member, Score: FormatScore(score), Due: f.dueOf(score, v.Now), rawScore: row.Score}
	}
	return v, nil
}

// dueOf returns the Due of a member with the given score.
func (f *Set) dueOf(score float64, now time.Time) time.Time {
	var perSecond float64
	for _, b := range f.bands {
		if score >= b.From {
			perSecond = float64(b.PerSecond)
		}
	}
	if perSecond == 0 {
		return time.Time{}
	}
	ms := math.Ceil(score / (perSecond / 1000))
	if perSecond == 1 {
		// Not Ceil(score*1000): the product's own error would often add a millisecond.
		ms = math.Round(score * 1000)
		if ms/1000 < score {
			ms++
		}
	}
	ms += float64(f.offset)
	switch {
	case score <= 0 && ms <= float64(now.UnixMilli()):
		return now
	case ms >= float64(record.LastDue.UnixMilli()):
		return time.Time{}
	default:
		return time.UnixMilli(int64(ms))
	}
}

// Remove removes members that one call of Due returned. It keeps any member whose score has changed
// since.
func (f *Set) Remove(ctx context.Context, members []Member) error {
	args := removeArgs{Members: make([]memberRow, len(members))}
	for i, m := range members {
		args.Members[i] = memberRow{Member: m.Bytes, Score: m.rawScore}
	}
	return f.do(ctx, func(c *conn.Conn) error {
		_, err := removeScript.Run(c, f.key, &args)
		return err
	})
}

func (f *Set) do(ctx context.Context, call func(*conn.Conn) error) error {
	err := f.store.Conn().Do(ctx, f.key, call)
	if err != nil && conn.Says(err, "WRONGTYPE") {
		return fmt.Errorf("the key %q at %s is not a sorted set: give the key that the producer passes to ZADD", f.key, f.store.Address())
	}
	return err
}

// MaxScoreSize is the most bytes that FormatScore returns.
const MaxScoreSize = 24

// FormatScore returns a score in its shortest exact form, which unlike Redis's own form is the same
// on every server.
func FormatScore(score float64) string {
	switch text := strconv.FormatFloat(score, 'f', -1, 64); {
	case math.IsInf(score, 1):
		return "inf"
	case math.IsInf(score, -1):
		return "-inf"
	case len(text) > MaxScoreSize:
		return strconv.FormatFloat(score, 'g', -1, 64)
	default:
		return text
	}
}
