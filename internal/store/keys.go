package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

// A key is one of a queue's keys. Its full name is <namespace>:{<queue>}:<name>.
type key struct {
	name, redisType string
	use             use
}

// A use says when scripts check a key's type: see guard.lua.
type use string

const (
	usual     use = "USUAL"
	rare      use = "RARE" // it exists only while a job needs it
	forCron   use = "CRON"
	forGroups use = "GROUP"
	forTags   use = "TAGS"
	unchecked use = "UNCHECKED" // no job depends on it, so only the scripts that use it check it
)

// allKeys has every key that newKey made. Scripts know them as KEY.name, with _ for :.
var allKeys []key

func newKey(name, redisType string, u use) key {
	k := key{name: name, redisType: redisType, use: u}
	allKeys = append(allKeys, k)
	return k
}

var (
	jobsKey     = newKey("jobs", "hash", usual)    // id -> record
	payloadsKey = newKey("payloads", "hash", rare) // id -> a payload too large for its record
	kindsKey    = newKey("kinds", "set", usual)    // the kinds seen since the queue was last empty

	scheduledKey       = newKey("scheduled", "zset", usual) // tickets by due time
	readyKey           = newKey("ready", "list", usual)     // tickets, the next on the right
	scheduledUrgentKey = newKey("scheduled:urgent", "zset", rare)
	readyUrgentKey     = newKey("ready:urgent", "list", rare)
	suspectsKey        = newKey("suspects", "list", rare) // ready tickets of jobs that crashed twice or more
	deadKey            = newKey("dead", "zset", usual)    // tickets by time of death
	// sparedKey has the dead tickets that are not trimmed yet, whatever their age. The score of an
	// imported job is the time of its import. The score of a job that holds its group's line is
	// record.LastDue.
	sparedKey = newKey("dead:spared", "zset", rare)

	// retryingKey has the tickets of the scheduled and ready jobs whose last attempt failed, by due
	// time.
	retryingKey = newKey("retrying", "zset", rare)

	// processingKey has the tickets that BRPOPLPUSH has popped and no claim has taken yet. A pool's
	// own lists are <this>:<pool>:<n>.
	processingKey = newKey("processing", "list", rare)
	runningKey    = newKey("running", "hash", usual) // id of a claimed job -> "<pool> <start> <the number of its list>"
	detachedKey   = newKey("detached", "hash", rare) // the same by ticket, once the job was cancelled or replaced
	poolsKey      = newKey("pools", "hash", usual)   // pool -> "<number of lists> <lease in ms> <profile>"
	leasesKey     = newKey("leases", "zset", usual)  // pools by the end of their lease

	// lib/lines.lua, turns.lua, runs.lua and group_gate.lua describe these.
	linesKey       = newKey("group:lines", "zset", forGroups)    // the jobs of all groups, in their order
	_              = newKey("group:turns", "zset", forGroups)    // groups that wait for a worker, in their turn
	_              = newKey("group:suspects", "zset", forGroups) // groups whose next job crashed twice or more
	heldKey        = newKey("group:held", "zset", forGroups)     // held groups, by when to check them again
	runsKey        = newKey("group:runs", "zset", forGroups)     // the runs of all groups
	groupLimitsKey = newKey("group:limits", "hash", forGroups)   // group, or "" for the default -> concurrency and rate
	groupPausesKey = newKey("group:pauses", "zset", forGroups)   // groups by the end of their pause
	_              = newKey("group:rates", "zset", forGroups)    // groups by when their full burst is available again

	takenKey = newKey("taken", "zset", rare) // ids of done jobs, by when their key is free again

	// renames.go describes these.
	renamesKey  = newKey("renames", "zset", rare)
	reservedKey = newKey("reserved", "hash", rare)

	// outbox.go describes these.
	outboxKey        = newKey("outbox", "string", rare)  // exists while an outbox feeds the queue
	forwardedKey     = newKey("forwarded", "zset", rare) // the marks of rows that were applied, by when to forget them
	recentCancelsKey = newKey("recent:cancels", "zset", rare)

	// A job's steps are <steps>:<id>. A result is result:<origin><id>, which expires.
	stepsKey   = newKey("steps", "hash", rare)   // id -> the size of its steps in bytes
	amendedKey = newKey("amended", "set", rare)  // ids of running jobs that have been given steps or tags since they were claimed
	_          = newKey("awaited", "zset", rare) // origin and id, by when the entry expires unless its waiter polls again

	// lib/tags.lua describes these.
	tagJobsKey    = newKey("tag:jobs", "zset", forTags)
	tagCountsKey  = newKey("tag:counts", "hash", forTags)
	_             = newKey("tag:kept", "zset", forTags)   // tags, by when their counts expire
	tagWatchedKey = newKey("tag:watched", "set", forTags) // tags to add to tag:due once none of their jobs in this queue is pending
	tagDueKey     = newKey("tag:due", "zset", forTags)

	cronsKey = newKey("crons", "hash", forCron)        // name -> spec, a tab, zone, a newline, the rest as JSON
	ticksKey = newKey("ticks", "zset", forCron)        // names by next tick
	_        = newKey("fired", "hash", forCron)        // name -> its latest jobs: see cron_fire.lua
	_        = newKey("cron:paused", "set", forCron)   // names
	_        = newKey("cron:missed", "hash", forCron)  // name -> how many of its ticks made no job because of downtime
	_        = newKey("cron:skipped", "hash", forCron) // the same, because of a pause or an overlap

	samplesKey = newKey("samples", "hash", unchecked) // see samples.go

	historyKey     = newKey("history", "stream", usual)          // packed outcomes
	longHistoryKey = newKey("history:long", "stream", unchecked) // see lib/history_upkeep.lua
	metaKey        = newKey("meta", "hash", usual)               // settings and counters
)

