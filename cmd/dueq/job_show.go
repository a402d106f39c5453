package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// shownPayload is how many characters of a payload are shown without --json or --raw.
const shownPayload = 2000

func newJobShowCommand(a *app) *cobra.Command {
	var (
		queue       string
		asJSON, raw bool
	)
	cmd := &cobra.Command{
		Use:   "show KIND KEY",
		Short: "Show a job",
		Example: `  dueq job show order.close 1042
  dueq job show order.close 1042 --queue orders --raw > payload.json`,
		Args: exactArgs("KIND", "KEY"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			job, err := a.locate(ctx, c, queue, args)
			if err != nil {
				return err
			}
			info, found, err := c.Get(ctx, job)
			switch {
			case err != nil:
				return err
			case !found:
				return errors.New(absence(ctx, c, job))
			case asJSON:
				return printJSON(a.stdout, view.JobOf(info))
			case raw:
				_, err := a.stdout.Write(info.Payload)
				return err
			default:
				return describe(info).print(a.stdout)
			}
		}),
	}
	jobQueueVar(cmd, &queue)
	jsonVar(cmd, &asJSON)
	cmd.Flags().BoolVar(&raw, "raw", false, "write only the payload, byte for byte")
	exclusive(cmd, "json", "raw")
	return cmd
}

func describe(j jobs.Info) table {
	t := table{{"queue", j.Queue}, {"kind", j.Kind}, {"key", j.Key}, {"state", string(j.State)}, {"due", moment(j.Due)}}
	if j.Urgent {
		t.add("urgent", "yes")
	}
	t = append(t, describeOptions(j)...)
	if !j.StartBy.IsZero() {
		t.add("start by", moment(j.StartBy))
	}
	if j.State == jobs.Processing {
		t.add("started", moment(j.Start))
		t.add("worker", j.Worker)
	}
	if j.State == jobs.Dead {
		t.add("died", moment(j.Died))
		t.add("cause", string(j.Cause))
	}
	if j.MaxAttempts > 0 {
		t.add("attempts", fmt.Sprintf("%d of %d failed", j.Attempts, j.MaxAttempts))
	} else {
		t.add("attempts", fmt.Sprintf("%d failed", j.Attempts))
	}
	if j.Crashes > 0 {
		t.add("crashes", strconv.Itoa(j.Crashes))
	}
	if j.Error != "" {
		label := "error"
		for line := range strings.Lines(j.Error) {
			t.add(label, strings.TrimRight(line, "\r\n"))
			label = ""
		}
	}
	for _, header := range slices.Sorted(maps.Keys(j.Headers)) {
		t.add("header", header+"="+j.Headers[header])
	}
	for _, s := range j.Saved {
		t.add(string(s.Type), describeSaved(s))
	}
	if j.Original != nil {
		t.add("original", shorten(string(j.Original), shownPayload))
	}
	whole := textfmt.ReadableJSON(string(j.Payload))
	switch payload := shorten(whole, shownPayload); {
	case payload == "":
		t.add("payload", "(none)")
	case payload != whole:
		t.add("payload", fmt.Sprintf("%s (%d bytes; --raw writes them all)", payload, j.PayloadSize))
	default:
		t.add("payload", payload)
	}
	return t
}

func describeOptions(j jobs.Info) (t table) {
	o := view.SettingsOf(j.Settings)
	for _, row := range [][2]string{
		{"timeout", o.Timeout}, {"group", o.Group}, {"debounce", o.Debounce}, {"debounce most", o.DebounceMost}, {"unique for", o.UniqueFor},
		{"after the tag", o.After}, {"waits for", j.WaitsFor},
	} {
		if row[1] != "" {
			t.add(row[0], row[1])
		}
	}
	if j.Ordered {
		t.add("ordered", "yes")
	}
	if j.Gather {
		t.add("gather", "yes")
	}
	if j.SkipDead {
		t.add("skip dead", "yes")
	}
	for _, tag := range j.Tags {
		t.add("tag", tag)
	}
	return t
}

func describeSaved(s jobs.Saved) string {
	text := moment(s.At)
	if s.Name != "" {
		text += "  " + s.Name
	}
	if s.Type == jobs.SavedSleep || s.Type == jobs.SavedWait || s.Type == jobs.SavedWaitAny {
		text += "  until " + moment(s.Until)
	}
	if s.Type == jobs.SavedProgress {
		return text + "  " + strings.Replace(string(s.Value), " ", " of ", 1)
	}
	return strings.TrimSpace(text + "  " + shorten(view.SavedText(s), cellWidth))
}
