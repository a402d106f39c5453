package main

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/jobstest"
)

func TestOnlyTheUnpaidOrderIsClosed(t *testing.T) {
	var handlers jobs.Registry
	var closed []int
	CloseOrder.Handle(&handlers, func(_ context.Context, job *jobs.Job[Order]) error {
		closed = append(closed, job.Args.ID)
		return nil
	})
	kit, ctx := jobstest.New(t, &handlers, jobstest.Config{}), t.Context()

	err := errors.Join(
		closeLater(ctx, kit.Client, Order{1}),
		closeLater(ctx, kit.Client, Order{2}),
		keepOpen(ctx, kit.Client, Order{1}))
	if err != nil {
		t.Fatal(err)
	}
	if kit.Advance(9 * time.Minute); len(closed) > 0 {
		t.Errorf("after nine minutes, closed %v", closed)
	}
	if kit.Advance(time.Minute); !slices.Equal(closed, []int{2}) {
		t.Errorf("after ten minutes, closed %v, want [2]", closed)
	}
}
