//go:build linux

package guest

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"tattle/internal/run/microvm/channel"
)

// streams are the command's standard three, each a pipe or the guest's terminal.
type streams struct {
	theirs   [3]*os.File
	input    *os.File
	outputs  map[channel.Kind]*os.File
	terminal *os.File // the master's side, or nil
	tty      *os.File // the other side
	copying  sync.WaitGroup
}

// openStreams also makes the terminal, if any, this session's.
func openStreams(conn *channel.Conn, screen channel.Screen, u channel.User) (*streams, error) {
	s := &streams{outputs: map[channel.Kind]*os.File{}}
	if screen.Streams != [3]bool{} {
		if err := s.openTerminal(screen); err != nil {
			return nil, fmt.Errorf("open a terminal: %w", err)
		}
		s.forward(conn.Stream(channel.Terminal), s.terminal)
	}
	for fd, kind := range []channel.Kind{channel.Stdin, channel.Stdout, channel.Stderr} {
		if screen.Streams[fd] {
			s.theirs[fd] = s.tty
		} else if r, w, err := os.Pipe(); err != nil {
			return nil, err
		} else if kind == channel.Stdin {
			s.theirs[fd], s.input = r, w
		} else {
			s.theirs[fd], s.outputs[kind] = w, r
			s.forward(conn.Stream(kind), r)
		}
		// /dev/stdout opens it anew.
		if err := s.theirs[fd].Chown(u.UID, u.GID); err != nil {
			return nil, err
		}
	}
	s.input = cmp.Or(s.input, s.terminal)
	return s, nil
}

func (s *streams) openTerminal(screen channel.Screen) (err error) {
	if s.terminal, err = os.OpenFile("/dev/pts/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return err
	}
	master := int(s.terminal.Fd())
	number, err := unix.IoctlGetInt(master, unix.TIOCGPTN)
	if err := cmp.Or(err, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)); err != nil {
		return err
	}
	if s.tty, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR, 0); err != nil {
		return err
	}
	modes, err := unix.IoctlGetTermios(master, unix.TCGETS)
	if err != nil {
		return err
	}
	if modes.Iflag |= unix.IUTF8; !screen.Raw {
		modes.Oflag &^= unix.OPOST // the host's terminal does that
	}
	s.resize(screen.Size)
	return unix.IoctlSetTermios(master, unix.TCSETS, modes)
}

func (s *streams) forward(to io.Writer, from *os.File) {
	s.copying.Go(func() { _, _ = io.Copy(to, from) }) // a terminal ends with EIO
}

func (s *streams) resize(size int) {
	if s.terminal != nil {
		_ = unix.IoctlSetWinsize(int(s.terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(size >> 16), Col: uint16(size)})
	}
}

// feed passes on the host's input, and asks for more. Once nobody reads it, it stops asking.
func (s *streams) feed(conn *channel.Conn, data []byte) {
	if len(data) == 0 && s.input != s.terminal {
		s.input.Close()
	} else if _, err := s.input.Write(data); err == nil {
		_ = conn.Send(channel.Taken, nil) // a host that has gone takes the guest with it
	}
}

// drain waits until all output has gone to the host. The other writers must have ended.
func (s *streams) drain() {
	for _, f := range s.theirs {
		f.Close()
	}
	s.copying.Wait()
}
