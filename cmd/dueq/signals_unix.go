//go:build unix

package main

import (
	"os"
	"syscall"
)

// reloadSignals has SIGUSR2, by which PHP-FPM is reloaded.
var reloadSignals = []os.Signal{syscall.SIGHUP, syscall.SIGUSR2}

// stopSignals has SIGQUIT, by which the images of PHP-FPM and nginx are stopped, and SIGWINCH, which
// is Apache's. But in a terminal SIGWINCH only says that the window has a new size.
func stopSignals() []os.Signal {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return append(signals, syscall.SIGWINCH)
	}
	terminal.Close()
	return signals
}
