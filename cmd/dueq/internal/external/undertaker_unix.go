//go:build unix

package external

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// A worker that is killed cannot end its commands, which would then run beside their jobs' next
// deliveries. So one shell is told of every command's process group. Its input ends when the worker
// does, and it then kills the groups that are left.
const undertakerScript = `trap '' HUP INT TERM
while read -r change group; do
	if [ "$change" = + ]; then export "live_$group=1"; else unset "live_$group"; fi
done
for variable in $(set); do
	case $variable in live_*) group=${variable#live_}; kill -s KILL -- "-${group%%=*}" ;; esac
done`

var undertaker = sync.OnceValues(func() (io.Writer, error) {
	cmd := exec.Command("/bin/sh", "-c", undertakerScript) //nolint:noctx // it is to outlive every context
	cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	return input, err
})

// startTied starts a command whose process group dies with the worker, until untie is called.
func startTied(cmd *exec.Cmd) (untie func(), err error) {
	input, err := undertaker()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	tell := func(change string, p *os.Process) { fmt.Fprintln(input, change, p.Pid) }
	tell("+", cmd.Process)
	return func() { tell("-", cmd.Process) }, nil
}
