//go:build unix

package main

import (
	"os"
	"syscall"
)

// reloadSignals includes SIGUSR2, which is how PHP-FPM is reloaded.
var reloadSignals = []os.Signal{syscall.SIGHUP, syscall.SIGUSR2}

// stopSignals includes SIGQUIT, which stops the images of PHP-FPM and nginx, and SIGWINCH, which stops
// Apache's image. In a terminal SIGWINCH is left out: there it only says that the window was resized.
func stopSignals() []os.Signal {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return append(signals, syscall.SIGWINCH)
	}
	terminal.Close()
	return signals
}
