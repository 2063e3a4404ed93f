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

// A terminal is the host's, if any standard stream is on one.
type terminal struct {
	channel.Screen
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
	columns, rows, _ := term.GetSize(int(t.out.Fd())) // without a terminal, no size is right
	return rows<<16 | columns
}

// take leaves all editing, echoing and keys to the guest's terminal.
func (t *terminal) take() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Raw && t.saved == nil && jobcontrol.Foreground(unix.Stdin) {
		t.saved, _ = term.MakeRaw(unix.Stdin) // one that has hung up needs no mode
	}
}

func (t *terminal) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.saved != nil {
		_ = term.Restore(unix.Stdin, t.saved) // as above
		t.saved = nil
	}
}

// Read reads standard input. It waits while that would stop a job in the background.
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
