package main

import (
	"cmp"
	"context"
	"io"
	"strconv"

	"github.com/dueq-go/dueq/cmd/dueq/internal/jobfile"
	"github.com/dueq-go/dueq/internal/textfmt"
)

const previewRows = 10

// preview shows how the rows were read, in the order in which they would be stored.
func (im *importCommand) preview(ctx context.Context, spool *jobfile.Spool) error {
	rows := spool.Rows(im.Bookmark.Done())
	if im.asJSON {
		return buffered(im.stdout, func(w io.Writer) error {
			for _, setting := range im.Settings {
				if err := jobfile.WriteJSON(w, &jobfile.Row{Setting: setting}); err != nil {
					return err
				}
			}
			for row, err := range rows {
				if ctx.Err() != nil {
					return jobfile.ErrInterrupted
				}
				if err == nil {
					err = jobfile.WriteJSON(w, &row)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	t := table{{"LINE", "QUEUE", "KIND", "KEY", "STATE", "DUE", "PAYLOAD"}}
	for row, err := range rows {
		if err != nil {
			return err
		}
		t.add(strconv.Itoa(row.Line), row.Queue, row.Kind, cmp.Or(row.Key, "(random)"), cmp.Or(string(row.State), "new"),
			im.dueText(&row), shorten(string(row.Payload), cellWidth))
		if len(t) > previewRows {
			break
		}
	}
	if len(t) > 1 {
		if err := t.print(im.stdout); err != nil {
			return err
		}
	}
	say(im.stdout, "read %s, %d due at once%s; nothing was stored", textfmt.Count(spool.Len(), "job"), im.dueNow, im.otherRows())
	return nil
}

func (im *importCommand) dueText(row *jobfile.Row) string {
	switch {
	case !row.Due.IsZero():
		return textfmt.FormatInstant(row.Due.In(im.options.Zone)) + " (" + relative(row.Due) + ")"
	case row.In > 0:
		return "in " + textfmt.FormatDuration(row.In)
	default:
		return "now"
	}
}
