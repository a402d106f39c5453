package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay"
)

// A previewer is a relay that has a dry run.
type previewer interface {
	service
	// preview prints what the relay would do, and changes nothing.
	preview(ctx context.Context, a *app, c *jobs.Client) error
}

// runOrPreview makes cmd run a relay or, with --dry-run, preview it. The help calls the relay's input
// by the noun entries.
func (a *app) runOrPreview(cmd *cobra.Command, r previewer, entries string) {
	run := a.runAlone(cmd, r)
	dryRun := cmd.Flags().Bool("dry-run", false, "show how the first "+entries+" would be read and how many are due, and change nothing")
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print the dry run as JSON")
	cmd.RunE = a.withClient(func(ctx context.Context, c *jobs.Client, args []string) error {
		if *dryRun {
			return r.preview(ctx, a, c)
		}
		return run(ctx, c, args)
	})
}

// entryJSON is a row or a member in a dry run. Only a member has Score, Format and KeyMissing.
type entryJSON struct {
	view.Ref
	Score  string       `json:"score,omitempty"`
	Due    time.Time    `json:"due,omitzero"`
	Format relay.Format `json:"format,omitempty"`
	view.Bytes
	KeyMissing bool   `json:"key_missing,omitempty"`
	Error      string `json:"error,omitempty"`
}

func entryJSONOf(m relay.PreviewEntry) entryJSON {
	entry := entryJSON{Ref: view.Ref(m.Ref), Score: m.Score, Due: m.Due.UTC(), Format: m.Format, Bytes: view.BytesOf(m.Payload), KeyMissing: m.KeyMissing}
	if m.Err != nil {
		entry.Error = m.Err.Error()
	}
	return entry
}
