package workload

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hibiken/asynq"
)

// asynq gets a connection for each goroutine, and polls every 10 ms in place of 5 s and 1 s.

func (t *Task) asynqRedis() asynq.RedisClientOpt {
	return asynq.RedisClientOpt{Addr: t.Addr, PoolSize: t.Parallel + 10}
}

func scheduleAsynq(t *Task) (Result, error) {
	c, orders := asynq.NewClient(t.asynqRedis()), t.orders()
	defer c.Close()
	return t.calls(t.Jobs, func(i int) error {
		o := orders(i)
		payload, err := json.Marshal(o)
		if err == nil {
			_, err = c.Enqueue(asynq.NewTask(kindName, payload), asynq.ProcessAt(time.UnixMilli(o.Due)))
		}
		return err
	})
}

func workAsynq(ctx context.Context, t *Task, handled func(Order)) error {
	server := asynq.NewServer(t.asynqRedis(), asynq.Config{
		Concurrency: t.Parallel, LogLevel: asynq.ErrorLevel,
		DelayedTaskCheckInterval: 10 * time.Millisecond, TaskCheckInterval: 10 * time.Millisecond,
	})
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
