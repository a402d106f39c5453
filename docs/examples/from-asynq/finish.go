package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/hibiken/asynq"

	"github.com/dueq-go/dueq/jobs"
)

// A list returns a queue's first tasks in one state.
type list func(queue string, opts ...asynq.ListOption) ([]*asynq.TaskInfo, error)

// finish moves every task that asynq still has, apart from those that dueq refuses.
func (b bridge) finish(ctx context.Context) error {
	if err := b.checkStopped(); err != nil {
		return err
	}
	left := 0
	for _, queue := range b.queues {
		total := 0
		for _, list := range []list{b.inspector.ListPendingTasks, b.inspector.ListScheduledTasks, b.inspector.ListRetryTasks, b.inspector.ListArchivedTasks} {
			moved, refused, err := b.moveAll(ctx, queue, list)
			if err != nil {
				return err
			}
			total, left = total+moved, left+refused
		}
		log.Printf("moved %d tasks of the queue %q", total, queue)
	}
	if left > 0 {
		return fmt.Errorf("the tasks named above stay in asynq: %d in all", left)
	}
	return nil
}

// moveAll moves one task at a time, so that after a kill only the first can be in both places.
func (b bridge) moveAll(ctx context.Context, queue string, list list) (moved, refused int, _ error) {
	isRefused := map[string]bool{}
	for {
		tasks, err := list(queue, asynq.PageSize(100+len(isRefused)))
		tasks = slices.DeleteFunc(tasks, func(task *asynq.TaskInfo) bool { return isRefused[task.ID] })
		if err != nil || len(tasks) == 0 {
			return moved, len(isRefused), err
		}
		for _, task := range tasks {
			switch err := b.move(ctx, task, moved == 0); {
			case errors.Is(err, jobs.ErrInvalid):
				log.Printf("dueq refuses the task %s of the queue %q: %v", task.ID, queue, err)
				isRefused[task.ID] = true
			case err != nil:
				return moved, len(isRefused), fmt.Errorf("the task %s of the queue %q: %w", task.ID, queue, err)
			default:
				moved++
			}
		}
	}
}

func (b bridge) checkStopped() error {
	servers, err := b.inspector.Servers()
	if err != nil {
		return err
	}
	for _, queue := range b.queues {
		switch info, err := b.inspector.GetQueueInfo(queue); {
		case err != nil:
			return err
		case slices.ContainsFunc(servers, func(s *asynq.ServerInfo) bool { return s.Queues[queue] > 0 }):
			return fmt.Errorf("an asynq server still works on the queue %q: stop it, and hand-over too", queue)
		case info.Active > 0:
			return fmt.Errorf("a killed server has left %d active tasks in the queue %q: run hand-over for two minutes more", info.Active, queue)
		case info.Aggregating > 0:
			return fmt.Errorf("%d tasks of the queue %q wait in groups: let an old worker aggregate them first", info.Aggregating, queue)
		}
	}
	return nil
}

func (b bridge) move(ctx context.Context, task *asynq.TaskInfo, mayHaveMoved bool) error {
	if isMarked(task) {
		return b.moveMarked(ctx, task)
	}
	job, created := infoOf(task), false
	hasEnded, err := false, error(nil)
	if mayHaveMoved {
		hasEnded, err = b.hasEnded(ctx, job, task.State == asynq.TaskStatePending)
	}
	if err == nil && !hasEnded {
		var receipts []jobs.Receipt
		receipts, err = b.dueq.Restore(ctx, []jobs.Info{job}, jobs.RestoreConfig{})
		created = err == nil && receipts[0].Status == jobs.Created
	}
	if err != nil {
		return err
	}
	err = b.inspector.DeleteTask(task.Queue, task.ID)
	if errors.Is(err, asynq.ErrTaskNotFound) { // a producer has deleted it since it was listed
		if err = nil; created {
			_, err = b.dueq.Cancel(ctx, job.Ref)
		}
	}
	return err
}

func infoOf(task *asynq.TaskInfo) jobs.Info {
	r := requestOf(task)
	job := jobs.Info{Ref: r.Ref, Payload: r.Payload, Settings: r.Settings, State: jobs.Scheduled, Due: task.NextProcessAt, Attempts: task.Retried, Error: task.LastErr}
	job.Attempts = min(job.Attempts, job.MaxAttempts-1)
	if task.State == asynq.TaskStateArchived {
		job.Key += "@archived" // a new producer may have a job under the ID by now
		job.State, job.Cause, job.Died, job.Due = jobs.Dead, jobs.CauseAttempts, task.LastFailedAt, task.LastFailedAt
	}
	return job
}

// hasEnded reports whether a killed run of finish has stored the job, which has since run or been
// cancelled. It knows the job by its due time. A pending task has none, so any outcome of its key counts.
func (b bridge) hasEnded(ctx context.Context, job jobs.Info, isPending bool) (bool, error) {
	if _, found, err := b.dueq.Get(ctx, job.Ref); found || err != nil {
		return found, err
	}
	for event, err := range b.dueq.History(ctx, job.Ref) {
		if err != nil || isPending || event.Due.Equal(job.Due) {
			return err == nil, err
		}
	}
	return false, nil
}
