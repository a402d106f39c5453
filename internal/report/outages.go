package report

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/conn"
)

const summaryEvery = 30 * time.Second

// Outages logs failures that repeat: the first one, a summary now and then, and the recovery.
//
// The loops of one client share an Outages, so that a Redis outage is one incident however many
// loops notice it. Any other failure is a separate incident for each task.
type Outages struct {
	log logrus.FieldLogger

	mu      sync.Mutex
	failing map[string]*incident // by task
	redis   *incident            // shared by the tasks that fail because Redis is away; nil if none do
}

type incident struct {
	since, logged   time.Time
	failures, tasks int
}

// NewOutages returns Outages that write to log.
func NewOutages(log logrus.FieldLogger) *Outages {
	return &Outages{log: log, failing: map[string]*incident{}}
}

// Note records how one attempt at a task went: err is nil for a success.
func (l *Outages) Note(task string, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	inc := l.failing[task]
	if err == nil {
		if inc != nil {
			l.leave(task, inc)
		}
		return
	}
	unavailable := conn.Unavailable(err)
	if inc != nil && unavailable != (inc == l.redis) {
		l.leave(task, inc)
		inc = nil
	}
	if inc == nil {
		inc = l.join(task, unavailable)
	}
	inc.failures++
	if time.Since(inc.logged) < summaryEvery {
		return
	}
	inc.logged = time.Now()
	if inc.failures == 1 {
		l.log.WithError(err).Errorf("cannot %s; trying again", task)
	} else {
		l.log.WithError(err).WithFields(inc.fields()).Errorf("still cannot %s", task)
	}
}

// Forget drops a task that will not be tried again.
func (l *Outages) Forget(task string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if inc := l.failing[task]; inc != nil {
		l.remove(task, inc)
	}
}

// join adds a failing task to Redis's incident, or gives the task an incident of its own.
func (l *Outages) join(task string, unavailable bool) *incident {
	inc := &incident{since: time.Now()}
	if unavailable {
		if l.redis == nil {
			l.redis = inc
		}
		inc = l.redis
	}
	inc.tasks++
	l.failing[task] = inc
	return inc
}

// leave takes a task out of its incident, and logs the recovery if it was the last task.
func (l *Outages) leave(task string, inc *incident) {
	wasRedis := inc == l.redis
	l.remove(task, inc)
	switch {
	case inc.tasks > 0:
	case wasRedis:
		l.log.WithFields(inc.fields()).Info("Redis answers again")
	default:
		l.log.WithFields(inc.fields()).Infof("can %s again", task)
	}
}

func (l *Outages) remove(task string, inc *incident) {
	delete(l.failing, task)
	inc.tasks--
	if inc.tasks == 0 && inc == l.redis {
		l.redis = nil
	}
}

func (inc *incident) fields() logrus.Fields {
	return logrus.Fields{"failures": inc.failures, "for": time.Since(inc.since).Round(time.Millisecond).String()}
}
