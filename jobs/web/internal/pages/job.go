package pages

import (
	"cmp"
	"context"
	"net/http"

	"github.com/dueq-go/dueq/jobs"
)

func refOf(r *http.Request) jobs.Ref {
	q := r.URL.Query()
	return jobs.Ref{Queue: cmp.Or(q.Get("queue"), jobs.DefaultQueue), Kind: q.Get("kind"), Key: q.Get("key")}
}

type jobPage struct {
	*frame
	Ref jobs.Ref
	// Job is nil once it is gone.
	Job *jobs.FoundJob
	// Last is its latest outcome that changed it, or nil.
	Last        *timelineRow
	Timeline    []timelineRow
	Done, Total int64 // its progress
	// HistoryUnknown says that the history could not be read.
	HistoryUnknown bool
}

// Ended returns the outcome that ended the job, or nil if its last outcome was another.
func (p jobPage) Ended() *timelineRow {
	if p.Last != nil && (p.Last.Event.Type == jobs.EventDone || p.Last.Event.Type == jobs.EventCancelled) {
		return p.Last
	}
	return nil
}

// job shows a job or, once it is gone, what became of it.
func (s *site) job(ctx context.Context, r *http.Request, f *frame) (any, error) {
	p := jobPage{frame: f, Ref: refOf(r)}
	f.Title = p.Ref.Key
	found, err := s.admin.FindJob(ctx, p.Ref)
	if err != nil && len(found.Jobs) == 0 {
		// It may be the job that cannot be read, or only its history.
		info, exists, err := s.c.Get(ctx, p.Ref)
		if err != nil {
			return nil, err
		} else if exists {
			found.Jobs = []jobs.FoundJob{{Info: info}}
		}
	}
	p.HistoryUnknown = err != nil
	f.showGaps(found.Gaps)
	rows := eventRows(f, found.History)
	for i := range rows {
		if !rows[i].Event.Ignored {
			p.Last = new(rows[i])
			break
		}
	}
	if len(found.Jobs) > 0 {
		p.Job = &found.Jobs[0]
		f.Here = string(p.Job.State)
		p.Done, p.Total = p.Job.Progress()
		rows = append(savedRows(f, &p.Job.Info), rows...)
	}
	p.Timeline = newestFirst(append(s.resultRows(ctx, f, p.Ref), rows...))
	return p, nil
}
