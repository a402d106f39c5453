package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // --zone works where the system has no zones

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/cmd/dueq/internal/jobfile"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// An importCommand is one run of `dueq import`.
type importCommand struct {
	*app
	jobfile.Importer
	options         jobfile.Options
	zone            string
	skipBad, dryRun bool
	badRows         int
	dueNow          int // rows that would run at once
}

func newImportCommand(a *app) *cobra.Command {
	im := &importCommand{app: a}
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Schedule or restore the jobs in a file of JSON Lines or CSV",
		Long: `Schedule the jobs in a file, or restore those that dueq export wrote. - is stdin.

The file is JSON Lines, or CSV with a header. The usual fields are kind, queue, key,
at, in and payload. Nothing is stored until every row has been checked. An import
that stops part of the way says how to go on.`,
		Example: `  dueq import jobs.jsonl
  dueq import orders.csv --kind order.close --zone Europe/Berlin --date-order dmy --dry-run
  echo '{"kind":"order.close","key":"1042","in":"10m","payload":{"id":1042}}' | dueq import -`,
		Args: exactArgs("FILE"),
		RunE: a.withClient(im.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&im.options.Kind, "kind", "", "kind of the rows that have none")
	flags.StringVar(&im.options.Queue, "queue", jobs.DefaultQueue, "queue of the rows that have none")
	flags.StringVar(&im.zone, "zone", "Local", "time `zone` of times without an offset, such as Europe/Berlin")
	choiceVar(flags, (*string)(&im.options.DateOrder), "date-order", "", "order of day, month and year in a date such as 01/02/2027",
		string(jobfile.DayFirst), string(jobfile.MonthFirst), string(jobfile.YearFirst))
	choiceVar(flags, (*string)(&im.options.Backslashes), "backslashes", "", "whether backslashes in a table are escapes, as mysql -e writes them",
		string(jobfile.Escaped), string(jobfile.Plain))
	flags.StringVar(&im.options.Encoding, "encoding", "", "`name` of the encoding, such as windows-1252, if it is not UTF-8 and has no byte order mark")
	flags.StringSliceVar(&im.options.Ignore, "ignore", nil, "`names` of columns or fields to ignore")
	flags.BoolVar(&im.Replace, "replace", false, "replace existing jobs with the same keys, and existing settings")
	flags.BoolVar(&im.skipBad, "skip-bad", false, "store the good rows even if there are bad ones")
	flags.BoolVar(&im.dryRun, "dry-run", false, "check the file and show how it is read; with --json, every row")
	flags.Var(&im.Bookmark, "resume", "continue from where an import of the same file stopped")
	a.jsonVar(cmd)
	oneName(cmd, "queue", ",")
	oneName(cmd, "kind", ",*")
	withoutEnv(cmd, "resume")
	return cmd
}

func (im *importCommand) run(ctx context.Context, c *jobs.Client, args []string) (err error) {
	im.keepUnanswered(c)
	im.Client, im.options.MaxPayload = c, im.config.MaxPayload
	if im.options.Zone, err = time.LoadLocation(im.zone); err != nil {
		return usagef("there is no time zone %.60q: give a name such as Europe/Berlin or UTC", im.zone)
	}
	if err := jobfile.CheckEncoding(im.options.Encoding); err != nil {
		return usageError{err}
	}
	if !im.dryRun {
		if err := c.Ping(ctx); err != nil {
			return err
		}
	}
	spool, err := jobfile.NewSpool()
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := im.check(ctx, args[0], spool); err != nil {
		return fmt.Errorf("nothing was stored: %w", err)
	}
	if err := im.Bookmark.Open(spool); err != nil {
		return usageError{err}
	}
	if im.dryRun {
		return im.preview(ctx, spool)
	}
	return im.store(ctx, spool)
}

// maxPrintedRows is how many bad rows are printed when they stop the import. With --skip-bad, every
// bad row is printed.
const maxPrintedRows = 20

