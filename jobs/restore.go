package jobs

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// RestoreConfig holds the settings of [Client.Restore].
type RestoreConfig struct {
	// Replace makes a restored job replace any existing job with its key. By default only dead jobs
	// are replaced.
	Replace bool
}

// Restore stores jobs as [Client.All] or [Client.Get] returned them, perhaps from another Redis.
// They keep their attempts, crashes, errors, deadlines and steps. A dead job stays dead. Any other
// job becomes scheduled or ready, according to its due time, so a job that was processing runs
// again.
//
// Jobs that are due become ready in the order given, except that a job in a group goes back to its
// [Info.Place]. A job may wait for other jobs: the jobs ahead of it in its group, and the jobs with
// the tag that it runs [After]. Restore those other jobs in the same call or an earlier call.
// Within a call, Restore stores them first.
//
// Each payload is encoded with the [Codec], unless the job has a [Defect] and so was never decoded.
// So use a client with a codec to restore jobs that were read with a codec, and a client without a
// codec otherwise.
//
// Receipts and errors are as for [Client.Schedule]. The middleware is not called.
func (c *Client) Restore(ctx context.Context, jobs []Info, cfg RestoreConfig) ([]Receipt, error) {
	restored := make([]preparedJob, len(jobs))
	for i := range jobs {
		var err error
		if restored[i], err = c.restoredJob(jobs[i], cfg.Replace); err != nil {
			return nil, changeError(withPosition(err, i, len(jobs)))
		}
	}
	order := storingOrder(restored)
	stored, err := c.storeJobs(ctx, len(jobs), func(i int) (preparedJob, error) { return restored[order[i]], nil })
	receipts := slices.Clone(stored)
	for i := range stored {
		receipts[order[i]] = stored[i]
	}
	return receipts, err
}

// CheckJob returns the error with which Restore would refuse a job, or nil. It does not call Redis.
func (in internals) CheckJob(job Info) error {
	_, err := in.client.restoredJob(job, false)
	return err
}

// storingOrder returns the indexes of jobs, sorted so that each job comes after the jobs that it
// waits for.
func storingOrder(jobs []preparedJob) []int {
	var tags record.TagOrder
	order := make([]int, len(jobs))
	for i := range jobs {
		tags.Add(jobs[i].After, jobs[i].Tags)
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(tags.Depth(jobs[a].After)-tags.Depth(jobs[b].After), cmp.Compare(jobs[a].Place.Joined, jobs[b].Place.Joined))
	})
	return order
}

// restoredJob returns info as it is to be stored, or why it cannot be.
func (c *Client) restoredJob(info Info, replace bool) (preparedJob, error) {
	// Decide this before looking at the error text, which a repaired job may still have.
	plain := info.Defect == ""
	info.Defect = cmp.Or(info.Defect, defectsByErrorText[info.Error])
	if info.Gather {
		if err := info.moveItemsToSaved(); err != nil {
			return preparedJob{}, err
		}
	}
	job := info.job(replace)
	place, err := record.ParsePlace(info.Place)
	job.Place = place
	err = cmp.Or(info.check(), err)
	if err == nil && plain && !job.Gather {
		job.Payload, err = c.store.Codec.Encode(job.Payload)
	}
	if err == nil && plain {
		info.Saved, err = recoded(info.Saved, c.store.Codec.Encode)
	}
	if err == nil && plain {
		job.Original, err = record.Recode(info.Original, c.store.Codec.Encode)
	}
	if err == nil {
		job.Steps, err = stepsOf(info.Saved)
	}
	if err != nil {
		return preparedJob{}, err
	}
	return c.checkJob(context.Background(), info.Queue, job)
}