// outlastingKeys can outlast a queue's removal, and so do not show that it exists.
var outlastingKeys = []key{takenKey, outboxKey, forwardedKey, recentCancelsKey, metaKey}

// voidKey is the one key that a queue's scripts declare. They derive the others
// from it. It never exists: while its slot migrates, Redis Cluster turns away a
// call whose key is missing, so no script ever sees half a queue.
const voidKey = "void"

// KeyPrefix returns what a queue's keys begin with. A part's hash tag is a number that puts it in
// the right slot: "dueq:{18176}/renewals{3/16}:".
func KeyPrefix(namespace, name string) string {
	whole, index := record.ParsePart(name)
	if whole == name {
		return namespace + ":{" + name + "}:"
	}
	base, _, _ := strings.Cut(whole, "{")
	return namespace + ":{" + conn.SpreadTag(base, index, record.CountParts(whole)) + "}/" + name + ":"
}

// queueIn returns a queue's name, given what stands between the outermost braces of its prefix.
func queueIn(text string) string {
	if _, part, isPart := strings.Cut(text, "}/"); isPart {
		return part + "}"
	}
	return text
}

func (q *Queue) key(k key) string { return q.prefix + k.name }

// keys returns the full names of some keys, as the arguments of a command.
func (q *Queue) keys(keys []key) (names []any) {
	for _, k := range keys {
		names = append(names, q.key(k))
	}
	return names
}

var typesScript = load[lua.None, typesReply]("types")

type typesReply struct{ Wrong []WrongKey }

// A WrongKey is one of dueq's keys that something else has written.
type WrongKey struct{ Key, Is, Want string }

// WrongKeys returns the queue's keys that have the wrong type.
func (q *Queue) WrongKeys(ctx context.Context) ([]WrongKey, error) {
	reply, err := retry(ctx, q, typesScript, &lua.None{})
	return reply.Wrong, err
}

// afterError handles the error of a call, which may be nil. If a script has failed partway, it asks
// for an audit. It replaces Redis's WRONGTYPE error, which names no key, by an error that names the
// key.
func (q *Queue) afterError(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if _, halfDone := errors.AsType[lua.ScriptError](err); halfDone {
		q.askForAudit(ctx)
	}
	if !conn.Says(err, "WRONGTYPE") {
		return err
	}
	reply, failure := runScript(ctx, q.store.conn.Try, q.void, typesScript, &lua.None{})
	if failure != nil || len(reply.Wrong) == 0 {
		return err
	}
	k := reply.Wrong[0]
	return rewordedError{fmt.Sprintf("WRONGTYPE %s is a %s, not a %s: rename or delete that key", k.Key, k.Is, k.Want), err}
}

// WrongKeys returns the namespace's own keys that have the wrong type.
func (s *Store) WrongKeys(ctx context.Context) (wrong []WrongKey, err error) {
	for _, k := range []WrongKey{{Key: s.queuesKey(), Want: "set"}, {Key: s.LeaderKey(), Want: "string"}} {
		k.Is, err = redis.String(command(ctx, s.conn.Do, "TYPE", k.Key))
		if err != nil {
			return nil, err
		}
		if k.Is != k.Want && k.Is != "none" {
			wrong = append(wrong, k)
		}
	}
	return wrong, nil
}
