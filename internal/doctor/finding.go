package doctor

import (
	"cmp"
	"slices"

	"github.com/dueq-go/dueq/internal/conn"
)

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
func (d Finding) IsAboutFailures() bool { return d.Check == checkDying || d.Check == checkFailing }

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

func rank(name check) int {
	return slices.Index([]check{
		checkReach, checkVersion, checkEviction, checkPersistence, checkMemory, checkPermissions, checkClock,
		checkScripts, checkReplicas, checkSentinels, checkLeader,
		checkWorkers, checkHandlers, checkDying, checkFailing, checkLate, checkPaused, checkCapacity, checkKinds, checkRenames, checkStuck, checkDead, checkCrons, checkRelays, checkTypes, checkListing, checkData,
	}, name)
}

func (c check) is(status Severity, seen, remedy string) Finding {
	return Finding{Check: c, Status: status, Seen: seen, Remedy: remedy}
}

func (c check) ok(seen string) Finding              { return c.is(SeverityOK, seen, "") }
func (c check) warning(seen, remedy string) Finding { return c.is(SeverityWarning, seen, remedy) }
func (c check) problem(seen, remedy string) Finding { return c.is(SeverityProblem, seen, remedy) }
func (c check) unknown(seen, remedy string) Finding { return c.is(SeverityUnknown, seen, remedy) }

// failed reports a call that failed.
func (c check) failed(err error) Finding {
	if conn.Forbidden(err) {
		c = checkPermissions
	}
	seen, remedy := conn.Remedy(err)
	return c.problem(seen, cmp.Or(remedy, "check the URL, and look in Redis's log"))
}

func (d Finding) sampled(is bool) Finding {
	d.Sampled = is
	return d
}

func (d Finding) briefly(text string) Finding {
	d.Brief = text
	return d
}

// problemIf returns SeverityProblem if serious is true, and SeverityWarning otherwise.
func problemIf(serious bool) Severity {
	if serious {
		return SeverityProblem
	}
	return SeverityWarning
}
