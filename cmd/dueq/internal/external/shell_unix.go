//go:build unix

package external

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// shellCommand puts the shell in a session of its own, which can be ended as a whole and which a
// Ctrl-C meant for the worker does not reach. A process group would not do, since `timeout` and
// shells with job control make groups of their own.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	dieWithParent(cmd.SysProcAttr)
	return cmd
}

// endCommand sends the leader's session SIGTERM, and SIGKILL if any of it outlasts killGrace.
func endCommand(leader *os.Process) error {
	groups := groupsIn(leader.Pid)
	if !signalGroups(groups, syscall.SIGTERM) {
		return os.ErrProcessDone
	}
	for deadline := time.Now().Add(killGrace); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if !signalGroups(groups, 0) {
			break
		}
	}
	signalGroups(groupsIn(leader.Pid), syscall.SIGKILL)
	return nil
}

// groupsIn returns a session's process groups. Where there is no /proc, it knows only the first.
func groupsIn(session int) []int {
	groups := []int{session}
	processes, _ := os.ReadDir("/proc")
	for _, p := range processes {
		pid, _ := strconv.Atoi(p.Name())
		if its, _ := unix.Getsid(pid); its != session {
			continue
		}
		if group, err := unix.Getpgid(pid); err == nil && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups
}

// signalGroups reports whether any of the groups had a process.
func signalGroups(groups []int, signal syscall.Signal) (reached bool) {
	for _, group := range groups {
		reached = syscall.Kill(-group, signal) == nil || reached
	}
	return reached
}
