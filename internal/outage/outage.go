// Package outage logs failures that repeat: the first one, a summary now and
// then, and the recovery.
package outage

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/conn"
)

const summaryEvery = 30 * time.Second

// A Log is shared by the loops of one client, so that a Redis outage is one
// incident however many of them notice it. Other failures are an incident for
// each task.
type Log struct {
	log logrus.FieldLogger

	mu      sync.Mutex
	failing map[string]*incident // by task
	redis   *incident
}

type incident struct {
	since, logged   time.Time
	failures, tasks int
}

// New returns a Log that writes to log.
func New(log logrus.FieldLogger) *Log {
	return &Log{log: log, failing: map[string]*incident{}}
}

// Note records how one attempt at a task went: err is nil for a success.
func (l *Log) Note(task string, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	in := l.failing[task]
	if err == nil {
		if in != nil {
			l.leave(task, in)
		}
		return
	}
	away := conn.Unavailable(err)
	if in != nil && away != (in == l.redis) {
		l.leave(task, in)
		in = nil
	}
	if in == nil {
		in = l.join(task, away)
	}
	if in.failures++; time.Since(in.logged) < summaryEvery {
		return
	}
	in.logged = time.Now()
	if in.failures == 1 {
		l.log.WithError(err).Errorf("cannot %s; trying again", task)
	} else {
		l.log.WithError(err).WithFields(in.fields()).Errorf("still cannot %s", task)
	}
}

// Forget drops a task that will not be tried again.
func (l *Log) Forget(task string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if in := l.failing[task]; in != nil {
		l.remove(task, in)
	}
}

func (l *Log) join(task string, away bool) *incident {
	in := &incident{since: time.Now()}
	if away {
		if l.redis == nil {
			l.redis = in
		}
		in = l.redis
	}
	in.tasks++
	l.failing[task] = in
	return in
}

func (l *Log) leave(task string, in *incident) {
	wasRedis := in == l.redis
	switch l.remove(task, in); {
	case in.tasks > 0:
	case wasRedis:
		l.log.WithFields(in.fields()).Info("Redis answers again")
	default:
		l.log.WithFields(in.fields()).Infof("can %s again", task)
	}
}

func (l *Log) remove(task string, in *incident) {
	delete(l.failing, task)
	if in.tasks--; in.tasks == 0 && in == l.redis {
		l.redis = nil
	}
}

func (in *incident) fields() logrus.Fields {
	return logrus.Fields{"failures": in.failures, "for": time.Since(in.since).Round(time.Millisecond).String()}
}
