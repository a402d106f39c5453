package pool

import (
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/jobs"
)

// floodLogs are the pool's log messages that can occur thousands of times, and so are summarized.
type floodLogs struct{ failed, dead, lost, putOff, droppedResults *report.Summary }

func newFloodLogs(log logrus.FieldLogger) floodLogs {
	return floodLogs{
		failed:         report.NewSummary(log, logrus.WarnLevel, "the attempt failed, and the job will be retried"),
		dead:           report.NewSummary(log, logrus.ErrorLevel, "the job is dead"),
		lost:           report.NewSummary(log, logrus.WarnLevel, "the job was taken from this worker, whose lease had ended; its outcome here is ignored"),
		putOff:         report.NewSummary(log, logrus.WarnLevel, "put off a job that this worker cannot take; it waits for one that can"),
		droppedResults: report.NewSummary(log, logrus.ErrorLevel, "jobs are done, but Redis has no room for their results: raise maxmemory, or shorten KeepResult"),
	}
}

func (l floodLogs) flush() {
	for _, log := range []*report.Summary{l.failed, l.dead, l.lost, l.putOff, l.droppedResults} {
		log.Flush()
	}
}

func (f *feeder) jobLog(job jobs.Ref) logrus.FieldLogger {
	return f.log.WithFields(logrus.Fields{"kind": job.Kind, "key": job.Key})
}

func (f *feeder) logPanic(job jobs.Ref, p *dispatch.PanicError) {
	f.jobLog(job).WithField("stack", string(p.Stack)).Errorf("the handler panicked: %v", p.Value)
}

// event describes a job that has finished.
func (f *feeder) event(what jobs.EventType, j *claimedJob) jobs.Event {
	e := jobs.Event{Type: what, Ref: f.env.Ref(j.Job.ID), Due: j.Job.Due, Start: j.Ack.Start, End: j.Ack.End, Worker: f.id, Err: j.Err}
	if j.HasHandler() {
		e.Attempt = j.Job.Attempts + 1
	}
	return e
}

// report tells the hooks of an event, and logs it if it needs a person.
func (f *feeder) report(e jobs.Event) {
	f.events.Add(e)
	switch e.Type {
	case jobs.EventFailed:
		if !e.Ignored {
			f.logs.failed.Add(1, logrus.Fields{"queue": e.Queue, "kind": e.Kind, "key": e.Key, "attempt": e.Attempt, logrus.ErrorKey: e.Err})
		}
	case jobs.EventDead:
		f.logs.dead.Add(1, logrus.Fields{"queue": e.Queue, "kind": e.Kind, "key": e.Key, logrus.ErrorKey: e.Err})
	case jobs.EventLost:
		f.logs.lost.Add(1, logrus.Fields{"queue": e.Queue, "kind": e.Kind, "key": e.Key})
	case jobs.EventAbandoned:
		f.jobLog(e.Ref).WithField("abandoned", e.Count).Error("a handler ignores its context; it keeps its job until it returns, and another worker takes its place")
	case jobs.EventUnhealthy:
		f.jobLog(e.Ref).Error("a handler is a whole timeout over: make it heed its context, and restart the worker")
	case jobs.EventPutOff:
		f.logPutOff(e)
	default:
	}
}

// logPutOff logs at most one put-off job per kind per minute. If there are very many kinds, the
// summary logs only their number.
func (f *feeder) logPutOff(e jobs.Event) {
	if time.Since(f.putOffLogged[e.Kind]) < time.Minute {
		return
	}
	if len(f.putOffLogged) >= 1000 {
		clear(f.putOffLogged)
	}
	f.putOffLogged[e.Kind] = time.Now()
	f.logs.putOff.Add(1, logrus.Fields{"queue": e.Queue, "kind": e.Kind, "key": e.Key, logrus.ErrorKey: e.Err})
}
