package microvm

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"tattle/internal/run/microvm/channel"
)

// A session is the host's side of the channel. It knows nothing of QEMU.
type session struct {
	port net.Conn
	conn *channel.Conn
	plan *channel.Plan
	// How many ticks the guest may be silent for, as it boots and afterwards.
	tick                 time.Duration
	bootTicks, hangTicks int

	outputs map[channel.Kind]io.Writer
	// readers each get one stream, on a goroutine of their own. An error ends the session.
	readers map[channel.Kind]func(io.Reader) error
	// stopped is told that the command was suspended.
	stopped func()

	taken  chan struct{}
	mu     sync.Mutex
	reason error // why the session was cut short
}

var errGuestGone = errors.New("the guest stopped before its command had ended")

func newSession(port net.Conn, plan *channel.Plan) *session {
	s := &session{port: port, plan: plan, tick: time.Second, bootTicks: 600, hangTicks: 120, taken: make(chan struct{}, 1)}
	s.conn = channel.New(struct {
		io.Reader
		io.Writer
	}{&patient{session: s}, port})
	return s
}

// patient reads the port until the guest has been silent for too long. It counts
// ticks, as time that passed while this process was suspended is not the guest's.
type patient struct {
	*session
	heard bool
}

func (p *patient) Read(b []byte) (int, error) {
	ticks, failure := p.bootTicks, "the guest did not boot in %v"
	if p.heard {
		ticks, failure = p.hangTicks, "the guest hangs: it has been silent for %v"
	}
	for range ticks {
		_ = p.port.SetReadDeadline(time.Now().Add(p.tick)) // on a closed port, Read fails too
		n, err := p.port.Read(b)
		if p.heard = p.heard || n > 0; err == nil {
			return n, nil
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, errGuestGone
		}
	}
	return 0, fmt.Errorf(failure, time.Duration(ticks)*p.tick)
}

// abort makes serve return. The first reason stands.
func (s *session) abort(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reason == nil {
		s.reason = reason
	}
	s.port.Close()
}

// serve returns the command's status, once every reader has had all of its stream.
func (s *session) serve() (status int, err error) {
	var readers sync.WaitGroup
	pipes := map[channel.Kind]*io.PipeWriter{}
	for kind, read := range s.readers {
		r, w := io.Pipe()
		pipes[kind] = w
		readers.Go(func() {
			if err := read(r); err != nil {
				s.abort(err)
			}
			_, _ = io.Copy(io.Discard, r) // it ends when the pipe is closed
		})
	}
	if status, err = s.receive(pipes); err != nil {
		s.abort(err)
	}
	for _, w := range pipes {
		w.Close()
	}
	readers.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return status, s.reason
}

func (s *session) receive(pipes map[channel.Kind]*io.PipeWriter) (int, error) {
	for planned := false; ; planned = true {
		kind, payload, err := s.conn.Receive()
		if err != nil {
			return 0, err
		}
		if !planned {
			s.plan.Now = time.Now()
			go func() {
				if err := s.conn.SendPlan(s.plan); err != nil {
					s.abort(fmt.Errorf("send the guest its plan: %w", err))
				}
			}()
		}
		switch status := channel.Number(payload); {
		case pipes[kind] != nil:
			_, _ = pipes[kind].Write(payload) // its other end reads to the last
		case s.outputs[kind] != nil:
			if _, err := s.outputs[kind].Write(payload); err != nil {
				s.outputs[kind] = io.Discard
				s.tell(channel.Unread, int(kind))
			}
		case kind == channel.Alive:
		case kind == channel.Taken:
			select {
			case s.taken <- struct{}{}:
			default:
			}
		case kind == channel.Stopped:
			s.stopped()
		case kind == channel.Failed:
			return 0, fmt.Errorf("in the guest: %.2000s", payload)
		case kind == channel.Exited && status >= 0 && status <= 255:
			return status, nil
		default:
			return 0, fmt.Errorf("the guest sent a message that makes no sense (kind %d)", kind)
		}
	}
}

// tell never waits, as a guest need not listen.
func (s *session) tell(kind channel.Kind, number int) {
	go func() { _ = s.conn.SendNumber(kind, number) }() // serve notices a guest that has gone
}

// feed sends input as fast as the guest takes it, and then its end.
func (s *session) feed(from io.Reader, done <-chan struct{}) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if n == 0 && err == nil {
			continue
		}
		if s.conn.Send(channel.Stdin, buffer[:n]) != nil || n == 0 {
			return
		}
		select {
		case <-s.taken:
		case <-done:
			return
		}
	}
}
