package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/dueq-go/dueq/internal/record"
)

// Codec returns the codec of the queue's payloads. A Queue's other methods take and
// return payloads as they are stored, except for SchedulePlain.
func (q *Queue) Codec() record.Codec { return q.store.Codec }

// SchedulePlain is Schedule for a relay, whose payloads have yet to pass the codec.
// A relay cannot refuse a job, so one that the codec makes too large is stored
// as dead, and marked so in jobs. Their payloads stay as they are.
func (q *Queue) SchedulePlain(ctx context.Context, jobs []Job) ([]Receipt, error) {
	encoded := slices.Clone(jobs)
	for i := range jobs {
		j := &jobs[i]
		payload, err := q.Codec().Encode(j.Payload)
		original, originalErr := record.Recode(j.Original, q.Codec().Encode)
		if err = cmp.Or(err, originalErr); err != nil {
			return nil, notSentError{err}
		}
		if err := q.store.Limits.CheckPayload(payload); err != nil && !j.Dead {
			j.Dead, j.Cause, j.Error = true, record.Unreadable, "once encoded, "+err.Error()
		}
		encoded[i] = *j
		encoded[i].Payload, encoded[i].Original = payload, original
	}
	return q.Schedule(ctx, encoded)
}
