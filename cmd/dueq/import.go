package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
	_ "time/tzdata" // --zone works where the system has no zones

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/cmd/dueq/internal/jobfile"
	"github.com/dueq-go/dueq/internal/timetext"
	"github.com/dueq-go/dueq/jobs"
)

// An importer is one run of the command.
type importer struct {
	*app
	client                           *jobs.Client
	options                          jobfile.Options
	zone                             string
	resume                           bookmark
	replace, skipBad, dryRun, asJSON bool
	tally                            importTally
	dueNow                           int // rows that would run at once
}

type importTally struct {
	Created   int `json:"created"`
	Duplicate int `json:"duplicate"`
	Replaced  int `json:"replaced"`
	Bad       int `json:"skipped"`
}

func newImportCommand(a *app) *cobra.Command {
	im := &importer{app: a}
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
		RunE: a.service(im.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&im.options.Kind, "kind", "", "kind of the rows that have none")
	flags.StringVar(&im.options.Queue, "queue", jobs.DefaultQueue, "queue of the rows that have none")
	flags.StringVar(&im.zone, "zone", "Local", "time `zone` of times without an offset, such as Europe/Berlin")
	choiceVar(flags, (*string)(&im.options.DateOrder), "date-order", "", "order of day, month and year in a date such as 01/02/2027",
		string(timetext.DayFirst), string(timetext.MonthFirst), string(timetext.YearFirst))
	flags.StringVar(&im.options.Encoding, "encoding", "", "`name` of the encoding, such as windows-1252, if it is not UTF-8 or UTF-16")
	flags.StringSliceVar(&im.options.Ignore, "ignore", nil, "`names` of columns or fields to pass over")
	flags.BoolVar(&im.replace, "replace", false, "replace the jobs that the keys have")
	flags.BoolVar(&im.skipBad, "skip-bad", false, "store the good rows even if there are bad ones")
	flags.BoolVar(&im.dryRun, "dry-run", false, "check the file and show how it is read; with --json, every row")
	flags.Var(&im.resume, "resume", "go on from where an import of the same file stopped")
	jsonVar(cmd, &im.asJSON)
	oneName(cmd, "queue", ",")
	oneName(cmd, "kind", ",*")
	withoutEnv(cmd, "resume")
	return cmd
}

func (im *importer) run(ctx context.Context, c *jobs.Client, args []string) (err error) {
	im.client, im.options.MaxPayload = c, im.config.MaxPayload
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
	if err := im.resume.open(spool); err != nil {
		return err
	}
	if im.dryRun {
		return im.preview(ctx, spool)
	}
	return im.store(ctx, spool)
}

// maxNamedRows is how many bad rows are named when they stop the import. Skipped ones all are.
const maxNamedRows = 20

// check reads the whole file, and puts its good rows in the spool.
func (im *importer) check(ctx context.Context, path string, spool *jobfile.Spool) error {
	source, size := im.stdin, int64(-1)
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
		source = file
	}
	text := interruptible(ctx, source)
	defer text.Close()
	bar := im.newProgress("checking", size, true, true)
	defer bar.end()
	rows, err := jobfile.NewReader(io.TeeReader(text, bar), im.options)
	for err == nil {
		err = im.checkNext(ctx, rows, spool)
		if bad, ok := errors.AsType[*jobfile.RowError](err); ok {
			if im.tally.Bad++; im.skipBad || im.tally.Bad <= maxNamedRows {
				bar.clear()
				say(im.stderr, "%v", bad)
			}
			err = nil
		}
	}
	switch {
	case ctx.Err() != nil: // the same signal may have ended the program that fills stdin
		return errInterrupted
	case !errors.Is(err, io.EOF):
		return err
	case im.tally.Bad > 0 && spool.Len() == 0:
		return fmt.Errorf("found %s and no good one", count(im.tally.Bad, "bad row"))
	case im.tally.Bad > 0 && !im.skipBad:
		return fmt.Errorf("found %s: correct the file, or give --skip-bad to import the other %d", count(im.tally.Bad, "bad row"), spool.Len())
	}
	return nil
}

func (im *importer) checkNext(ctx context.Context, rows *jobfile.Reader, spool *jobfile.Spool) error {
	row, err := rows.Read()
	if err != nil {
		return err
	}
	if row.State == "" {
		err = im.client.Check(row.Request())
	} else {
		_, err = im.client.Restore(ctx, []jobs.Info{row.Info}, jobs.RestoreConfig{DryRun: true})
	}
	if err != nil {
		return &jobfile.RowError{Line: row.Line, Err: err}
	}
	if row.State != jobs.Dead && row.In <= 0 && time.Until(row.Due) <= 0 {
		im.dueNow++
	}
	return spool.Add(&row)
}

// interruptible returns a reader that fails once ctx ends, even while r is silent.
func interruptible(ctx context.Context, r io.Reader) io.ReadCloser {
	out, in := io.Pipe()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(errInterrupted) })
	go func() {
		defer stop()
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}
