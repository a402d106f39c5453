package main

import (
	"context"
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
		queue string
		raw   bool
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
				return explainAbsence(ctx, c, job)
			case a.asJSON:
				return printJSON(a.stdout, view.JobOf(info))
			case raw:
				_, err := a.stdout.Write(info.Payload)
				return err
			default:
				return describe(info).print(a.stdout)
			}
		}),
	}
	queueVar(cmd, &queue)
	describeAsJobQueue(cmd)
	a.jsonVar(cmd)
	cmd.Flags().BoolVar(&raw, "raw", false, "write only the payload, byte for byte")
	exclusive(cmd, "json", "raw")
	return cmd
}

func describe(j jobs.Info) table {
	t := table{{"queue", j.Queue}, {"kind", j.Kind}, {"key", j.Key}, {"state", string(j.State)}, {"due", timeText(j.Due)}}
	addIf := func(applies bool, label, value string) {
		if applies {
			t.add(label, value)
		}
	}
	addIfSet := func(label, value string) { addIf(value != "", label, value) }

	settings := view.SettingsOf(j.Settings)
	addIf(j.Urgent, "urgent", "yes")
	addIfSet("timeout", settings.Timeout)
	addIfSet("group", settings.Group)
	addIfSet("debounce", settings.Debounce)
	addIfSet("debounce most", settings.DebounceMost)
	addIfSet("unique for", settings.UniqueFor)
	addIfSet("after the tag", settings.After)
	addIfSet("waits for", j.WaitsFor)
	addIf(j.Ordered, "ordered", "yes")
	addIf(j.Gather, "gather", "yes")
	addIf(j.SkipDead, "skip dead", "yes")
	for _, tag := range j.Tags {
		t.add("tag", tag)
	}
	addIf(!j.StartBy.IsZero(), "start by", timeText(j.StartBy))

	if j.State == jobs.Processing {
		t.add("started", timeText(j.Start))
		t.add("worker", j.Worker)
	}
	if j.State == jobs.Dead {
		t.add("died", timeText(j.Died))
		t.add("cause", string(j.Cause))
	}
	if j.MaxAttempts > 0 {
		t.add("attempts", fmt.Sprintf("%d of %d failed", j.Attempts, j.MaxAttempts))
	} else {
		t.add("attempts", fmt.Sprintf("%d failed", j.Attempts))
	}
	addIf(j.Crashes > 0, "crashes", strconv.Itoa(j.Crashes))
	label := "error"
	for line := range strings.Lines(j.Error) {
		t.add(label, strings.TrimRight(line, "\r\n"))
		label = ""
	}
	for _, header := range slices.Sorted(maps.Keys(j.Headers)) {
		t.add("header", header+"="+j.Headers[header])
	}
	for _, s := range j.Saved {
		t.add(string(s.Type), describeSaved(s))
	}
	addIf(j.Original != nil, "original", shorten(string(j.Original), shownPayload))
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

func describeSaved(s jobs.Saved) string {
	text := timeText(s.At)
	if s.Name != "" {
		text += "  " + s.Name
	}
	if s.Type == jobs.SavedSleep || s.Type == jobs.SavedWait || s.Type == jobs.SavedWaitAny {
		text += "  until " + timeText(s.Until)
	}
	if s.Type == jobs.SavedProgress {
		return text + "  " + strings.Replace(string(s.Value), " ", " of ", 1)
	}
	return strings.TrimSpace(text + "  " + shorten(view.SavedText(s), cellWidth))
}
