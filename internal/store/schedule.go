package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// A Status is what scheduling did.
type Status int

// Statuses.
const (
	Created Status = iota + 1
	Duplicate
	Replaced
	Taken       // a job that is done keeps the key, until the receipt's Due
	TagsRefused // a Duplicate whose tags cannot be added to the existing job
	Gathered    // the call was added to the existing job's gathered calls
	NoRoom      // the call does not fit among the existing job's gathered calls
	NotGathered // the call is debounced, and would drop the existing job's gathered calls

	// Schedule returns no receipt with these.
	queueFull
	mustLocate // the job must first be looked for under its kind's other names
)

// Refusal returns the error of a status that refuses one job and lets the others go on, or nil.
func (s Status) Refusal() error {
	switch s {
	case TagsRefused:
		return record.ErrTagsRefused
	case NoRoom:
		return record.ErrNoRoomToGather
	case NotGathered:
		return record.ErrNotGathered
	default:
		return nil
	}
}

// admissionFlags tell admission.lua how to treat one job of a batch. Scripts know them as HOW.
type admissionFlags byte

const (
	follows      admissionFlags = 1 << iota // it is refused if the job before it is
	together                                // a capacity has room for both it and the job before it, or for neither
	alwaysFits                              // no capacity applies to it
	located                                 // it has been looked for under its kind's other names
	onlyExisting                            // it was found under this name, and may have moved since
)

// ErrQueueFull is the error for a new job that its queue's capacity has no room for.
var ErrQueueFull = errors.New("the queue is full")

func (q *Queue) fullError() error {
	what := strconv.Quote(q.Whole().Name)
	if q.Whole().parts > 1 {
		what = "a part of " + what + ", which has its share of the capacity,"
	}
	return notSentError{fmt.Errorf("%w: %s has no room for so many waiting jobs: try again later, or raise its capacity with `dueq queue limit`", ErrQueueFull, what)}
}

// A Job is a job to schedule.
type Job struct {
	record.ID
	record.Record // its Due is ignored
	When          When
	Replace       bool
	Dead          bool          // store it as dead
	Died          time.Time     // of a dead job; zero is now
	Steps         []record.Step // of a job that is restored
	// Restored is set for an imported job. A retry may have moved its due time past its deadline.
	Restored bool

	how admissionFlags
}

// Check checks a job for a queue, apart from the job's identity.
func (j *Job) Check(l record.Limits, queue string) error {
	if j.Group != "" {
		if err := record.CheckGroupsIn(queue); err != nil {
			return err
		}
	}
	if j.Replace && j.debounces() {
		return record.Invalid("the job is both to replace and to debounce, and only a debounced one waits for a run under way: choose one")
	}
	if j.Restored && j.Dead && j.Cause == record.Unreadable {
		l.Payload = len(j.Payload) // it holds whatever could not be read, which may be why it is dead
	}
	if j.gathers() {
		l.Payload = l.Gathered()
	}
	return cmp.Or(j.When.Check(), j.checkDeadline(), l.CheckSteps(j.Steps), l.CheckRecord(&j.Record))
}

// followUpPoll is how often a debounced job checks whether the run before it has ended, in case the
// end of that run does not wake it.
const followUpPoll = 10 * time.Second

// debounces reports whether j is a debounced call. A restored job is not: its call was debounced
// before.
func (j *Job) debounces() bool { return j.Debounce != nil && !j.Restored }

func (j *Job) gathers() bool { return j.Gather && !j.Restored }

func (j *Job) checkDeadline() error {
	if !j.StartBy.IsZero() && j.StartBy.Before(j.When.At) && !j.Restored {
		return record.Invalid("the deadline, %s, is before the job is due, so it could never run: give a later one", j.StartBy.Format(time.RFC3339))
	}
	return When{At: j.StartBy}.Check()
}

// A Receipt is what became of a Job.
type Receipt struct {
	Status Status
	Due    time.Time
	// Token identifies the job that has the key. It has no origin for a debounced call, a dead job,
	// or a done job that has no result.
	Token JobToken
	// Name is set if the job is under another of its kind's names.
	Name record.Name
}

