package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/cmd/dueq/internal/jobfile"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

func newExportCommand(a *app) *cobra.Command {
	var (
		flags        filterFlags
		format, path string
	)
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write jobs to a file, as JSON Lines or CSV",
		Long: `Write the jobs of all queues, or those that the flags select, as JSON Lines or CSV.
Nothing is changed. dueq import restores them, with every field. Unless a filter other
than --queue is given, the export also has recurring jobs, pauses, limits, former names, and
the keys that --unique-for keeps taken.

The --output file appears only once it is complete. With stdout, check the exit code.`,
		Example: `  dueq export --output jobs.jsonl
  dueq export --queue orders --state dead --format csv`,
		Args: exactArgs(),
	}
	cmd.RunE = a.oneShot(func(ctx context.Context, c *jobs.Client, _ []string) error {
		e := export{client: c, filter: flags.filter, csv: format == "csv"}
		if !cmd.Flags().Changed("format") {
			e.csv = strings.EqualFold(filepath.Ext(path), ".csv")
		}
		if err := e.findQueues(ctx); err != nil {
			return err
		}
		toFile := path != "" && path != "-"
		if flags.hasTypedFilter() {
			e.expected = -1
		}
		if toFile || !isTerminal(a.stdout) { // rows on the same terminal would garble the progress bar
			e.progress = a.newProgress("exporting", e.expected, false)
		}
		write := func(w io.Writer) error { return e.write(ctx, w) }
		var err error
		if toFile {
			err = writeAtomically(path, write)
		} else if err = buffered(a.stdout, write); err != nil {
			err = fmt.Errorf("the output is not whole: %w", err)
		}
		e.progress.end()
		if err == nil {
			say(a.stderr, "exported %s from %s", e.amount(), e.source())
		}
		return err
	})
	flags.add(cmd, allStates...)
	queue := cmd.Flag("queue")
	flags.filter.Queue, queue.DefValue, queue.Usage = "", "", "only this queue (default all)"
	choiceVar(cmd.Flags(), &format, "format", "jsonl", "format, which is csv if --output ends in .csv", "jsonl", "csv")
	cmd.Flags().StringVar(&path, "output", "", "write to this `file` (default stdout)")
	withoutEnv(cmd, filterNames...) // a worker's DUEQ_KIND or DUEQ_QUEUE must not thin out a backup
	withoutEnv(cmd, "queue", "format")
	return cmd
}

// An export is one run of `dueq export`.
type export struct {
	client            *jobs.Client
	filter            jobs.Filter
	csv               bool
	queues            []string
	expected          int64 // -1 if unknown
	written, settings int
	progress          *progress
}

func (e *export) findQueues(ctx context.Context) error {
	var queues []admin.Queue
	var err error
	if e.filter.Queue == "" {
		queues, err = admin.New(e.client).Queues(ctx)
	} else if err = admin.New(e.client).CheckQueueExists(ctx, e.filter.Queue); err == nil {
		queues = make([]admin.Queue, 1)
		queues[0], err = admin.New(e.client).Queue(ctx, e.filter.Queue)
	}
	for _, q := range queues {
		e.queues = append(e.queues, q.Name)
		e.expected += int64(q.Scheduled + q.Ready + q.Processing + q.Dead)
	}
	return err
}

func (e *export) amount() string {
	if e.settings == 0 {
		return textfmt.Count(e.written, "job")
	}
	return textfmt.Count(e.written, "job") + " and " + textfmt.Count(e.settings, "setting")
}

func (e *export) source() string {
	if len(e.queues) == 1 {
		return "queue " + e.queues[0]
	}
	return textfmt.Count(len(e.queues), "queue")
}

func (e *export) write(ctx context.Context, w io.Writer) error {
	write := jobfile.WriteJSON
	if e.csv {
		write = jobfile.WriteCSV
		if _, err := io.WriteString(w, jobfile.CSVHeader()); err != nil {
			return err
		}
	}
	filter := e.filter
	for _, filter.Queue = range e.queues {
		for job, err := range e.client.All(ctx, filter) {
			if ctx.Err() != nil {
				return jobfile.ErrInterrupted
			}
			if err == nil {
				err = write(w, &jobfile.Row{Info: job})
			}
			if err != nil {
				return err
			}
			e.written++
			e.progress.add(1)
		}
	}
	if e.filter != (jobs.Filter{Queue: e.filter.Queue}) {
		return nil
	}
	// Settings come last, so that a job that ends during the export is written as a taken key.
	return e.writeSettings(ctx, func(s *admin.Setting) error {
		e.settings++
		return write(w, &jobfile.Row{Setting: s})
	})
}

func (e *export) writeSettings(ctx context.Context, write func(*admin.Setting) error) error {
	operator := admin.New(e.client)
	for _, queue := range e.queues {
		if err := operator.Settings(ctx, queue, write); err != nil {
			return err
		}
	}
	retention, err := operator.Retention(ctx)
	if retention == nil || e.filter.Queue != "" {
		return err
	}
	return write(retention)
}

// buffered calls write with a buffer in front of w. If w is a terminal, it passes an escaper instead.
func buffered(w io.Writer, write func(io.Writer) error) error {
	if isTerminal(w) {
		return write(escaper{w})
	}
	buffer := bufio.NewWriterSize(w, 64<<10)
	return cmp.Or(write(buffer), buffer.Flush())
}

// An escaper prints each write as one line with its control characters escaped.
type escaper struct{ io.Writer }

func (e escaper) Write(line []byte) (int, error) {
	_, err := fmt.Fprintln(e.Writer, escape(strings.TrimSuffix(string(line), "\n")))
	return len(line), err
}

// writeAtomically writes a file atomically. It writes a temporary file beside path and renames it, so
// that path has either the complete output or its old content.
func writeAtomically(path string, write func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() { // a pipe or a device must not be replaced
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(buffered(file, write), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.partial")
	if err == nil {
		defer os.Remove(file.Name())
		if old != nil {
			_ = file.Chmod(old.Mode().Perm()) // where there are no modes, there is none to keep
		}
		err = cmp.Or(buffered(file, write), file.Sync(), file.Close())
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("%s was not written: %w", path, err)
	}
	return nil
}
