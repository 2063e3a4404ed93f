//go:build linux

package jobcontrol

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/proc"
	"tattle/internal/sys/reexec"
	"tattle/internal/sys/signals"
)

// stopWithChild stops this process with the signal that stopped the child, and
// returns when either of them is continued.
func (j *Job) stopWithChild(sig unix.Signal) {
	cmd := waker.Command(strconv.Itoa(os.Getpid()), strconv.Itoa(j.process.Pid))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if cmd.Start() == nil {
		defer func() {
			_ = cmd.Process.Kill()
			_ = cmd.Wait() // reports the kill
		}()
	}

	signals.Raise(sig)
	j.forwarder.witness.resume()

	if !j.changed() && !j.signalOwnGroup(unix.SIGCONT) {
		_ = j.process.Signal(unix.SIGCONT) // it may have exited
	}
}

// changed reports whether the child has continued, stopped or exited since the last
// wait. Its present state would not tell: a child that was continued together with this
// process may have stopped again.
func (j *Job) changed() bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, j.process.Pid, &info, unix.WCONTINUED|unix.WSTOPPED|unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err == nil && info.Signo != 0
}

// The waker is a helper that continues a stopped launcher when only its command was
// continued or killed. A stopped process cannot notice that itself.
var waker = reexec.Register("waker", func(args []string) error {
	launcher, _ := strconv.Atoi(args[0])
	command, _ := strconv.Atoi(args[1])
	for ; os.Getppid() == launcher; time.Sleep(100 * time.Millisecond) {
		if !stopped(command) {
			_ = unix.Kill(launcher, unix.SIGCONT)
		}
	}
	return nil
})

func stopped(pid int) bool {
	status, err := proc.StatusOf(pid)
	return err == nil && status.Stopped()
}
