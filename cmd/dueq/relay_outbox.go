package main

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs/outbox"
	"github.com/dueq-go/dueq/mover/relay"
)

func newRelayOutboxCommand(a *app) *cobra.Command {
	var (
		settings outboxFlags
		dialect  string
	)
	cmd := &cobra.Command{
		Use:   "outbox --dsn DSN",
		Short: "Forward the jobs that an application's transactions schedule and cancel",
		Long: `Apply the committed rows of an outbox table to Redis, each once and in order, and
delete them. A row schedules, cancels or reschedules a job. --print-ddl prints the
statement that creates the table.

Run any number of forwarders for a table: one leads, and the others wait to take over.
Give the DSN as DUEQ_DSN to keep its password out of the list of processes.`,
		Example: `  dueq relay outbox --dsn postgres://shop@db.internal/shop
  dueq relay outbox --print-ddl mysql`,
		Args: exactArgs(),
	}
	forward := a.withClient(a.runAlone(cmd, &settings))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if dialect == "" {
			return forward(cmd, args)
		}
		ddl, err := outbox.Config{Dialect: outbox.Dialect(dialect), Table: settings.cfg.Table}.DDL()
		if err == nil {
			_, err = io.WriteString(a.stdout, ddl)
		}
		return err
	}
	settings.add(cmd)
	choiceVar(cmd.Flags(), &dialect, "print-ddl", "", "print the statement that creates the table, and do nothing else", string(outbox.MySQL), string(outbox.Postgres))
	withoutEnv(cmd, "print-ddl", "table") // DUEQ_TABLE is for relay sql
	return cmd
}

// outboxFlags are the settings of an outbox's forwarder.
type outboxFlags struct {
	cfg relay.OutboxConfig
	dsn string
}

func (o *outboxFlags) add(cmd *cobra.Command) {
	flags, cfg := cmd.Flags(), &o.cfg
	dsnVar(cmd, &o.dsn)
	flags.StringVar(&cfg.Table, "table", textfmt.OutboxTable, "`name` of the table, or schema.name")
	flags.StringVar(&cfg.Name, "name", "", "what doctor, the metrics and the log call this outbox (default database.table)")
	durationVar(flags, &cfg.Lease, "lease", 3*time.Second, "how long the other forwarders wait to take over if the leader dies")
}

func (o *outboxFlags) run(ctx context.Context, h *host) error {
	db, err := openDatabase(o.dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := textfmt.CheckTable(o.cfg.Table); err != nil {
		return usageError{err}
	}
	cfg := o.cfg
	cfg.OnEvent = h.observer()
	return relay.Outbox(ctx, h.client, db, cfg)
}
