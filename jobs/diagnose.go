package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/store"
)

// A Severity is how a check came out.
type Severity string

// Severities.
const (
	SeverityOK      Severity = "ok"
	SeverityWarning Severity = "warning" // jobs run, but something deserves a look
	SeverityProblem Severity = "problem" // jobs do not run as promised, or can be lost
	SeverityUnknown Severity = "unknown" // the check could not be made
)

// A Diagnosis is one finding of [Client.Diagnose].
type Diagnosis struct {
	// Check names the check, such as "eviction". Later releases may add more.
	Check  string
	Status Severity
	// Server or Queue is what it is about, unless that is the whole namespace.
	Server, Queue string
	// Seen and Remedy are for people to read. Their wording may change. Remedy is "" if all is well.
	Seen, Remedy string
	// Sampled says that there was too much to check it all.
	Sampled bool
}

// Diagnose checks every primary of Redis, the movers, the workers and the
// queues' data. It changes nothing, and samples what is large, so its time does
// not grow with the number of jobs.
//
// A failure of Redis is a finding, and after some of those no other check can be
// made. The only error is the end of ctx.
func (c *Client) Diagnose(ctx context.Context) ([]Diagnosis, error) {
	found, usable := c.diagnoseServers(ctx)
	if usable {
		found = append(found, c.diagnoseNamespace(ctx)...)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(found, func(a, b Diagnosis) int { return cmp.Compare(rank(a.Check), rank(b.Check)) })
	return found, nil
}

// Repair mends what [Client.Diagnose] finds in its checks "listing" and "data",
// and returns how many things it changed, also after an error. It lists the
// queues that were missing, gives new tickets to jobs that none reaches, makes
// unreadable records dead, and deletes tickets and payloads that have no job.
//
// It reads every job, a page at a time, and is safe while workers run.
func (c *Client) Repair(ctx context.Context) (int, error) {
	unlisted, _, err := c.store().Unlisted(ctx)
	if err == nil {
		err = c.store().Register(ctx, unlisted)
	}
	if err != nil && !store.Forbidden(err) {
		return 0, fmt.Errorf("list the missing queues: %w", err)
	}
	counts, err := eachQueue(ctx, c, func(q *store.Queue) ([]int, error) {
		n, err := q.Repair(ctx)
		return []int{n}, err
	})
	mended := len(unlisted)
	for _, n := range counts {
		mended += n
	}
	return mended, err
}

// A check is the name of one.
type check string

const (
	checkReach       check = "reachability"
	checkVersion     check = "version"
	checkEviction    check = "eviction"
	checkPersistence check = "persistence"
	checkMemory      check = "memory"
	checkPermissions check = "permissions"
	checkClock       check = "clock"
	checkLeader      check = "leader"
	checkWorkers     check = "workers"
	checkLate        check = "late"
	checkPaused      check = "paused"
	checkKinds       check = "kinds"
	checkStuck       check = "stuck"
	checkDead        check = "dead"
	checkCrons       check = "crons"
	checkTypes       check = "types"
	checkListing     check = "listing"
	checkData        check = "data"
)

func rank(name string) int {
	return slices.Index([]check{
		checkReach, checkVersion, checkEviction, checkPersistence, checkMemory, checkPermissions, checkClock, checkLeader,
		checkWorkers, checkLate, checkPaused, checkKinds, checkStuck, checkDead, checkCrons, checkTypes, checkListing, checkData,
	}, check(name))
}

func (c check) is(status Severity, seen, remedy string) Diagnosis {
	return Diagnosis{Check: string(c), Status: status, Seen: seen, Remedy: remedy}
}

func (c check) ok(seen string) Diagnosis              { return c.is(SeverityOK, seen, "") }
func (c check) warning(seen, remedy string) Diagnosis { return c.is(SeverityWarning, seen, remedy) }
func (c check) problem(seen, remedy string) Diagnosis { return c.is(SeverityProblem, seen, remedy) }
func (c check) unknown(seen, remedy string) Diagnosis { return c.is(SeverityUnknown, seen, remedy) }

// failed reports a call that failed. The errors of connections end in their remedy, in brackets.
func (c check) failed(err error) Diagnosis {
	if store.Forbidden(err) {
		c = checkPermissions
	}
	text := err.Error()
	if at := strings.LastIndex(text, " ("); at >= 0 && strings.HasSuffix(text, ")") {
		return c.problem(text[:at], text[at+2:len(text)-1])
	}
	return c.problem(text, "check the URL, and look in Redis's log")
}

func (d Diagnosis) sampled(is bool) Diagnosis {
	d.Sampled = is
	return d
}

// graveIf returns the status of something that is amiss.
func graveIf(grave bool) Severity {
	if grave {
		return SeverityProblem
	}
	return SeverityWarning
}

func several(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
