package alarm

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// wakeRuntimeAt makes the runtime look at its timers just after t.
//
// An idle Go program waits in epoll, which counts in whole milliseconds, so its
// timers are up to a millisecond late. A timerfd among the polled files ends that
// wait on time. Sleeping in a system call instead would be as exact, but can leave
// no thread to poll the network meanwhile.
func wakeRuntimeAt(t time.Time) (stop func()) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return func() {} // the timer still fires, only later
	}
	file := os.NewFile(uintptr(fd), "alarm")
	const margin = 10 * time.Microsecond
	_ = unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(time.Until(t), 0) + margin))}, nil)
	return func() { _ = file.Close() }
}
