package workload

import (
	"context"
	"time"

	"github.com/gocraft/work"
	"github.com/gomodule/redigo/redis"
)

// gocraft/work gets a connection for each goroutine. Its poll intervals cannot
// be set, and its delays are whole seconds.

func (t *Task) redigoPool() *redis.Pool {
	size := t.Parallel + 10
	return &redis.Pool{MaxIdle: size, MaxActive: size, Wait: true, Dial: func() (redis.Conn, error) { return redis.Dial("tcp", t.Addr) }}
}

func scheduleGocraft(t *Task) (Result, error) {
	enqueuer, orders := work.NewEnqueuer("work", t.redigoPool()), t.orders()
	return t.calls(t.Jobs, func(i int) error {
		o := orders(i)
		_, err := enqueuer.EnqueueIn(kindName, o.Due/1000-time.Now().Unix(), work.Q{"id": o.ID, "due": o.Due, "note": o.Note})
		return err
	})
}

func workGocraft(ctx context.Context, t *Task, handled func(Order)) error {
	workers := work.NewWorkerPool(struct{}{}, uint(t.Parallel), "work", t.redigoPool())
	workers.Job(kindName, func(job *work.Job) error {
		handled(Order{ID: job.ArgString("id"), Due: job.ArgInt64("due"), Note: job.ArgString("note")})
		return job.ArgError()
	})
	workers.Start()
	<-ctx.Done()
	workers.Stop()
	return nil
}
