package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
)

// An actor is who makes a change: a token, or a user and host. The queue's history records the
// actor of a change to one job. The namespace's activity records every other change.

type actorKey struct{}

// maxActor lets a script pack the length of an actor in one byte.
const maxActor = 127

// WithActor returns a context whose changes are recorded under a name. With the name "", changes
// are not recorded.
func WithActor(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, strings.ToValidUTF8(actor[:min(len(actor), maxActor)], ""))
}

func actorOf(ctx context.Context) string {
	actor, _ := ctx.Value(actorKey{}).(string)
	return actor
}

// An Activity is one change. Its JSON is part of the stored format.
type Activity struct {
	At    time.Time `json:"at"` // on Redis's clock
	By    string    `json:"by"`
	Queue string    `json:"queue,omitempty"`
	What  string    `json:"what"`
}

// KeepActivity is how many entries a namespace keeps.
const KeepActivity = 10_000

var activityScript = load[activityArgs, lua.None]("activity")

type activityArgs struct{ Entry []byte }

// activityKey is a list of Activity, the newest first.
func (s *Store) activityKey() string { return s.Namespace + ":activity" }

// NoteActivity records a change that has been made, if ctx has an actor. The list is in another slot
// than the change, so this is a call of its own. If it fails, the entry goes to the log.
func (s *Store) NoteActivity(ctx context.Context, queue, what string) {
	entry := Activity{By: actorOf(ctx), Queue: queue, What: fmt.Sprintf("%.400s", what)}
	if entry.By == "" {
		return
	}
	// A caller who gives up after the change must not prevent its record.
	err := s.conn.Do(context.WithoutCancel(ctx), s.activityKey(), func(c *conn.Conn) error {
		now, err := nowMillis(c)
		if err != nil {
			return err
		}
		entry.At = time.UnixMilli(now).UTC()
		text, err := json.Marshal(entry)
		if err == nil {
			_, err = activityScript.Run(c, s.activityKey(), &activityArgs{Entry: text})
		}
		return err
	})
	if err != nil {
		s.Log.WithError(err).WithField("by", entry.By).WithField("queue", queue).WithField("what", entry.What).
			Warn("a change was made, but could not be added to the activity")
	}
}

// NoteActivity is [Store.NoteActivity] for a change to q.
func (q *Queue) NoteActivity(ctx context.Context, what string) {
	q.Whole().NoteActivity(ctx, what)
}

// NoteActivity is [Store.NoteActivity] for a change to w.
func (w Whole) NoteActivity(ctx context.Context, what string) {
	w.store.NoteActivity(ctx, w.Name, what)
}

// Activity returns the latest entries, the newest first.
func (s *Store) Activity(ctx context.Context, limit int) (entries []Activity, err error) {
	r := conn.Read(command(ctx, s.conn.Do, "LRANGE", s.activityKey(), 0, limit-1))
	for entries = []Activity{}; r.More(); {
		if entry := (Activity{}); json.Unmarshal(r.Bytes(), &entry) == nil {
			entries = append(entries, entry)
		}
	}
	return entries, r.Err()
}
