package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"regexp"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/cmd/dueq/internal/jobfile"
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/identity"
	"github.com/dueq-go/dueq/jobs"
)

const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// An app is one run of the program: its streams, its environment and its global flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	abort          <-chan struct{} // closed at the second signal

	reloads reloads

	globals
	asJSON       bool           // --json, for the commands that have it
	queueIsGiven bool           // by --queue or its variable
	log          *logrus.Logger // nil until the command line has been accepted
}

// A usageError is wrong usage that only the running command can notice.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// The flag parser's errors quote arguments, and one of those may be a Redis URL.
var userinfo = regexp.MustCompile(`://.*@`)

// run runs a command line and returns the exit code.
func (a *app) run(ctx context.Context, args []string) int {
	root := newRootCommand(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if a.log == nil {
		err = usagef("%s", userinfo.ReplaceAllString(err.Error(), "://...@"))
	}
	say(a.stderr, "dueq: %v", err)
	if _, usage := errors.AsType[usageError](err); usage || errors.Is(err, jobs.ErrInvalid) {
		say(a.stderr, "See '%s --help'.", cmd.CommandPath())
		return exitUsage
	}
	return exitFailed
}

// prepare runs before every command.
func (a *app) prepare(cmd *cobra.Command, _ []string) error {
	if err := applyEnv(cmd.Flags(), a.getenv); err != nil {
		return err
	}
	if err := checkFlags(cmd.Flags()); err != nil {
		return err
	}
	a.queueIsGiven = cmd.Flags().Changed("queue")
	a.makeLog()
	return nil
}

// An action is what a command does with a client.
type action func(ctx context.Context, c *jobs.Client, args []string) error

// withClient returns the body of a command that needs a client. The command may start before
// Redis does.
func (a *app) withClient(do action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.open(cmd.Context())
		if err != nil {
			return err
		}
		defer c.Close()
		return do(cmd.Context(), c, args)
	}
}

// open returns a client, even if a signal has already ended ctx. The command handles the signal,
// which must not be reported as wrong usage.
func (a *app) open(ctx context.Context) (*jobs.Client, error) {
	c, err := jobs.Open(context.WithoutCancel(ctx), a.redisURL, a.config)
	if err != nil {
		return nil, usageError{err} // Open does not connect, so a flag is at fault
	}
	return c, nil
}

// asUser returns a context whose changes are recorded under the user's name and host.
func (a *app) asUser(ctx context.Context) context.Context {
	name := fmt.Sprint("uid ", os.Getuid()) // a container's user may have no name
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	return admin.WithActor(ctx, cmp.Or(a.getenv("SUDO_USER"), name)+"@"+identity.Host())
}

// oneShot returns the body of a command that does one thing. It pings first,
// because any other call would wait out its timeout for Redis to come back.
func (a *app) oneShot(do action) func(*cobra.Command, []string) error {
	return a.withClient(func(ctx context.Context, c *jobs.Client, args []string) error {
		if err := c.Ping(ctx); err != nil {
			return err
		}
		return do(a.asUser(ctx), c, args)
	})
}

// keepUnanswered records on disk each schedule that Redis did not answer, so that repeating the
// command makes no second job. The records are in the temporary directory, because a web server's
// user has no home directory.
func (a *app) keepUnanswered(c *jobs.Client) {
	admin.New(c).KeepUnansweredIn(filepath.Join(os.TempDir(), fmt.Sprint("dueq-unanswered-", os.Getuid())))
}

// openInput opens a file, or stdin for "-". The size is -1 if it is unknown. A read fails once ctx
// ends, so that Ctrl-C does not wait for a silent terminal or pipe.
func (a *app) openInput(ctx context.Context, path string) (_ io.ReadCloser, size int64, err error) {
	source, size := io.NopCloser(a.stdin), -1
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, 0, err
		}
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
		source = file
	}
	out, in := io.Pipe()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(jobfile.ErrInterrupted) })
	go func() {
		defer stop()
		_, err := io.Copy(in, source)
		source.Close()
		in.CloseWithError(err)
	}()
	return out, size, nil
}
