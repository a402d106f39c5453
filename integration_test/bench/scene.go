package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/pool"
)

// A scene is an empty Redis, a client, and loops that run in this process until the scene ends.
type scene struct {
	*bench
	client  *jobs.Client
	kinds   []jobs.Kind[workload.Order] // one for each queue
	loops   errgroup.Group
	running context.Context
	stop    context.CancelFunc
}

func (b *bench) newScene(queues int) *scene {
	b.redis.reset()
	s := &scene{bench: b}
	var err error
	s.client, s.kinds, err = (&workload.Task{Addr: b.redis.Addr(), Queues: queues}).OpenDueq()
	check(err)
	s.running, s.stop = context.WithCancel(b.ctx)
	return s
}

func (s *scene) startMover() {
	s.loops.Go(func() error { return mover.Run(s.running, s.client, mover.Config{}) })
}

func (s *scene) startPool(r *jobs.Registry, concurrency int) {
	s.loops.Go(func() error { return pool.Run(s.running, s.client, r, pool.Config{Concurrency: concurrency}) })
}

func (s *scene) end() {
	s.stop()
	check(s.loops.Wait())
	check(s.client.Close())
}

// times makes n calls from 50 callers.
func times(n int, call func(i int) error) {
	var g errgroup.Group
	g.SetLimit(50)
	for i := range n {
		g.Go(func() error { return call(i) })
	}
	check(g.Wait())
}

func (s *scene) until(cond func() bool) {
	for !cond() {
		check(s.ctx.Err())
		time.Sleep(5 * time.Millisecond)
	}
}

func (s *scene) queue(i int) admin.Queue {
	q, err := admin.New(s.client).Queue(s.ctx, s.kinds[i].Queue())
	check(err)
	return q
}

// redisShare returns the percentage of a core that Redis uses over the next ten seconds.
func (s *scene) redisShare() float64 {
	before, began := s.redis.cpu(), time.Now()
	time.Sleep(10 * time.Second)
	return 100 * (s.redis.cpu() - before) / float64(time.Since(began).Microseconds())
}
