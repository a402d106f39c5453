package workload

import (
	"context"
	"fmt"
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
	var cfg jobs.Config
	if t.Unconfirmed {
		cfg.Replicas = -1
	}
	c, err := jobs.Open(context.Background(), t.Addr, cfg)
	return c, kinds, err
}

type dueqProducer struct {
	task   *Task
	client *jobs.Client
	kinds  []jobs.Kind[Order]
}

func openDueqProducer(t *Task) (producer, error) {
	c, kinds, err := t.OpenDueq()
	if err != nil {
		return nil, err
	}
	return &dueqProducer{task: t, client: c, kinds: kinds}, nil
}

func (p *dueqProducer) schedule(i int, o Order) (err error) {
	ctx, kind := context.Background(), p.kinds[i%len(p.kinds)]
	if p.task.Generated {
		_, err = kind.ScheduleAt(ctx, p.client, time.UnixMilli(o.Due), o)
	} else {
		_, err = kind.ScheduleAt(ctx, p.client, time.UnixMilli(o.Due), o, jobs.Key(o.ID))
	}
	return err
}

func (p *dueqProducer) cancel(i int) error {
	key := p.task.key(i)
	outcome, err := p.kinds[i%len(p.kinds)].Cancel(context.Background(), p.client, key)
	if err == nil && !outcome.Found {
		return fmt.Errorf("the job %s is missing", key)
	}
	return err
}

func (p *dueqProducer) close() error { return p.client.Close() }

func scheduleDueqBatches(t *Task) (Result, error) {
	c, kinds, err := t.OpenDueq()
	if err != nil {
		return Result{}, err
	}
	defer c.Close()
	const size = 500
	orders := t.Orders()
	return t.calls((t.Jobs+size-1)/size, func(call int) error {
		entries := make([]jobs.Entry[Order], min(size, t.Jobs-call*size))
		for i := range entries {
			o := orders(call*size + i)
			entries[i] = jobs.Entry[Order]{Args: o, Key: o.ID, At: time.UnixMilli(o.Due)}
		}
		_, err := kinds[call%len(kinds)].ScheduleMany(context.Background(), c, entries)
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
