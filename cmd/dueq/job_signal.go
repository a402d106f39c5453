package main

import (
	"context"
	"fmt"

	"github.com/dueq-go/dueq/jobs"
	"github.com/spf13/cobra"
)

func newJobSignalCommand(a *app) *cobra.Command {
	var what jobFlags
	cmd := &cobra.Command{
		Use:   "signal KIND KEY NAME",
		Short: "Send a job a signal",
		Long: `Send a job a signal, which its handler waits for now or later. The first of a name wins.
Exit 1 if there is no such job, or if its wait has timed out.`,
		Example: `  dueq job signal order.fulfil 1042 shipped --payload '{"tracking":"1Z999"}'`,
		Args:    exactArgs("KIND", "KEY", "NAME"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			given, err := what.read(ctx, a)
			if err != nil {
				return err
			}
			job, err := a.locate(ctx, c, given.Queue, args)
			if err != nil {
				return err
			}
			switch result, err := jobs.DefineSignal[[]byte](args[2]).Send(ctx, c, job, given.Payload); {
			case err != nil:
				return err
			case result == jobs.SignalNoJob:
				return fmt.Errorf("no job %s: `dueq job find` says what became of its key", name(job))
			case result == jobs.SignalTooLate:
				return fmt.Errorf("too late: the wait of %s for %s has timed out", name(job), args[2])
			case result == jobs.SignalDuplicate:
				say(a.stdout, "duplicate: %s keeps the %s that it has", name(job), args[2])
			default:
				say(a.stdout, "sent %s to %s", args[2], name(job))
			}
			return nil
		}),
	}
	what.addPayload(cmd)
	describeAsJobQueue(cmd)
	return cmd
}
