package microvm

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"tattle/internal/run/jobcontrol"
	"tattle/internal/run/microvm/channel"
)

// A terminal is the host's terminal. If no standard stream is on one, its methods do no harm.
type terminal struct {
	channel.TerminalSpec
	out *os.File

	mu    sync.Mutex
	saved *term.State // set while it is raw
}

func findTerminal() *terminal {
	t := &terminal{out: os.Stdout}
	for _, fd := range []int{unix.Stdin, unix.Stderr, unix.Stdout} {
		if t.Streams[fd] = term.IsTerminal(fd); t.Streams[fd] {
			t.out = []*os.File{os.Stdin, os.Stdout, os.Stderr}[fd]
		}
	}
	// In a pipeline, another program shares the terminal and expects it as it was, so
	// the guest gets its lines through a pipe.
	t.Raw = t.Streams[unix.Stdin] && t.Streams[unix.Stdout]
	t.Streams[unix.Stdin], t.Size = t.Raw, t.size()
	return t
}

func (t *terminal) size() int {
	columns, rows, _ := term.GetSize(int(t.out.Fd())) // without a terminal, the size is unused
	return rows<<16 | columns
}

// makeRaw puts the terminal in raw mode, leaving editing, echo and signal keys to the guest's.
func (t *terminal) makeRaw() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Raw && t.saved == nil && jobcontrol.Foreground(unix.Stdin) {
		t.saved, _ = term.MakeRaw(unix.Stdin) // fails only if the terminal has hung up
	}
}

func (t *terminal) restore() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.saved != nil {
		_ = term.Restore(unix.Stdin, t.saved) // as in makeRaw
		t.saved = nil
	}
}

// Read reads standard input. It waits while this job is in the background, where a read would
// stop it with SIGTTIN.
func (t *terminal) Read(p []byte) (int, error) {
	for t.inBackground() {
		time.Sleep(100 * time.Millisecond)
	}
	return os.Stdin.Read(p)
}

func (t *terminal) inBackground() bool {
	_, err := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
	return err == nil && !jobcontrol.Foreground(unix.Stdin)
}
