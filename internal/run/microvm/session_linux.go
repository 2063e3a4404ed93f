package microvm

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/run/microvm/channel"
	"tattle/internal/sys/signals"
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
	// onSuspend is called when the command is suspended.
	onSuspend func()
	// onCheckpointEnd is called after each Checkpoint stream, if it is set.
	onCheckpointEnd func(whole bool)

	stdinAck chan struct{}
	mu       sync.Mutex
	abortErr error // why the session was aborted
}

var errGuestGone = errors.New("the guest stopped before its command had ended")

func newSession(port net.Conn, plan *channel.Plan) *session {
	s := &session{port: port, plan: plan, tick: time.Second, bootTicks: 600, hangTicks: 120, stdinAck: make(chan struct{}, 1)}
	s.conn = channel.New(struct {
		io.Reader
		io.Writer
	}{&idleTimeoutReader{session: s}, port})
	return s
}

// An idleTimeoutReader reads the port, and fails if the guest is silent for too long. It counts
// ticks and not elapsed time, so that time for which this process was suspended does not count.
type idleTimeoutReader struct {
	*session
	booted bool
}

func (r *idleTimeoutReader) Read(b []byte) (int, error) {
	ticks, failure := r.bootTicks, "the guest did not boot in %v"
	if r.booted {
		ticks, failure = r.hangTicks, "the guest hangs: it has been silent for %v"
	}
	for range ticks {
		_ = r.port.SetReadDeadline(time.Now().Add(r.tick)) // on a closed port, Read fails too
		n, err := r.port.Read(b)
		if r.booted = r.booted || n > 0; err == nil {
			return n, nil
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, errGuestGone
		}
	}
	return 0, fmt.Errorf(failure, time.Duration(ticks)*r.tick)
}

// abort makes serve return. Only the first reason is kept.
func (s *session) abort(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.abortErr == nil {
		s.abortErr = reason
	}
	s.port.Close()
}

// serve handles the guest's frames. It returns how the command ended once every reader has
// consumed its stream.
func (s *session) serve() (status unix.WaitStatus, err error) {
	var readers sync.WaitGroup
	pipes := map[channel.Kind]*io.PipeWriter{}
	for kind, read := range s.readers {
		r, w := io.Pipe()
		pipes[kind] = w
		readers.Go(func() {
			if err := read(r); err != nil {
				s.abort(err)
			}
			_, _ = io.Copy(io.Discard, r) // keep draining, so that receive never blocks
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
	return status, s.abortErr
}

func (s *session) receive(pipes map[channel.Kind]*io.PipeWriter) (unix.WaitStatus, error) {
	for planSent := false; ; planSent = true {
		kind, payload, err := s.conn.Receive()
		if err != nil {
			return 0, err
		}
		if !planSent {
			s.plan.Now = time.Now()
			go func() {
				if err := s.conn.SendPlan(s.plan); err != nil {
					s.abort(fmt.Errorf("send the guest its plan: %w", err))
				}
			}()
		}
		switch status := unix.WaitStatus(channel.Number(payload)); {
		case pipes[kind] != nil:
			_, _ = pipes[kind].Write(payload) // the reader drains the pipe until it is closed
		case s.outputs[kind] != nil:
			if _, err := s.outputs[kind].Write(payload); err != nil {
				s.outputs[kind] = io.Discard
				s.sendAsync(channel.CloseOutput, int(kind))
			}
		case kind == channel.Heartbeat:
		case kind == channel.StdinAck:
			select {
			case s.stdinAck <- struct{}{}:
			default:
			}
		case kind == channel.CheckpointEnd && s.onCheckpointEnd != nil:
			s.onCheckpointEnd(channel.Number(payload) == 1)
		case kind == channel.Suspended:
			s.onSuspend()
		case kind == channel.Failed:
			return 0, fmt.Errorf("in the guest: %.2000s", payload)
		case kind == channel.Exited && (status.Exited() || signals.Fatal(status.Signal())):
			return status, nil
		default:
			return 0, fmt.Errorf("the guest sent a message that makes no sense (kind %d)", kind)
		}
	}
}

// sendAsync sends a number without blocking, because a guest may never read it.
func (s *session) sendAsync(kind channel.Kind, number int) {
	go func() { _ = s.conn.SendNumber(kind, number) }() // serve notices a guest that has gone
}

// forwardStdin sends input to the guest one acknowledged frame at a time, and then EOF.
func (s *session) forwardStdin(from io.Reader, done <-chan struct{}) {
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
		case <-s.stdinAck:
		case <-done:
			return
		}
	}
}
