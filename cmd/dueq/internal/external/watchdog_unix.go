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
// deliveries. So a watchdog shell is told of every command's session. Its input ends when the worker
// dies, and it then kills the process groups of the sessions that are left, as endCommand would.
const watchdogScript = `trap '' HUP INT TERM
while read -r change session; do
	if [ "$change" = + ]; then export "live_$session=1"; else unset "live_$session"; fi
done
for variable in $(set); do
	case $variable in live_*) session=${variable#live_}; kill -s KILL -- "-${session%%=*}" ;; esac
done
for file in /proc/[0-9]*/stat; do
	read -r line < "$file" || continue
	set -- ${line##*) } # the state, the parent, the group and the session
	case $3$4 in *[!0-9]* | '') continue ;; esac
	if eval "[ \"\$live_$4\" ]"; then kill -s KILL -- "-$3"; fi
done`

var watchdog = sync.OnceValues(func() (io.Writer, error) {
	cmd := exec.Command("/bin/sh", "-c", watchdogScript) //nolint:noctx // it is to outlive every context
	cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	return input, err
})

// startTied starts a command whose session dies with the worker, until untie is called.
func startTied(cmd *exec.Cmd) (untie func(), err error) {
	input, err := watchdog()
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
