package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/mover"
)

func newMoverCommand(a *app) *cobra.Command {
	var settings moverFlags
	cmd := &cobra.Command{
		Use:   "mover",
		Short: "Make jobs ready when they are due, and recover those of dead workers",
		Long: `Make jobs ready when they are due, recover those of workers that died, and trim
dead jobs and history, in all queues of the namespace.

Run any number of movers: one leads, and the others wait to take over. The --keep
flags are stored in Redis, and apply to all movers until they are given again.`,
		Example: `  dueq mover
  dueq mover --keep-dead-for 90d --listen :9100`,
		Args: exactArgs(),
	}
	settings.add(cmd)
	cmd.RunE = a.withClient(a.runAlone(cmd, &settings))
	return cmd
}

// moverFlags are a mover's settings, in a process of its own or in a worker.
type moverFlags struct {
	cfg       mover.Config
	noHistory bool
}

func (m *moverFlags) add(cmd *cobra.Command) { m.addAs(cmd.Flags(), "lease") }

func (m *moverFlags) run(ctx context.Context, h *host) error {
	cfg := m.config()
	cfg.OnEvent = h.observer()
	if ctx.Err() == nil {
		h.log.Info("standing by to take the lead")
	}
	return mover.Run(ctx, h.client, cfg)
}

func (m *moverFlags) addAs(flags *pflag.FlagSet, leaseFlag string) {
	durationVar(flags, &m.cfg.Lease, leaseFlag, 3*time.Second, "how long the other movers wait to take over if the leader dies")
	countVar(flags, &m.cfg.KeepDead, "keep-dead", 0, "most dead jobs to keep in a queue (default: as last given, or 1000000)")
	durationVar(flags, &m.cfg.KeepDeadFor, "keep-dead-for", 0, "how long to keep dead jobs (default: as last given, or 30d)")
	countVar(flags, &m.cfg.KeepHistory, "keep-history", 0, "most outcomes to keep for a queue (default: as last given, or 100000)")
	durationVar(flags, &m.cfg.KeepHistoryFor, "keep-history-for", 0, "how long to keep outcomes (default: as last given, or 7d)")
	flags.BoolVar(&m.noHistory, "no-history", false, "keep no outcomes, until --keep-history is given")
}

func (m *moverFlags) config() mover.Config {
	cfg := m.cfg
	if m.noHistory {
		cfg.KeepHistory = -1
	}
	return cfg
}
