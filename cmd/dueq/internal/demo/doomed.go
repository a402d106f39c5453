package demo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

const doomedLease = 2 * time.Second

// DoomedWorker is the body of the process that the demo kills. It takes the
// sales report, says so in a line on out, and never finishes it. It returns
// when parent reaches its end, so that it does not outlive a demo that is itself killed.
func DoomedWorker(ctx context.Context, c *jobs.Client, parent io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, parent)
	}()
	var r jobs.Registry
	salesReport.Handle(&r, func(ctx context.Context, j *jobs.Job[string]) error {
		fmt.Fprintln(out, j.Key)
		<-ctx.Done()
		return ctx.Err()
	})
	return pool.Run(ctx, c, &r, pool.Config{Concurrency: 1, Lease: doomedLease, Abort: ctx.Done()})
}

// killWorker starts the doomed worker, and kills it once it has started the report job.
func (s *shop) killWorker(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, s.Worker[0], s.Worker[1:]...)
	// The URL may hold a password, and anyone can read a command line.
	cmd.Env = append(cmd.Environ(), "DUEQ_REDIS="+s.URL, "DUEQ_NAMESPACE="+s.namespace)
	var log strings.Builder
	cmd.Stderr = &log
	if _, err := cmd.StdinPipe(); err != nil { // open until Wait, or until this process dies
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the worker process: %w", err)
	}
	hasJob := bufio.NewScanner(out).Scan()
	if hasJob {
		s.tell("process %d begins the report", cmd.Process.Pid)
		wait.Sleep(ctx, 500*time.Millisecond, nil)
	}
	_ = cmd.Process.Kill() // fails only if it has ended
	ended := cmd.Wait()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case !hasJob:
		return fmt.Errorf("the worker process ended before it took a job (%w): %s", ended, strings.TrimSpace(log.String()))
	}
	s.tell("process %d is killed, with the report half written", cmd.Process.Pid)
	return nil
}