// check reads the whole file, and puts its good rows in the spool.
func (im *importCommand) check(ctx context.Context, path string, spool *jobfile.Spool) error {
	text, size, err := im.openInput(ctx, path)
	if err != nil {
		return err
	}
	defer text.Close()
	bar := im.newProgress("checking", size, true)
	defer bar.end()
	rows, err := jobfile.NewReader(io.TeeReader(text, bar), im.options)
	for err == nil {
		err = im.checkNext(rows, spool)
		if bad, ok := errors.AsType[*jobfile.RowError](err); ok {
			im.badRows++
			if im.skipBad || im.badRows <= maxPrintedRows {
				bar.clear()
				say(im.stderr, "%v", bad)
			}
			err = nil
		}
	}
	switch {
	case ctx.Err() != nil: // the same signal may have ended the program that fills stdin
		return jobfile.ErrInterrupted
	case !errors.Is(err, io.EOF):
		return err
	case im.badRows > 0 && spool.Len()+len(im.Settings) == 0:
		return fmt.Errorf("found %s and no good one", textfmt.Count(im.badRows, "bad row"))
	case im.badRows > 0 && !im.skipBad:
		return fmt.Errorf("found %s: correct the file, or give --skip-bad to import the other %d", textfmt.Count(im.badRows, "bad row"), spool.Len())
	}
	return nil
}

func (im *importCommand) checkNext(rows *jobfile.Reader, spool *jobfile.Spool) error {
	row, err := rows.Read()
	if err != nil {
		return err
	}
	if err := im.Check(&row); err != nil {
		return err
	}
	if row.Setting != nil {
		im.Settings = append(im.Settings, row.Setting)
		return nil
	}
	if row.State != jobs.Dead && row.In <= 0 && time.Until(row.Due) <= 0 {
		im.dueNow++
	}
	return spool.Add(&row)
}

// store stores the spool's rows and reports what became of them, also after a failure.
func (im *importCommand) store(ctx context.Context, spool *jobfile.Spool) error {
	bar := im.newProgress("storing", int64(spool.Len()-im.Bookmark.Done()), false)
	im.Refused = func(bad *jobfile.RowError) {
		im.badRows++
		bar.clear()
		say(im.stderr, "%v", bad)
	}
	err := im.Store(ctx, spool, bar.add)
	bar.end()
	if err != nil {
		err = fmt.Errorf("stopped after the first %d of %s: %w; to go on, run the same command with --resume %s",
			im.Bookmark.Done(), textfmt.Count(spool.Len(), "job"), err, &im.Bookmark)
	} else if im.badRows > 0 && !im.skipBad {
		err = fmt.Errorf("%s could not be stored; all others are", textfmt.Count(im.badRows, "row"))
	}
	t := im.Tally
	if im.asJSON {
		return cmp.Or(err, printJSON(im.stdout, struct {
			jobfile.Tally
			Skipped        int   `json:"skipped"`
			Settings       int   `json:"settings,omitempty"`
			DuplicateLines []int `json:"duplicate_lines,omitempty"`
		}{t, im.badRows, len(im.Settings), im.DuplicateLines}))
	}
	counts := fmt.Sprintf("%d created, %d duplicate, %d replaced", t.Created, t.Duplicate, t.Replaced)
	if t.Gathered > 0 {
		counts += fmt.Sprintf(", %d gathered", t.Gathered)
	}
	say(im.stdout, "%s%s", counts, im.otherRows())
	if t.Duplicate > 0 {
		say(im.stderr, "the first lines whose keys had a job already: %s", strings.Trim(fmt.Sprint(im.DuplicateLines), "[]"))
	}
	return err
}

// otherRows counts the settings and the bad rows, as the end of a sentence about the jobs.
func (im *importCommand) otherRows() (text string) {
	if len(im.Settings) > 0 {
		text = ", and " + textfmt.Count(len(im.Settings), "setting")
	}
	if im.badRows > 0 {
		text += ", " + textfmt.Count(im.badRows, "bad row") + " skipped"
	}
	return text
}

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
		return textfmt.FormatInstant(row.Due.In(im.options.Zone)) + " (" + fromNow(row.Due) + ")"
	case row.In > 0:
		return "in " + textfmt.FormatDuration(row.In)
	default:
		return "now"
	}
}
