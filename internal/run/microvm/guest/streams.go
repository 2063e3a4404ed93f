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

// streams holds the command's standard input, output and error. Each is a pipe, or the guest's
// pseudo-terminal.
type streams struct {
	childEnds [3]*os.File
	input     *os.File
	outputs   map[channel.Kind]*os.File
	master    *os.File // the pseudo-terminal's master, or nil
	tty       *os.File // its slave
	copying   sync.WaitGroup
}

// openStreams creates the streams, and starts to forward the outputs. The pseudo-terminal, if
// there is one, becomes this session's controlling terminal.
func openStreams(conn *channel.Conn, spec channel.TerminalSpec, u channel.User) (*streams, error) {
	s := &streams{outputs: map[channel.Kind]*os.File{}}
	if spec.Streams != [3]bool{} {
		if err := s.openTerminal(spec); err != nil {
			return nil, fmt.Errorf("open a terminal: %w", err)
		}
		s.forward(conn.Stream(channel.Terminal), s.master)
	}
	for fd, kind := range []channel.Kind{channel.Stdin, channel.Stdout, channel.Stderr} {
		if spec.Streams[fd] {
			s.childEnds[fd] = s.tty
		} else if r, w, err := os.Pipe(); err != nil {
			return nil, err
		} else if kind == channel.Stdin {
			s.childEnds[fd], s.input = r, w
		} else {
			s.childEnds[fd], s.outputs[kind] = w, r
			s.forward(conn.Stream(kind), r)
		}
		// The agent must own it, because opening /dev/stdout checks permissions again.
		if err := s.childEnds[fd].Chown(u.UID, u.GID); err != nil {
			return nil, err
		}
	}
	s.input = cmp.Or(s.input, s.master)
	return s, nil
}

func (s *streams) openTerminal(spec channel.TerminalSpec) (err error) {
	if s.master, err = os.OpenFile("/dev/pts/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return err
	}
	master := int(s.master.Fd())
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
	if modes.Iflag |= unix.IUTF8; !spec.Raw {
		modes.Oflag &^= unix.OPOST // the host's terminal does that
	}
	s.resize(spec.Size)
	return unix.IoctlSetTermios(master, unix.TCSETS, modes)
}

func (s *streams) forward(to io.Writer, from *os.File) {
	s.copying.Go(func() { _, _ = io.Copy(to, from) }) // a terminal ends with EIO
}

func (s *streams) resize(size int) {
	if s.master != nil {
		_ = unix.IoctlSetWinsize(int(s.master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(size >> 16), Col: uint16(size)})
	}
}

// writeInput writes the host's input to the command, and acknowledges it. If the write fails it
// sends no acknowledgement, so the host stops reading its own input.
func (s *streams) writeInput(conn *channel.Conn, data []byte) {
	if len(data) == 0 && s.input != s.master {
		s.input.Close()
	} else if _, err := s.input.Write(data); err == nil {
		_ = conn.Send(channel.StdinAck, nil) // if the host has died, so will QEMU
	}
}

// drain waits until all output has gone to the host. The other writers must have ended.
func (s *streams) drain() {
	for _, f := range s.childEnds {
		f.Close()
	}
	s.copying.Wait()
}
