package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// A State is the stage of its life that a job is in.
type State string

// The four states. A job that is done or cancelled is gone, except from the history.
const (
	Scheduled  State = "scheduled"  // waits for its time
	Ready      State = "ready"      // is due, and waits for a worker
	Processing State = "processing" // a worker has it
	Dead       State = "dead"       // runs again only if it is rescheduled
)

// Retrying is a value for [Filter.State], and never the state of a job. It selects the scheduled
// and ready jobs whose last attempt failed, without reading other jobs.
const Retrying State = "retrying"

// A Cause is why a job is dead.
type Cause string

// Causes.
const (
	CauseAttempts   Cause = "attempts"   // its last attempt failed
	CausePermanent  Cause = "permanent"  // its handler returned Permanent
	CauseCrashes    Cause = "crashes"    // five workers died while they ran it
	CauseUnhandled  Cause = "unhandled"  // no worker could handle it; only jobs of earlier releases have this
	CauseUnreadable Cause = "unreadable" // its record is damaged; the payload is the record's raw bytes
	CauseExpired    Cause = "expired"    // it could not start by its deadline
)

var causes = map[record.Cause]Cause{
	record.Exhausted: CauseAttempts, record.Permanent: CausePermanent, record.Crashed: CauseCrashes,
	record.Unhandled: CauseUnhandled, record.Unreadable: CauseUnreadable, record.Expired: CauseExpired,
}

// A Defect is why this version of dueq cannot use a job's record.
type Defect string

// Defects.
const (
	DefectUnreadable  Defect = "unreadable"   // the record is damaged; the payload is the record's raw bytes
	DefectNewerFormat Defect = "newer_format" // a later version wrote it, so its payload and headers are not read
	DefectUndecodable Defect = "undecodable"  // the client's Codec refused its payload, which is given as it is stored
)

// Info is a job as it was when read.
type Info struct {
	Ref
	State State
	// Revision changes whenever the job is replaced, moved or run, or changes state. See [CancelIf].
	Revision string
	// Payload is the job's payload. A listing leaves it nil if it is over 2 KiB. PayloadSize is
	// always set. For a payload that was left out, it is the stored size, before the Codec decodes
	// it. For a job with [Gather], Payload has the items of the next run, and a listing leaves it out.
	Payload     []byte
	PayloadSize int
	Due         time.Time
	// FirstDue is Due as it was before any retry or snooze.
	FirstDue time.Time
	Settings
	// Place is the job's position among its group's due jobs. [Client.Restore] uses it to keep
	// their order.
	Place string
	// WaitsFor is the name of the signal that the job is waiting for, or "". If the job waits for
	// several signals, their names are joined with " or ".
	WaitsFor string
	// Saved is the job's steps, signals, checkpoint and progress, the oldest first. It is nil in a
	// listing, where only HasSaved is set.
	Saved    []Saved
	HasSaved bool
	// Original is the same as [Job.Original]. If it is over 8 KiB, a listing leaves out both
	// Original and Payload.
	Original []byte
	// Attempts is the number of failed attempts.
	Attempts int
	// Crashes is how many workers died while they ran the job.
	Crashes int
	// Error is the error of the last attempt, or why the job is dead. If the job was put off, the
	// text starts with the reason why it was put off.
	Error string
	// Defect is "" if the job's record was read. Clear it to restore a job that you have repaired.
	Defect Defect

	// Worker and Start are set while the job is processing.
	Worker string
	Start  time.Time
	// Cause and Died are set while the job is dead.
	Cause Cause
	Died  time.Time
}

// infoOf converts a stored job to an Info, and decodes its payload.
func infoOf(q *store.Queue, s *store.Stored) Info {
	info := encodedInfoOf(q.Name, s)
	info.Revision = s.Target().Revision()
	if s.Err != nil || s.ExternalPayloadSize > 0 && s.Payload == nil {
		return info
	}
	saved, savedErr := recoded(info.Saved, q.Codec().Decode)
	plain, err := nextItems(saved), error(nil)
	if !s.Gather {
		plain, err = q.Codec().Decode(s.Payload)
	}
	original, originalErr := record.Recode(s.Original, q.Codec().Decode)
	if cmp.Or(err, savedErr, originalErr) != nil {
		info.Defect = DefectUndecodable
	} else {
		info.Payload, info.PayloadSize, info.Saved, info.Original = plain, len(plain), saved, original
	}
	return info
}

// encodedInfoOf converts a stored job to an Info, without decoding its payload.
func encodedInfoOf(queue string, s *store.Stored) Info {
	info := Info{
		Ref: refOf(queue, s.ID), State: State(s.State),
		Payload: s.Payload, PayloadSize: max(len(s.Payload), s.ExternalPayloadSize-s.ExternalOriginalSize), Original: s.Original,
		Due: s.Due, FirstDue: s.FirstDue(), Settings: s.Settings, Place: s.Place.String(),
		Attempts: s.Attempts, Crashes: s.Crashes, Error: s.ErrorText(), Saved: savedOf(s.Steps), HasSaved: s.HasSteps,
	}
	if info.State != Scheduled {
		info.After, info.AfterTimeout = "", 0 // the wait is over
	}
	if s.Err != nil {
		info.Defect = DefectUnreadable
	}
	if errors.Is(s.Err, record.ErrNewerFormat) {
		info.Defect = DefectNewerFormat
	}
	switch info.State {
	case Scheduled:
		info.WaitsFor = strings.ReplaceAll(s.WaitsFor, record.SignalSeparator, " or ")
	case Processing:
		info.Worker, info.Start = s.Pool, s.Since
	case Dead:
		info.Cause, info.Died = causes[s.Cause], s.Since
	default:
	}
	return info
}

// Request returns the request for a new job like j: with its key, payload, due
// time and options, and without its attempts, crashes or error.
func (j Info) Request() Request {
	at := j.Due
	if j.State == Scheduled && !at.IsZero() {
		at = at.Add(-j.AfterTimeout)
	}
	return Request{Ref: j.Ref, Payload: j.Payload, At: at, Settings: j.Settings}
}

// Get returns a job, if it exists.
func (c *Client) Get(ctx context.Context, job Ref) (info Info, found bool, err error) {
	q, err := c.locate(job)
	if err == nil {
		err = c.storeNames(ctx, job)
	}
	if err != nil {
		return Info{}, false, err
	}
	q, stored, err := q.GetByAnyName(ctx, job.id())
	if err != nil {
		return Info{}, false, fmt.Errorf("read the job: %w", err)
	} else if stored == nil {
		return Info{}, false, nil
	}
	return infoOf(q, stored), true, nil
}
