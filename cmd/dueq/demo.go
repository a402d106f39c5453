package main

import (
	"context"
	"fmt"
	"os"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/cmd/dueq/internal/demo"
	"github.com/dueq-go/dueq/jobs"
)

func newDemoCommand(a *app) *cobra.Command {
	doomed := &cobra.Command{
		Use:    "doomed-worker",
		Short:  "Be the worker that the demo kills",
		Hidden: true,
		Args:   exactArgs(),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, _ []string) error {
			return demo.DoomedWorker(ctx, c, a.stdin, a.stdout)
		}),
	}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch ten seconds in the life of a shop",
		Long: `Watch real movers and workers serve a shop: orders are placed, the paid ones are
cancelled, the rest close on time, one fails and is retried, and a worker process
is killed and its job recovered. The demo checks what it saw, and fails on a mismatch.

It runs on an embedded server, unless --redis or DUEQ_REDIS names another. Either
way it uses a throwaway namespace, whose keys it deletes afterwards.`,
		Example: `  dueq demo
  dueq demo --redis redis://127.0.0.1:6379`,
		Args: exactArgs(),
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		self, err := os.Executable()
		if err != nil {
			return fmt.Errorf("find this program, to start a worker from it: %w", err)
		}
		cfg := demo.Config{Worker: []string{self, cmd.Name(), doomed.Name()}, Out: a.stdout, Logger: a.log}
		if cmd.Flags().Changed("redis") {
			cfg.URL = a.redisURL
		}
		if !cmd.Flags().Changed("log-level") {
			a.log.SetLevel(logrus.ErrorLevel) // the story tells what the log would
		}
		return demo.Run(cmd.Context(), cfg)
	}
	cmd.AddCommand(doomed)
	return cmd
}
