package external

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// shellCommand passes the command line as it is, because cmd.exe does not
// understand the quoting that os/exec would add. The new process group keeps a
// Ctrl-C meant for the worker away from the command.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, cmp.Or(os.Getenv("ComSpec"), "cmd.exe"))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		CmdLine:       `cmd.exe /d /s /c "` + command + `"`,
		CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP,
	}
	return cmd
}

// endGroup kills the process and its descendants, or failing that the process.
func endGroup(leader *os.Process) error {
	if exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(leader.Pid)).Run() != nil {
		return leader.Kill()
	}
	return nil
}
