//go:build linux

package recorder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"tattle/internal/event"
	"tattle/internal/run/protocol"
)

// requestTimeout bounds how long a silent caller can keep a recorder waiting.
const requestTimeout = time.Minute

// serve records one run for the launcher on socket. It reports errors to the
// launcher, and returns only those that it could not. stream may be nil.
func serve(ctx context.Context, socket *net.UnixConn, stream io.Writer) error {
	peer, err := protocol.PeerOf(socket)
	if err != nil {
		return err
	}
	conn := protocol.NewConn(socket)
	var req protocol.Request
	_ = socket.SetReadDeadline(time.Now().Add(requestTimeout))
	if err := conn.Receive(&req); errors.Is(err, io.EOF) {
		return nil // the launcher gave up, or only wanted to know that we are here
	} else if err != nil {
		return answer(conn, err)
	}
	_ = socket.SetReadDeadline(time.Time{})
	if req.Version != protocol.Version {
		return answer(conn, fmt.Errorf("the recorder speaks protocol %d and this tattle %d: run `sudo tattle setup` again", protocol.Version, req.Version))
	}
	if req.Probe {
		return answer(conn, Probe())
	}

	r, err := start(caller{peer, conn}, &req, stream)
	if errors.Is(err, errLauncherGone) {
		return nil // it has told the user why
	} else if err != nil {
		return answer(conn, err)
	}
	_ = conn.Send(r.started) // a launcher that has gone is noticed below

	finished := make(chan *protocol.Finish, 1)
	go func() { finished <- r.obey(conn) }()
	var exit *int
	select {
	case f := <-finished:
		if f != nil {
			exit = f.Exit
		} else {
			r.outliveLauncher(ctx, caller{peer, conn})
		}
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		r.lost("the rest of the run", "the recorder was told to stop")
		return r.finish(exit) // the launcher did not ask, and sees us go
	}
	return answer(conn, r.finish(exit))
}

// answer sends a recorder's last message, which reads as Started and as a Reply.
func answer(conn *protocol.Conn, err error) error {
	var reply protocol.Reply
	if err != nil {
		reply.Error = err.Error()
	}
	if conn.Send(reply) == nil {
		return nil
	}
	return err
}

// obey follows the launcher's orders until the last, which it returns. It
// returns nil if the launcher has gone or makes no sense.
func (r *recording) obey(conn *protocol.Conn) *protocol.Finish {
	// A census waits for the proxy's batches, so it must not hold them up.
	census := make(chan struct{}, 1)
	defer close(census)
	go func() {
		for range census {
			_ = conn.Send(protocol.Reply{Living: r.living()}) // the next Receive fails too
		}
	}()
	for {
		var order protocol.Order
		if conn.Receive(&order) != nil {
			return nil
		}
		switch {
		case order.Finish != nil:
			return order.Finish
		case order.Census:
			census <- struct{}{}
		case order.Batch != nil && r.relay != nil:
			r.relay.forward(*order.Batch)
		default:
			return nil
		}
	}
}

// outliveLauncher goes on recording until the run's last process has exited.
// The agent may signal its launcher, and must gain nothing by it: an
// enforced run, whose budget the launcher kept, is ended.
func (r *recording) outliveLauncher(ctx context.Context, c caller) {
	r.lost("the launcher", "tattle was killed, which ended its live findings and any proxy; the recorder went on")
	if r.attached {
		return // it would never end
	}
	for living := r.living(); ctx.Err() == nil && len(living) > 0; living = r.living() {
		for _, p := range living {
			if r.enforced {
				c.kill(p.PID)
			}
		}
		time.Sleep(event.Heartbeat)
	}
}
