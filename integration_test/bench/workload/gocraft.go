package workload

import (
	"context"
	"encoding/json"
	"os"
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

// A receipt names a scheduled job. gocraft/work cannot find a job by a key of the
// caller's, so an application would store this with its order. That cost is not counted.
type receipt struct {
	RunAt int64
	ID    string
}

type gocraftProducer struct {
	task     *Task
	enqueuer *work.Enqueuer
	client   *work.Client
	receipts []receipt // by the job's number
}

func openGocraftProducer(t *Task) (producer, error) {
	pool := t.redigoPool()
	p := &gocraftProducer{task: t, enqueuer: work.NewEnqueuer("work", pool), client: work.NewClient("work", pool)}
	if t.Verb == "cancel" {
		text, err := os.ReadFile(t.ReceiptFile)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(text, &p.receipts); err != nil {
			return nil, err
		}
	} else if t.Cancellable {
		p.receipts = make([]receipt, t.Jobs)
	}
	return p, nil
}

func (p *gocraftProducer) schedule(i int, o Order) error {
	job, err := p.enqueuer.EnqueueIn(kindName, o.Due/1000-time.Now().Unix(), work.Q{"id": o.ID, "due": o.Due, "note": o.Note})
	if err == nil && p.task.Cancellable {
		p.receipts[i] = receipt{RunAt: job.RunAt, ID: job.ID}
	}
	return err
}

func (p *gocraftProducer) cancel(i int) error {
	return p.client.DeleteScheduledJob(p.receipts[i].RunAt, p.receipts[i].ID)
}

// close saves the receipts, if a later task is to cancel the jobs.
func (p *gocraftProducer) close() error {
	if p.task.Verb != "schedule" || p.task.ReceiptFile == "" {
		return nil
	}
	text, err := json.Marshal(p.receipts)
	if err != nil {
		return err
	}
	return os.WriteFile(p.task.ReceiptFile, text, 0o600)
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
