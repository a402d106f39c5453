package pool

import (
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// checkReady follows Config.Ready, and tells Redis, the log and the hooks when its answer changes.
func (f *feeder) checkReady(now time.Time) {
	if f.cfg.Ready == nil {
		return
	}
	err, reason := f.cfg.Ready(), ""
	if err != nil {
		reason = err.Error()
	}
	if reason == f.notReady {
		return
	}
	f.notReady = reason
	f.member.SetNotReady(reason)
	f.calls.renewAt = now // which tells Redis
	if err == nil {
		f.log.Info("the handler starts again")
		f.reportReady()
		return
	}
	f.log.WithError(err).Error("the handler fails to start, so this worker takes no jobs")
	f.report(jobs.Event{Type: jobs.EventNotReady, Ref: jobs.Ref{Queue: f.queue}, Worker: f.id, Err: err})
}

func (f *feeder) reportReady() {
	f.report(jobs.Event{Type: jobs.EventReady, Ref: jobs.Ref{Queue: f.queue}, Worker: f.id})
}