// moveItemsToSaved clears the payload of a job that gathers. Such a job's calls are in Saved, and
// its payload only shows the items of the next run. If the payload has different items, it was
// edited or the job was never in Redis. The payload then becomes the only call of the next run.
func (j *Info) moveItemsToSaved() error {
	next := nextCalls(j.Saved)
	isNew, isEdited := next < 0 && !j.HasSaved, next >= 0 && len(j.Payload) > 0 && !bytes.Equal(j.Payload, nextItems(j.Saved))
	if isNew || isEdited {
		if err := record.CheckItems(j.Payload); err != nil {
			return err
		}
		if j.Saved = slices.Clone(j.Saved); isNew {
			next, j.Saved = len(j.Saved), append(j.Saved, Saved{Type: SavedGathered, At: j.Due, Until: j.Due})
		}
		j.Saved[next].Value = record.PackCalls(j.Payload)
	}
	j.Payload, j.PayloadSize = nil, 0
	return nil
}

// defectsByErrorText recognizes a defect from a job's error text. An exported file, and JSON from a
// version without Info.Defect, record a defect only there. These texts are therefore part of the
// files' format.
var defectsByErrorText = map[string]Defect{
	"the record is unreadable":                                      DefectUnreadable,
	"the record has a newer format than this version of dueq reads": DefectNewerFormat,
}

// check validates the fields that only a restored job has.
func (j *Info) check() error {
	switch {
	case !slices.Contains([]State{Scheduled, Ready, Processing, Dead}, j.State):
		return record.Invalid("there is no state %.60q: give scheduled, ready, processing or dead", j.State)
	case j.State != Dead && (j.Cause != "" || !j.Died.IsZero()):
		return record.Invalid("the job is %s, but has a cause or time of death: leave those out", j.State)
	case j.Cause != "" && keyOf(causes, j.Cause) == record.NoCause:
		return record.Invalid("there is no cause %.60q: give attempts, permanent, crashes, unhandled, unreadable or expired", j.Cause)
	case !slices.Contains([]Defect{"", DefectUnreadable, DefectNewerFormat, DefectUndecodable}, j.Defect):
		return record.Invalid("there is no defect %.60q: give unreadable, newer_format or undecodable, or none", j.Defect)
	case j.Crashes < 0 || j.Crashes > record.MaxCrashes:
		return record.Invalid("the number of crashes is out of range: give 0 to %d", record.MaxCrashes)
	case len(j.Payload) == 0 && j.PayloadSize > 0:
		return record.Invalid("the payload of %d bytes is missing, as it is in a listing: take the job from an export", j.PayloadSize)
	case len(j.Saved) == 0 && j.HasSaved:
		return record.Invalid("the job's steps are missing, as they are in a listing: take the job from an export")
	case len(j.Payload) == 0 && j.Defect == DefectNewerFormat:
		return record.Invalid("the job was read by a version of dueq too old to see its payload: export it with a newer one")
	}
	return cmp.Or(store.When{At: j.FirstDue}.Check(), store.When{At: j.Died}.Check())
}

func (j *Info) job(replace bool) store.Job {
	request := j.Request()
	request.Replace = replace
	job := request.job()
	job.Restored, job.Dead, job.Died = true, j.State == Dead, j.Died
	job.Attempts, job.Crashes, job.Cause = j.Attempts, j.Crashes, keyOf(causes, j.Cause)
	if job.Dead {
		job.Cause = cmp.Or(job.Cause, record.Permanent)
	} else if j.Defect == DefectUnreadable {
		job.Dead, job.Cause = true, record.Unreadable // as its next claim would have found
	}
	job.WaitsFor, job.Original = j.WaitsFor, j.Original
	if i := slices.IndexFunc(j.Saved, func(s Saved) bool { return s.Type == SavedWaitAny }); i >= 0 && j.WaitsFor != "" {
		job.WaitsFor = string(j.Saved[i].Value)
	}
	job.SetReason(j.Error)
	// Until its first run, a job's first due time follows a reschedule.
	if first := cmp.Or(j.FirstDue, j.Due); !first.IsZero() && (j.Attempts > 0 || j.Crashes > 0 || j.State == Processing || !first.Equal(j.Due)) {
		job.SetFirstDue(first)
	}
	return job
}

// keyOf returns the key that has the given value in m, or the zero K if no key has.
func keyOf[K, V comparable](m map[K]V, value V) (none K) {
	for key, v := range m {
		if v == value {
			return key
		}
	}
	return none
}
