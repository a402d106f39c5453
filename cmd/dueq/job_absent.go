package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

// jobQueueVar adds --queue to a command that takes KIND KEY.
func jobQueueVar(cmd *cobra.Command, p *string) {
	queueVar(cmd, p)
	describeAsJobQueue(cmd)
}

func describeAsJobQueue(cmd *cobra.Command) {
	flag := cmd.Flag("queue")
	flag.DefValue, flag.Usage = "", "name of the queue (default: the one that has the job)"
}

// locate reads the arguments KIND KEY. Without --queue it finds the queue that has the job.
func (a *app) locate(ctx context.Context, c *jobs.Client, queue string, args []string) (job jobs.Ref, err error) {
	job = jobs.Ref{Queue: queue, Kind: args[0], Key: args[1]}
	if !a.queueIsGiven {
		if job.Queue, err = admin.New(c).QueueOf(ctx, job.Kind, job.Key); err != nil {
			err = fmt.Errorf("%w; give --queue", err)
		}
	}
	return job, err
}

// absence explains a job that was not found: it is in another queue, its key
// has a job of another kind, or it has run.
func absence(ctx context.Context, c *jobs.Client, job jobs.Ref) string {
	text, _ := explainAbsence(ctx, c, job)
	return text
}

func explainAbsence(ctx context.Context, c *jobs.Client, job jobs.Ref) (_ string, isElsewhere bool) {
	text := "no job " + name(job)
	found, _ := c.Find(ctx, job.Key) // a hint is not worth failing for
	for _, m := range found.Jobs {
		if m.Kind == job.Kind && m.Queue != job.Queue {
			return fmt.Sprintf("%s, but found in queue %s: give --queue %[2]s", text, m.Queue), true
		}
	}
	for _, e := range found.History {
		if e.Kind == job.Kind && e.Key == job.Key && !e.Ignored {
			if text += fmt.Sprintf(": its last outcome was %s at %s", e.Type, moment(e.End)); e.By != "" {
				text += ", by " + e.By
			}
			return text, false
		}
	}
	if len(found.Jobs) > 0 {
		m := found.Jobs[0]
		if m.Key != job.Key {
			return fmt.Sprintf("%s, but there is %s", text, name(m.Ref)), false
		}
		return fmt.Sprintf("%s, but the key has a job of kind %s in queue %s", text, m.Kind, m.Queue), false
	}
	return text, false
}
