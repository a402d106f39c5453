// From-asynq moves tasks from asynq to dueq. docs/from-asynq.md says when to run each of its two commands:
//
//	from-asynq hand-over QUEUE...   gives dueq each task as it falls due, until it is stopped
//	from-asynq finish QUEUE...      moves all that is left, and exits
//
// ASYNQ_REDIS and DUEQ_REDIS have the two URLs, and DUEQ_NAMESPACE any namespace. Both commands can
// be killed at any moment, and run again.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/hibiken/asynq"

	"github.com/dueq-go/dueq/jobs"
)

// A bridge has both sides. A task keeps its queue, and its type becomes its job's kind.
type bridge struct {
	redis     asynq.RedisConnOpt
	inspector *asynq.Inspector
	dueq      *jobs.Client
	queues    []string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) < 2 || args[0] != "hand-over" && args[0] != "finish" {
		return errors.New("usage: ASYNQ_REDIS=URL DUEQ_REDIS=URL from-asynq {hand-over | finish} QUEUE [QUEUE]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	redis, err := asynq.ParseRedisURI(os.Getenv("ASYNQ_REDIS"))
	if err != nil {
		return errors.New("ASYNQ_REDIS is not a URL that asynq reads: give one such as redis://127.0.0.1:6379")
	}
	c, err := jobs.Open(ctx, os.Getenv("DUEQ_REDIS"), jobs.Config{Namespace: os.Getenv("DUEQ_NAMESPACE")}) // add your codec here
	if err != nil {
		return fmt.Errorf("DUEQ_REDIS: %w", err)
	}
	defer c.Close()
	b := bridge{redis: redis, inspector: asynq.NewInspector(redis), dueq: c, queues: args[1:]}
	defer b.inspector.Close()
	for _, queue := range b.queues {
		if _, err := b.inspector.GetQueueInfo(queue); err != nil {
			return fmt.Errorf("asynq's queue %q: %w", queue, err)
		}
	}
	if args[0] == "finish" {
		return b.finish(ctx)
	}
	return b.handOver(ctx)
}

// requestOf returns the job for a task.
func requestOf(task *asynq.TaskInfo) jobs.Request {
	return jobs.Request{
		Ref: jobs.Ref{Queue: task.Queue, Kind: task.Type, Key: task.ID}, Payload: task.Payload,
		Settings: jobs.Settings{Headers: task.Headers, MaxAttempts: min(task.MaxRetry, 65534) + 1, StartBy: task.Deadline},
	}
}
