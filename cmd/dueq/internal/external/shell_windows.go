package external

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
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

// endCommand kills the process and its descendants, or failing that the process.
func endCommand(leader *os.Process) error {
	if exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(leader.Pid)).Run() != nil {
		return leader.Kill()
	}
	return nil
}

// tieChildren puts the worker in a job object, which its descendants join, and which Windows kills
// once the worker's handle to it is gone.
var tieChildren = sync.OnceValue(func() error {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	return windows.AssignProcessToJobObject(job, windows.CurrentProcess())
})

// startTied starts a command that dies with the worker.
func startTied(cmd *exec.Cmd) (untie func(), err error) {
	if err := tieChildren(); err != nil {
		return nil, err
	}
	return func() {}, cmd.Start()
}