// Schedule stores jobs, which must be valid, in order and in as many calls as
// it takes. After an error it returns the receipts of the jobs that were stored before the error.
func (q *Queue) Schedule(ctx context.Context, jobs []Job) ([]Receipt, error) {
	receipts, err := q.scheduleHere(ctx, jobs)
	for err == nil && len(receipts) < len(jobs) {
		var more []Receipt
		more, err = q.scheduleRenamed(ctx, jobs[len(receipts):min(len(receipts)+maxBatch, len(jobs))])
		receipts = append(receipts, more...)
	}
	return receipts, err
}

// scheduleHere is Schedule up to the first job that may be under another of its kind's names.
func (q *Queue) scheduleHere(ctx context.Context, jobs []Job) ([]Receipt, error) {
	if err := q.readyForJobs(ctx); err != nil {
		q.noteFailed(jobs, nil, false)
		return nil, notSentError{err}
	}
	var receipts []Receipt
	newEntry := newEntry
	if named := namedCallOf(ctx); named != nil {
		newEntry = named.newEntry
	}
	for len(jobs) > 0 {
		entries, size := make([]entry, 0, min(len(jobs), maxBatch)), 0
		for len(entries) < min(len(jobs), maxBatch) && size < maxBatchBytes {
			e := newEntry(jobs[len(entries)], q.store.Limits)
			if len(entries) > 0 {
				e.how |= follows | together
			}
			if e.option != nil {
				e.option.Actor = actorOf(ctx)
			}
			if e.option != nil && e.option.Gather > 0 {
				e.option.RepeatsFor = q.repeatsFor(ctx).Milliseconds()
			}
			e.unanswered = q.unansweredOrigins(&jobs[len(entries)])
			entries, size = append(entries, e), size+e.size()
		}
		origins := make([]string, len(entries)) // the batcher may still use the entries after an error
		for i := range entries {
			origins[i] = entries[i].origin
		}
		got, err := q.schedules.submit(ctx, entries, size) // calls sendEntries, perhaps with other callers' jobs too
		if err != nil {
			q.noteFailed(jobs[:len(entries)], origins, InDoubt(err))
			return receipts, err
		}
		if i := slices.IndexFunc(got, func(r Receipt) bool { return r.Status == queueFull || r.Status == mustLocate }); i >= 0 {
			q.noteAnswered(jobs[:i])
			if got[i].Status == queueFull {
				err = q.fullError()
			}
			return append(receipts, got[:i]...), err
		}
		q.noteAnswered(jobs[:len(entries)])
		jobs = jobs[len(entries):]
		if receipts == nil {
			receipts = got
		} else {
			receipts = append(receipts, got...)
		}
	}
	return receipts, nil
}

var (
	scheduleScript    = loadFast[scheduleArgs, scheduleReply]("schedule", "schedule")
	scheduleOneScript = loadFast[scheduleArgs, scheduleReply]("schedule", "schedule_one")
)

type scheduleArgs struct {
	Hows  []byte   // the admissionFlags of each job
	Kinds []string // of all the jobs
	// These three have an item for each job.
	Tickets []string
	Whens   []string
	Bodies  [][]byte // each record from record.StatusAt on; the script writes what comes before
	// Options has an item only for a job that needs one.
	Options []scheduleOption
}

type scheduleOption struct {
	Job             int // its index
	Format          int
	Replace         bool
	Debounce        bool
	DeadlineIsDelay bool   // the record's deadline counts from its due time
	Payload         []byte // to store externally
	Steps           []byte // packed
	Dead            bool
	Died            int64 // Unix ms, or -1 for now
	// Gather is, for a call that is gathered, how many bytes may wait. Payload is then the call's.
	Gather     int
	RepeatsFor int64 // ms
	Actor      string
}

type scheduleReply struct {
	Now, Micros int64
	Outcomes    int64         // of the queue, before this call
	Count       int           // of the jobs that the script processed
	Existing    []existingRow // the jobs whose key had a record; all others were created
}

type existingRow struct {
	Job    int
	Status Status
	Due    int64
	Origin string
	Dead   bool
	Noted  int64 // how many outcomes this call had recorded before this job
}

