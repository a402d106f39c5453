package pool

import (
	"time"

	"github.com/dueq-go/dueq/internal/record"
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
	f.reportReadiness(err)
}

// reportReadiness tells the log and the hooks. The first part speaks for a queue with parts.
func (f *feeder) reportReadiness(err error) {
	if _, index := record.ParsePart(f.queue); index > 0 {
		return
	}
	event := jobs.Event{Type: jobs.EventReady, Ref: jobs.Ref{Queue: f.env.Queue}, Worker: f.id, Err: err}
	if err != nil {
		event.Type = jobs.EventNotReady
		f.log.WithError(err).Error("the handler fails to start, so this worker takes no jobs")
	} else if f.notReady == "" {
		f.log.Info("the handler starts again")
	}
	f.report(event)
}
