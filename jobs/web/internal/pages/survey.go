package pages

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/doctor"
)

const (
	// surveyTimeout is how long a page waits before it says that Redis is away.
	surveyTimeout = 3 * time.Second

	// Each queue takes Redis about 0.1 ms to survey. From manyQueues on, pages share a survey.
	manyQueues = 1000
	// A page that finds the shared survey older than renewAfter starts a renewal in the background.
	// If the survey is older than useFor, the page waits for a new one.
	renewAfter, useFor = 3 * time.Second, 15 * time.Second
)

// A survey is the state of all queues, and why their jobs wait.
type survey struct {
	queues []admin.Queue
	found  []doctor.Finding
	began  time.Time // on the host's clock
	now    time.Time // on Redis's; set only where the survey is shared
}

// A surveyCache lets pages share a survey, so that not every page reads thousands of queues.
type surveyCache struct {
	admin admin.Admin

	mu       sync.Mutex
	shared   survey
	changed  time.Time // a survey that began before this is not shared
	renewing bool
}

// get returns a survey in which at least the queue named subject is freshly read.
func (s *surveyCache) get(ctx context.Context, subject string) (survey, error) {
	v, ok := s.recent(ctx)
	if !ok {
		return s.take(ctx)
	}
	q, err := s.admin.Queue(ctx, subject)
	if err != nil { // the shared survey may hide an outage
		return s.take(ctx)
	}
	v.queues, v.now = slices.Clone(v.queues), q.Now
	if i := slices.IndexFunc(v.queues, func(q admin.Queue) bool { return q.Name == subject }); i >= 0 {
		v.queues[i] = q
	} else if q.Scheduled+q.Ready+q.Processing+q.Dead > 0 {
		v.queues = append(v.queues, q)
	}
	return v, nil
}

func (s *surveyCache) recent(ctx context.Context) (survey, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	age := time.Since(s.shared.began)
	if len(s.shared.queues) < manyQueues || age > useFor || s.shared.began.Before(s.changed) {
		return survey{}, false
	}
	if age > renewAfter && !s.renewing {
		s.renewing = true
		go s.renew(context.WithoutCancel(ctx))
	}
	return s.shared, true
}

func (s *surveyCache) renew(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	_, _ = s.take(ctx) // after a failure nothing is shared, so the next page reports it
	s.mu.Lock()
	defer s.mu.Unlock()
	s.renewing = false
}

func (s *surveyCache) take(ctx context.Context) (v survey, err error) {
	v.began = time.Now()
	if v.queues, err = s.admin.Queues(ctx); err == nil {
		v.found = s.admin.Troubles(ctx, v.queues)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A viewer who leaves cuts the survey short, which says nothing of the queues.
	if v.began.After(s.shared.began) && !errors.Is(ctx.Err(), context.Canceled) {
		s.shared = v
	}
	return v, err
}

// forget makes the next page show a change that was just made.
func (s *surveyCache) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed = time.Now()
}
