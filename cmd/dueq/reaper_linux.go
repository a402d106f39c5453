package main

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/term"
)

// runAsInit is for when dueq is process 1, as in a container. The kernel gives
// that process every orphan, such as what a timed-out --exec command had
// started, and each stays a zombie until it is waited for.
//
// Waiting for any child would steal the exit codes that os/exec waits for. So
// the command runs in a second process, and this one only passes signals on and
// reaps. It returns the command's exit code.
func runAsInit() (int, error) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, slices.Concat(stopSignals(), reloadSignals)...)

	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	command, err := os.StartProcess(self, os.Args, &os.ProcAttr{
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
		// Give the child its own process group. In this one it would get each Ctrl-C twice, and a
		// second signal aborts a graceful stop.
		Sys: &syscall.SysProcAttr{Setpgid: true, Foreground: term.IsTerminal(syscall.Stdin)},
	})
	if err != nil {
		return 0, err
	}
	go func() {
		for s := range signals {
			_ = command.Signal(s) // fails only if it has ended
		}
	}()

	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return 0, err
		case pid == command.Pid && status.Signaled():
			return 128 + int(status.Signal()), nil // as a shell reports it
		case pid == command.Pid:
			return status.ExitStatus(), nil
		}
	}
}
