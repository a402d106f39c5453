package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

func newWorkerListCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the workers of all queues",
		Example: "  dueq worker list",
		Args:    exactArgs(),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, _ []string) error {
			workers, err := admin.New(c).Workers(ctx)
			if err != nil {
				return err
			}
			t := table{{"QUEUE", "WORKER", "HOST", "PID", "PROCESSING", "STARTED", "LEASE", "KINDS", "VERSION"}}
			for _, w := range workers {
				lease := "held"
				if w.Expired {
					lease = "expired " + fromNow(w.LeaseEnds)
				} else if w.NotReady != "" {
					lease += ", but the handler fails to start"
				}
				t.add(w.Queue, w.ID, w.Host, strconv.Itoa(w.PID), fmt.Sprintf("%d/%d", w.Processing, w.Concurrency),
					fromNow(w.Started), lease, shorten(strings.Join(w.Kinds, ", "), cellWidth), w.Version)
			}
			return printList(a, workers, t, "no workers: start one with `dueq worker`")
		}),
	}
	a.jsonVar(cmd)
	return cmd
}
