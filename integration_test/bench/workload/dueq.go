package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// dueq runs through its public API with default settings, its mover inside the worker.

// OpenDueq returns a client and a kind for each of the task's queues.
func (t *Task) OpenDueq() (*jobs.Client, []jobs.Kind[Order], error) {
	logrus.SetLevel(logrus.WarnLevel)
	kinds := make([]jobs.Kind[Order], max(t.Queues, 1))
	for i := range kinds {
		kinds[i] = jobs.Define[Order](kindName, jobs.Queue(fmt.Sprint("orders", i)))
	}
	c, err := jobs.Open(context.Background(), t.Addr, jobs.Config{})
	return c, kinds, err
}

func scheduleDueq(t *Task) (Result, error) {
	c, kinds, err := t.OpenDueq()
	if err != nil {
		return Result{}, err
	}
	defer c.Close()
	ctx, orders := context.Background(), t.orders()
	if t.Bulk {
		const size = 500
		return t.calls((t.Jobs+size-1)/size, func(call int) error {
			entries := make([]jobs.Entry[Order], min(size, t.Jobs-call*size))
			for i := range entries {
				o := orders(call*size + i)
				entries[i] = jobs.Entry[Order]{Args: o, Key: o.ID, At: time.UnixMilli(o.Due)}
			}
			_, err := kinds[call%len(kinds)].ScheduleMany(ctx, c, entries)
			return err
		})
	}
	return t.calls(t.Jobs, func(i int) (err error) {
		o, kind := orders(i), kinds[i%len(kinds)]
		if t.Generated {
			_, err = kind.ScheduleAt(ctx, c, time.UnixMilli(o.Due), o)
		} else {
			_, err = kind.ScheduleAt(ctx, c, time.UnixMilli(o.Due), o, jobs.Key(o.ID))
		}
		return err
	})
}

// cancelDueq cancels the task's jobs in random order.
func cancelDueq(t *Task) (Result, error) {
	c, kinds, err := t.OpenDueq()
	if err != nil {
		return Result{}, err
	}
	defer c.Close()
	shuffled := rand.Perm(t.Jobs)
	return t.calls(t.Jobs, func(i int) error {
		found, err := kinds[0].Cancel(context.Background(), c, t.key(shuffled[i]))
		if err == nil && !found.Found {
			return fmt.Errorf("the job %s is missing", t.key(shuffled[i]))
		}
		return err
	})
}

// WorkDueq runs a pool until ctx ends.
func WorkDueq(ctx context.Context, t *Task, handled func(Order)) error {
	c, kinds, err := t.OpenDueq()
	if err != nil {
		return err
	}
	defer c.Close()
	var r jobs.Registry
	for _, kind := range kinds {
		kind.Handle(&r, func(_ context.Context, j *jobs.Job[Order]) error {
			handled(j.Args)
			return nil
		})
	}
	return pool.Run(ctx, c, &r, pool.Config{Concurrency: t.Parallel, WithMover: true})
}