// runSchedule makes one attempt to store entries, and notes in the entries what a repeat needs to
// know.
func (q *Queue) runSchedule(c *conn.Conn, entries []entry) ([]Receipt, error) {
	n := len(entries)
	texts := make([]string, 2*n)
	args := scheduleArgs{Hows: make([]byte, n), Tickets: texts[:n], Whens: texts[n:], Bodies: make([][]byte, n)}
	fitsFastPath := true
	for i := range entries {
		e := &entries[i]
		if e.wasSent {
			e.ticket = record.Repeated(e.ticket)
		}
		args.Tickets[i], args.Whens[i], args.Bodies[i], e.wasSent = e.ticket, e.when.String(), e.body, true
		args.Hows[i] = byte(e.how)
		if !slices.Contains(args.Kinds, e.kind) {
			args.Kinds = append(args.Kinds, e.kind)
		}
		if e.option != nil {
			e.option.Job = i
			args.Options = append(args.Options, *e.option)
		}
		fitsFastPath = fitsFastPath && e.option == nil && e.how&onlyExisting == 0 && e.ticket[record.StampSize] == record.PlainLane
	}
	fitsFastPath = fitsFastPath && distinct(args.Tickets, record.TicketHeadSize)

	forms := scheduleScript
	if n == 1 {
		forms = scheduleOneScript
	}
	reply, err := confirm(c, q, forms.choose(fitsFastPath), &args)
	receipts := reply.receipts(entries[:reply.Count])
	if err == nil {
		return receipts, nil
	}
	for i, r := range receipts {
		if e := &entries[i]; r.Status == Created || r.Status == Replaced {
			e.unconfirmed = &receipts[i]
			// If a failover undoes the job, it may have run all the same. With the same due time, its
			// second run has the same idempotency key.
			if e.option == nil || !e.option.Debounce {
				e.when = When{At: e.when.resolve(reply.Now, reply.Micros)}
			}
		}
	}
	return nil, err
}

func (r *scheduleReply) receipts(entries []entry) []Receipt {
	receipts := make([]Receipt, len(entries))
	for i := range entries {
		e := &entries[i]
		due := e.when.resolve(r.Now, r.Micros).Add(time.Duration(record.WholeMillis(e.timeout)) * time.Millisecond)
		receipts[i] = Receipt{Status: Created, Due: due, Token: JobToken{Origin: e.origin, Outcomes: r.Outcomes}}
	}
	for _, old := range r.Existing {
		receipts[old.Job] = Receipt{Status: old.Status, Due: time.UnixMilli(old.Due), Token: tokenOfStored(old.Origin, r.Outcomes+old.Noted, old.Dead)}
	}
	for i := range entries {
		receipts[i] = entries[i].dropTokenIfNotAwaitable(receipts[i])
	}
	return receipts
}

// dropTokenIfNotAwaitable takes the token out of the receipt of a job that cannot be awaited.
func (e *entry) dropTokenIfNotAwaitable(r Receipt) Receipt {
	if o := e.option; o != nil && (o.Debounce || o.Dead) {
		r.Token = JobToken{}
	}
	return r
}

// distinct reports whether texts differ from each other after their first skip bytes.
func distinct(texts []string, skip int) bool {
	if len(texts) == 1 {
		return true
	}
	seen := make(map[string]struct{}, len(texts))
	for _, text := range texts {
		seen[text[skip:]] = struct{}{}
	}
	return len(seen) == len(texts)
}

// ScheduleUnencoded is Schedule for a relay, whose payloads are not yet encoded by the codec. A relay
// cannot refuse a job, so a job that the codec makes too large is stored as dead, and its Dead is
// set in jobs. The payloads in jobs are not changed.
func (w Whole) ScheduleUnencoded(ctx context.Context, jobs []Job) ([]Receipt, error) {
	encoded := slices.Clone(jobs)
	for i := range jobs {
		j := &jobs[i]
		payload, err := w.store.Codec.Encode(j.Payload)
		original, originalErr := record.Recode(j.Original, w.store.Codec.Encode)
		if err = cmp.Or(err, originalErr); err != nil {
			return nil, notSentError{err}
		}
		if err := w.store.Limits.CheckPayload(payload); err != nil && !j.Dead {
			j.Dead, j.Cause, j.Error = true, record.Unreadable, "once encoded, "+err.Error()
		}
		encoded[i] = *j
		encoded[i].Payload, encoded[i].Original = payload, original
	}
	return byPart(w, encoded, func(q *Queue, own []Job) ([]Receipt, error) { return q.Schedule(ctx, own) })
}
