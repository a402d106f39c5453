//go:build unix

package external

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// shellCommand puts the shell in a process group of its own, which can be ended
// as a whole and which a Ctrl-C meant for the worker does not reach.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	return cmd
}

// endGroup sends the group SIGTERM, and SIGKILL if any of it outlasts killGrace.
func endGroup(leader *os.Process) error {
	group := -leader.Pid
	if syscall.Kill(group, syscall.SIGTERM) != nil {
		return os.ErrProcessDone
	}
	for deadline := time.Now().Add(killGrace); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if syscall.Kill(group, 0) != nil {
			return nil
		}
	}
	_ = syscall.Kill(group, syscall.SIGKILL) // fails only if the group has just ended
	return nil
}
