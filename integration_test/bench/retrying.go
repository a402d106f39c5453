package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// measureRetrying times the search for a few retrying or tagged jobs, which are due after all the others.
func (b *bench) measureRetrying() {
	const few, batch = 50, 500
	progress("retrying")
	s := b.newScene(1)
	defer s.end()
	ref, waiting := jobs.Ref{Queue: s.kinds[0].Queue(), Kind: "k"}, 10*b.jobs
	times(waiting/batch, func(int) error {
		requests := make([]jobs.Request, batch)
		for i := range requests {
			requests[i] = jobs.Request{Ref: ref, In: time.Hour}
		}
		_, err := s.client.Schedule(s.ctx, requests...)
		return err
	})
	times(few, func(int) error {
		_, err := s.client.Schedule(s.ctx, jobs.Request{Ref: ref, Settings: jobs.Settings{Tags: []string{"few"}}})
		return err
	})
	var (
		r      jobs.Registry
		failed atomic.Int64
	)
	r.HandleMatch("*", func(context.Context, *jobs.Job[[]byte]) error {
		return jobs.RetryAfter(2*time.Hour, errors.New("the gateway answered 503"))
	}, jobs.Queue(ref.Queue))
	r.OnEvent(func(jobs.Event) { failed.Add(1) })
	s.startPool(&r, 10)
	s.until(func() bool { return failed.Load() >= few })

	list := func(f jobs.Filter) string {
		return figure(medianMillis(func() {
			page, err := s.client.List(s.ctx, f, "", 0)
			if check(err); len(page.Jobs) != few {
				check(fmt.Errorf("%+v selects %d jobs, want %d", f, len(page.Jobs), few))
			}
		}))
	}
	page, _ := b.timePage(dashboardOf(s.client), "/retrying?queue="+ref.Queue)
	printTable([][]string{
		{fmt.Sprintf("%d among %s jobs", few, figure(float64(waiting))), "ms"},
		{"Listed as retrying", list(jobs.Filter{Queue: ref.Queue, State: jobs.Retrying})},
		{"Listed by their tag", list(jobs.Filter{Queue: ref.Queue, Tag: "few"})},
		{"The dashboard's page of retrying jobs", figure(page)},
	})
}
