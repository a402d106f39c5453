// Command dueq runs the movers and workers of a delayed-job queue on Redis, and
// schedules and inspects its jobs. Run "dueq --help" for the commands.
package main

import (
	"os"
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

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv}
	os.Exit(a.run(a.followSignals(), os.Args[1:]))
}
