// Command dueq runs the movers and workers of a delayed-job queue on Redis, and
// schedules and inspects its jobs. Run "dueq --help" for the commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	if os.Getpid() == 1 {
		code, err := runAsInit()
		if err != nil {
			say(os.Stderr, "dueq: run as process 1: %v", err)
			code = exitFailed
		}
		os.Exit(code)
	}

	ctx, stop := context.WithCancel(context.Background())
	abort := make(chan struct{})
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		stop()
		<-signals
		close(abort)
		signal.Stop(signals) // a third ends the process
	}()

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv, abort: abort}
	os.Exit(a.run(ctx, os.Args[1:]))
}
