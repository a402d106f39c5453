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

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/identity"
	"github.com/dueq-go/dueq/jobs"
)

const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// An app is one run of the program: its streams, environment and its global flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	abort          <-chan struct{} // closed at the second signal

	reloads reloads

	globals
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
	return a.makeLog()
}

// An action is what a command does with a client.
type action func(ctx context.Context, c *jobs.Client, args []string) error

// service returns the body of a command that runs until stopped. It may start
// before Redis does.
func (a *app) service(do action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.open(cmd.Context())
		if err != nil {
			return err
		}
		defer c.Close()
		if cmd.Name() == "schedule" || cmd.Name() == "import" {
			a.keepUnanswered(c)
		}
		return do(cmd.Context(), c, args)
	}
}

// open returns a client. It ignores a signal that has already arrived: the command handles that, and
// it must not be reported as wrong usage.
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
	return a.service(func(ctx context.Context, c *jobs.Client, args []string) error {
		if err := c.Ping(ctx); err != nil {
			return err
		}
		return do(a.asUser(ctx), c, args)
	})
}

// keepUnanswered lets a later run of the command know a schedule whose outcome is unknown, so that
// repeating it makes no second job. Each user has a directory, since a web server's has no home.
func (a *app) keepUnanswered(c *jobs.Client) {
	admin.New(c).KeepUnansweredIn(filepath.Join(os.TempDir(), fmt.Sprint("dueq-unanswered-", os.Getuid())))
}
