package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay"
)

func newRelaySQLCommand(a *app) *cobra.Command {
	var settings sqlFlags
	cmd := &cobra.Command{
		Use:   "sql --dsn DSN",
		Short: "Take jobs from a table in MySQL, MariaDB or PostgreSQL",
		Long: `Turn each row into a job once its run_at has come: task_name is the kind, id the
key and payload the payload. When the job is stored, executed and executed_at are
set. Until then the application can still delete or postpone the row.

Run any number of relays for a table: one leads, and the others wait to take over.
Give the DSN as DUEQ_DSN to keep its password out of the list of processes.`,
		Example: `  dueq relay sql --dsn mysql://shop@db.internal/shop --dry-run
  dueq relay sql --dsn postgres://shop@db.internal/shop --table billing.tasks --queue billing
  dueq relay sql --dsn 'shop@unix(/run/mysqld/mysqld.sock)/shop' --zone Asia/Shanghai`,
		Args: exactArgs(),
	}
	settings.add(cmd)
	a.runOrPreview(cmd, &settings, "rows")
	oneName(cmd, "queue", ",")
	return cmd
}

// sqlFlags are the settings of a table's relay.
type sqlFlags struct {
	cfg relay.SQLConfig
	dsn string
}

func (s *sqlFlags) add(cmd *cobra.Command) {
	flags, cfg := cmd.Flags(), &s.cfg
	dsnVar(cmd, &s.dsn)
	flags.StringVar(&cfg.Table, "table", "scheduled_tasks", "`name` of the table, or schema.name")
	flags.StringVar(&cfg.Queue, "queue", "", "name of the queue (default: the table's)")
	flags.Var(columnZoneValue{&cfg.Zone}, "zone", "time zone of run_at, if the column stores no zone, such as UTC, Europe/Berlin or +08:00")
	durationVar(flags, &cfg.Lease, "lease", 3*time.Second, "how long the other relays wait to take over if the leader dies")
}

func (s *sqlFlags) run(ctx context.Context, h *host) error {
	db, err := openDatabase(s.dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	cfg := s.cfg
	cfg.OnEvent = h.observer()
	return relay.SQL(ctx, h.client, db, cfg)
}

// columnZoneValue is a flag for a time zone's name or a fixed offset.
type columnZoneValue struct{ zone **time.Location }

func (columnZoneValue) Type() string { return "zone" }

func (v columnZoneValue) String() string {
	if *v.zone == nil {
		return ""
	}
	return (*v.zone).String()
}

func (v columnZoneValue) Set(text string) (err error) {
	if fixed, err := time.Parse("-07:00", text); err == nil {
		_, offset := fixed.Zone()
		*v.zone = time.FixedZone(text, offset)
		return nil
	}
	*v.zone, err = time.LoadLocation(text)
	if err != nil || text == "" {
		return errors.New("give a zone's name or an offset, such as UTC, Europe/Berlin or +08:00")
	}
	return nil
}

func (s *sqlFlags) preview(ctx context.Context, a *app, c *jobs.Client) error {
	db, err := openDatabase(s.dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	p, err := relay.PreviewSQL(ctx, c, db, s.cfg)
	switch {
	case err != nil:
		return err
	case a.asJSON:
		return printJSON(a.stdout, sqlPreviewJSON{p.Now, p.Waiting, p.Due, view.Each(p.First, entryJSONOf)})
	}
	if len(p.First) > 0 {
		rows := table{{"QUEUE", "KIND", "KEY", "DUE", "PAYLOAD"}}
		for _, r := range p.First {
			due, payload := "-", shorten(string(r.Payload), cellWidth)
			if !r.Due.IsZero() {
				due = textfmt.FormatInstant(r.Due.Local()) + " (" + textfmt.FormatRelative(r.Due, p.Now) + ")"
			}
			if r.Err != nil {
				payload = "would be dead: " + r.Err.Error()
			}
			rows.add(r.Queue, shorten(r.Kind, cellWidth), shorten(r.Key, cellWidth), due, payload)
		}
		if err := rows.print(a.stdout); err != nil {
			return err
		}
	}
	say(a.stdout, "%s not executed, %d due now. Nothing was changed.", textfmt.Count(p.Waiting, "row"), p.Due)
	return nil
}

type sqlPreviewJSON struct {
	Now     time.Time   `json:"now"`
	Waiting int         `json:"waiting"`
	Due     int         `json:"due"`
	First   []entryJSON `json:"first"`
}
