package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
)

func newQueuePauseCommand(a *app) *cobra.Command {
	var (
		length time.Duration
		of     admin.Scope
	)
	cmd := &cobra.Command{
		Use:   "pause QUEUE",
		Short: "Let none of a queue's jobs start, or of one group's",
		Long: `Let none of a queue's jobs start, on any worker. Scheduling goes on, and jobs that
are running finish. --for never shortens a pause that is under way.`,
		Example: `  dueq queue pause mail
  dueq queue pause sms --for 10m
  dueq queue pause webhooks --group merchant-7`,
		Args: queueArg,
		RunE: a.changeFlow(&of, func(ctx context.Context, operator admin.Admin) error { return operator.Pause(ctx, of, length) }),
	}
	durationVar(cmd.Flags(), &length, "for", 0, "resume after this long (default never)")
	groupVar(cmd, &of)
	newVar(cmd, &of)
	return cmd
}

func newQueueResumeCommand(a *app) *cobra.Command {
	var of admin.Scope
	cmd := &cobra.Command{
		Use:   "resume QUEUE",
		Short: "End a queue's pause, or a group's",
		Example: `  dueq queue resume mail
  dueq queue resume webhooks --group merchant-7`,
		Args: queueArg,
		RunE: a.changeFlow(&of, func(ctx context.Context, operator admin.Admin) error { return operator.Resume(ctx, of) }),
	}
	groupVar(cmd, &of)
	newVar(cmd, &of)
	return cmd
}
