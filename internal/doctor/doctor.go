// Package doctor checks Redis, the movers, the workers and the queues' data, and names the remedy
// for what it finds. The dashboard's overview and the search for a job use the same checks.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
)

// Diagnose makes every check, and returns the findings in the order of the checks. Permissions are
// tried on defaultQueue if there is no queue yet. It returns an error only if ctx ends.
func Diagnose(ctx context.Context, s *store.Store, defaultQueue string) ([]Finding, error) {
	found, usable := diagnoseServers(ctx, s, defaultQueue)
	if usable {
		found = append(found, diagnoseNamespace(ctx, s)...)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(found, func(a, b Finding) int {
		return slices.Index(checkOrder, a.Check) - slices.Index(checkOrder, b.Check)
	})
	return found, nil
}

// Repair mends what the checks "listing" and "data" find, and returns how many
// things it changed, also after an error.
func Repair(ctx context.Context, s *store.Store) (int, error) {
	unlisted, _, err := s.Unlisted(ctx)
	if err == nil {
		err = s.Register(ctx, unlisted)
	}
	if err != nil && !conn.Forbidden(err) {
		return 0, fmt.Errorf("list the missing queues: %w", err)
	}
	mended := len(unlisted)
	names, err := s.QueueNames(ctx)
	if err != nil {
		return mended, err
	}
	counts, errs := store.ReadQueues(ctx, s, names, nil, func(q *store.Queue) (int, error) {
		mended, err := q.Repair(ctx, store.FullSpeed)
		return mended.Total(), err
	})
	for _, n := range counts {
		mended += n
	}
	return mended, store.FirstError(names, errs)
}

// A Finding is what one check saw. jobs.Diagnosis describes its fields.
type Finding struct {
	Check   check    `json:"check"`
	Status  Severity `json:"status"`
	Server  string   `json:"server,omitempty"`
	Queue   string   `json:"queue,omitempty"`
	Seen    string   `json:"seen"`
	Remedy  string   `json:"remedy,omitempty"`
	Sampled bool     `json:"sampled,omitempty"`
	// Brief is Seen in a few words, if it is a reason why a queue's jobs wait or fail.
	Brief string `json:"brief,omitempty"`
}

// IsAboutFailures reports whether the finding is about jobs that fail, and not about jobs that wait.
func (f Finding) IsAboutFailures() bool { return f.Check == checkDying || f.Check == checkFailing }

// A Severity is the result of a check. Its values are those of jobs.Severity.
type Severity string

// Severities.
const (
	SeverityOK      Severity = "ok"
	SeverityWarning Severity = "warning"
	SeverityProblem Severity = "problem"
	SeverityUnknown Severity = "unknown"
)

// A check is the name under which findings are reported.
type check string

const (
	checkReach       check = "reachability"
	checkVersion     check = "version"
	checkEviction    check = "eviction"
	checkPersistence check = "persistence"
	checkMemory      check = "memory"
	checkPermissions check = "permissions"
	checkClock       check = "clock"
	checkScripts     check = "scripts"
	checkReplicas    check = "replicas"
	checkSentinels   check = "sentinels"
	checkLeader      check = "leader"
	checkWorkers     check = "workers"
	checkHandlers    check = "handlers"
	checkDying       check = "dying"
	checkFailing     check = "failing"
	checkLate        check = "late"
	checkPaused      check = "paused"
	checkKinds       check = "kinds"
	checkRenames     check = "renames"
	checkCapacity    check = "capacity"
	checkStuck       check = "stuck"
	checkDead        check = "dead"
	checkCrons       check = "crons"
	checkRelays      check = "relays"
	checkTypes       check = "types"
	checkListing     check = "listing"
	checkData        check = "data"
)

// checkOrder is the order in which findings are reported.
var checkOrder = []check{
	checkReach, checkVersion, checkEviction, checkPersistence, checkMemory, checkPermissions, checkClock,
	checkScripts, checkReplicas, checkSentinels, checkLeader, checkWorkers, checkHandlers, checkDying,
	checkFailing, checkLate, checkPaused, checkCapacity, checkKinds, checkRenames, checkStuck, checkDead,
	checkCrons, checkRelays, checkTypes, checkListing, checkData,
}

func (c check) finding(status Severity, seen, remedy string) Finding {
	return Finding{Check: c, Status: status, Seen: seen, Remedy: remedy}
}

func (c check) ok(seen string) Finding              { return c.finding(SeverityOK, seen, "") }
func (c check) warning(seen, remedy string) Finding { return c.finding(SeverityWarning, seen, remedy) }
func (c check) problem(seen, remedy string) Finding { return c.finding(SeverityProblem, seen, remedy) }
func (c check) unknown(seen, remedy string) Finding { return c.finding(SeverityUnknown, seen, remedy) }

// failed returns the finding for a call to Redis that failed.
func (c check) failed(err error) Finding {
	if conn.Forbidden(err) {
		c = checkPermissions
	}
	seen, remedy := conn.Remedy(err)
	return c.problem(seen, cmp.Or(remedy, "check the URL, and look in Redis's log"))
}

func (f Finding) sampled(is bool) Finding {
	f.Sampled = is
	return f
}

func (f Finding) briefly(text string) Finding {
	f.Brief = text
	return f
}

// problemIf returns SeverityProblem if serious is true, and SeverityWarning otherwise.
func problemIf(serious bool) Severity {
	if serious {
		return SeverityProblem
	}
	return SeverityWarning
}
