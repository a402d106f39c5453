package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/hibiken/asynq"

	"github.com/dueq-go/dueq/jobs"
)

// A task whose hand-over is interrupted comes again, and must not make a second job. Its ID cannot
// tell that, since a producer may use an ID again for a new task. So the task first gets a random
// mark, as its result in asynq. The job's key is ID@mark, and stays taken for keepKeys.
const (
	markPrefix = "dueq-"
	keepKeys   = 7 * 24 * time.Hour
)

func isMarked(task *asynq.TaskInfo) bool { return bytes.HasPrefix(task.Result, []byte(markPrefix)) }

// handOver takes the place of asynq's workers until ctx ends.
func (b bridge) handOver(ctx context.Context) error {
	cfg := asynq.Config{
		Concurrency: 20, Queues: map[string]int{}, DelayedTaskCheckInterval: time.Second,
		RetryDelayFunc: func(int, error, *asynq.Task) time.Duration { return time.Second },
	}
	for _, queue := range b.queues {
		cfg.Queues[queue] = 1
	}
	server := asynq.NewServer(b.redis, cfg)
	if err := server.Start(asynq.HandlerFunc(b.take)); err != nil {
		return err
	}
	defer server.Shutdown()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(30 * time.Second):
			if err := b.rescueArchived(ctx); err != nil {
				log.Print(err)
			}
		}
	}
}

// take is the handler of every task.
func (b bridge) take(ctx context.Context, t *asynq.Task) error {
	id, _ := asynq.GetTaskID(ctx)
	queue, _ := asynq.GetQueueName(ctx)
	task, err := b.inspector.GetTaskInfo(queue, id)
	if err == nil && !isMarked(task) {
		task.Result = []byte(markPrefix + rand.Text()[:10])
		_, err = t.ResultWriter().Write(task.Result)
	}
	if err != nil {
		return err
	}
	for { // an error would use up one of the task's retries
		err := b.scheduleMarked(ctx, task)
		if err == nil || errors.Is(err, jobs.ErrInvalid) || ctx.Err() != nil {
			return err
		}
		log.Print(err)
		time.Sleep(time.Second)
	}
}

func (b bridge) scheduleMarked(ctx context.Context, task *asynq.TaskInfo) error {
	job := requestOf(task)
	job.Key, job.UniqueFor = task.ID+"@"+string(task.Result), keepKeys
	job.Tags = []string{"asynq:" + task.ID} // by which a producer can cancel it
	job.MaxAttempts = max(job.MaxAttempts-task.Retried, 1)
	if _, err := b.dueq.Schedule(ctx, job); err != nil {
		return fmt.Errorf("the task %s: %w", task.ID, err)
	}
	return nil
}

// rescueArchived completes the hand-overs that were interrupted at a task's last attempt.
func (b bridge) rescueArchived(ctx context.Context) (err error) {
	const mostArchived = 10_000 // asynq keeps no more
	for _, queue := range b.queues {
		tasks, listErr := b.inspector.ListArchivedTasks(queue, asynq.PageSize(mostArchived))
		err = errors.Join(err, listErr)
		for _, task := range tasks {
			if isMarked(task) {
				err = errors.Join(err, b.moveMarked(ctx, task))
			}
		}
	}
	return err
}

func (b bridge) moveMarked(ctx context.Context, task *asynq.TaskInfo) error {
	if err := b.scheduleMarked(ctx, task); err != nil {
		return err
	}
	if err := b.inspector.DeleteTask(task.Queue, task.ID); !errors.Is(err, asynq.ErrTaskNotFound) {
		return err
	}
	return nil
}
