package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func newJobFindCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "find KEY",
		Short: "Say where a key's jobs are and why they wait, or what became of them",
		Long: `Look for a key in every queue, kind and history. Say where its jobs are and why
they wait, and what became of earlier ones. Exit 1 if nothing is known of it, or if
a queue could not be read. Standard error says what the search may have missed.`,
		Example: "  dueq job find 1042",
		Args:    exactArgs("KEY"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			found, err := c.Find(ctx, args[0])
			defer func() {
				for _, gap := range found.Gaps {
					say(a.stderr, "incomplete: %s", gap)
				}
			}()
			search := admin.Search{Findings: view.FindingsOf(found)}
			if len(found.Jobs)+len(found.History)+len(found.Crons) == 0 {
				if err != nil {
					return err
				}
				search.Hints = admin.New(c).Hints(ctx, args[0])
				err = a.notFound(args[0], len(found.Gaps) > 0, search.Hints)
			}
			if a.asJSON {
				return cmp.Or(printJSON(a.stdout, search), err)
			}
			for _, job := range search.Near {
				say(a.stderr, "similar: %s", jobName(jobs.Ref(job)))
			}
			if search.MoreNear {
				say(a.stderr, "more keys are similar")
			}
			return cmp.Or(a.printFindings(found), err)
		}),
	}
	a.jsonVar(cmd)
	return cmd
}

func (a *app) notFound(key string, hasGaps bool, hints admin.Hints) error {
	what := fmt.Sprintf("has the key %s in namespace %s", key, a.config.Namespace)
	switch {
	case hasGaps || !hints.IsComplete && hints.Trimmed == nil:
		return fmt.Errorf("no job or history that was searched %s", what)
	case hints.IsComplete:
		return fmt.Errorf("no job or history %s: it was never scheduled there", what)
	}
	var histories []string
	for _, h := range hints.Trimmed[:min(len(hints.Trimmed), 5)] {
		text := "that of queue " + h.Queue + " has every outcome since " + timeText(h.Since)
		if !h.PartlySince.IsZero() {
			text += ", and those outside of bursts since " + timeText(h.PartlySince)
		}
		histories = append(histories, text)
	}
	return fmt.Errorf("no job or history %s: it was never scheduled there, or ended longer ago than the history goes back: %s", what, strings.Join(histories, "; "))
}

func (a *app) printFindings(found jobs.Findings) error {
	var t table
	if len(found.Jobs) > 0 {
		t.add("QUEUE", "KIND", "KEY", "STATE", "WHY")
	}
	for _, m := range found.Jobs {
		t.add(m.Queue, m.Kind, m.Key, string(m.State), m.Why)
	}
	if len(found.Jobs) > 0 && len(found.History) > 0 {
		t.add()
	}
	if len(found.History) > 0 {
		t.add("QUEUE", "KIND", "KEY", "OUTCOME", "AT", "ATTEMPT", "TOOK", "BY", "ERROR")
	}
	for _, e := range view.Each(found.History, view.EventOf) {
		attempt, took := "-", "-"
		if !e.Start.IsZero() {
			attempt, took = strconv.Itoa(e.Attempt), textfmt.FormatDuration(e.End.Sub(e.Start))
		}
		outcome := string(e.Outcome)
		if e.Ignored {
			outcome = "ignored (" + outcome + ")"
		}
		t.add(e.Queue, e.Kind, e.Key, outcome, timeText(e.End), attempt, took, cmp.Or(e.By, e.Worker, "-"), textfmt.FirstLine(e.Error))
	}
	err := t.print(a.stdout)
	for _, cron := range found.Crons {
		say(a.stdout, "%s is a recurring job of queue %s, next %s", cron.Name, cron.Job.Queue, nextText(cron))
	}
	for _, k := range found.Taken {
		say(a.stdout, "%s is done, and keeps its key until %s", jobName(k.Ref), timeText(k.Until))
	}
	return err
}

// describeAsJobQueue rewrites the help of --queue for a command that calls locate.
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

// A wrongQueueError says that a job exists, but not in the queue of --queue.
type wrongQueueError struct{ error }

// explainAbsence returns the error for a job that was not found. It says whether the job is in another
// queue, has already ended, or shares its key with a job of another kind.
func explainAbsence(ctx context.Context, c *jobs.Client, job jobs.Ref) error {
	text := "no job " + jobName(job)
	found, _ := c.Find(ctx, job.Key) // a hint is not worth failing for
	for _, m := range found.Jobs {
		if m.Kind == job.Kind && m.Queue != job.Queue {
			return wrongQueueError{fmt.Errorf("%s, but found in queue %s: give --queue %[2]s", text, m.Queue)}
		}
	}
	for _, e := range found.History {
		if e.Kind == job.Kind && e.Key == job.Key && !e.Ignored {
			text = fmt.Sprintf("no job %s: its last outcome was %s at %s", jobName(e.Ref), e.Type, timeText(e.End))
			if e.By != "" {
				text += ", by " + e.By
			}
			return errors.New(text)
		}
	}
	if len(found.Jobs) > 0 {
		m := found.Jobs[0]
		if m.Key != job.Key {
			return fmt.Errorf("%s, but there is %s", text, jobName(m.Ref))
		}
		return fmt.Errorf("%s, but the key has a job of kind %s in queue %s", text, m.Kind, m.Queue)
	}
	return errors.New(text)
}
