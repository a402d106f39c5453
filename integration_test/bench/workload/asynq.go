package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/hibiken/asynq"
)

// asynq gets a connection for each goroutine. Unless the task asks for its default
// polling, it polls every 10 ms in place of 5 s and 1 s.

func (t *Task) asynqRedis() asynq.RedisClientOpt {
	return asynq.RedisClientOpt{Addr: t.Addr, PoolSize: t.Parallel + 10}
}

type asynqProducer struct {
	task      *Task
	client    *asynq.Client
	inspector *asynq.Inspector
}

func openAsynqProducer(t *Task) (producer, error) {
	return &asynqProducer{task: t, client: asynq.NewClient(t.asynqRedis()), inspector: asynq.NewInspector(t.asynqRedis())}, nil
}

func (p *asynqProducer) schedule(_ int, o Order) error {
	payload, err := json.Marshal(o)
	if err != nil {
		return err
	}
	options := []asynq.Option{asynq.ProcessAt(time.UnixMilli(o.Due))}
	if p.task.Cancellable {
		options = append(options, asynq.TaskID(o.ID))
	}
	_, err = p.client.Enqueue(asynq.NewTask(kindName, payload), options...)
	return err
}

func (p *asynqProducer) cancel(i int) error { return p.inspector.DeleteTask("default", p.task.key(i)) }

func (p *asynqProducer) close() error { return cmp.Or(p.client.Close(), p.inspector.Close()) }

func workAsynq(ctx context.Context, t *Task, handled func(Order)) error {
	config := asynq.Config{Concurrency: t.Parallel, LogLevel: asynq.ErrorLevel}
	if !t.DefaultPolling {
		config.DelayedTaskCheckInterval = 10 * time.Millisecond
		config.TaskCheckInterval = 10 * time.Millisecond
	}
	server := asynq.NewServer(t.asynqRedis(), config)
	err := server.Start(asynq.HandlerFunc(func(_ context.Context, job *asynq.Task) error {
		var o Order
		if err := json.Unmarshal(job.Payload(), &o); err != nil {
			return err
		}
		handled(o)
		return nil
	}))
	if err != nil {
		return err
	}
	<-ctx.Done()
	server.Shutdown()
	return nil
}
