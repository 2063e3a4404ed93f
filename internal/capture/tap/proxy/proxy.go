//go:build linux

// Package proxy is the tap that needs no privilege: an HTTPS proxy for one run. It
// decrypts connections to model and MCP hosts, and relays all others unchanged.
//
// The proxy's server is a separate process with the user's rights, so the agent keeps its
// network if the recorder dies. Proxy is the launcher's handle on that process. The two
// exchange gob messages over the server's standard input and output.
package proxy

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"time"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/sys/debuglog"
)

// Options configure a Proxy.
type Options struct {
	// Hosts lists the hosts to decrypt. Each is a name or name:port, in which * matches
	// any text. The hosts in variables such as OPENAI_BASE_URL are added.
	Hosts []string
	// Env is the run's environment. It holds the user's own trust and proxy settings.
	Env []string
	// PID is the run's command. If the recorder dies, the proxy serves until that process
	// exits.
	PID int
	// Java also sets JAVA_TOOL_OPTIONS. It is optional because every JVM prints that
	// variable on its standard error.
	Java bool

	// Restricted makes the proxy refuse every host that Allow does not match.
	Restricted bool
	Allow      []config.Host
	// NamespaceSockets is set if the run has its own network namespace. It holds a listening socket
	// and then a sock_diag socket, both created in that namespace.
	NamespaceSockets []*os.File
}

// A serverConfig is the first message to the server: the part of Options that gob can
// encode.
type serverConfig struct {
	Hosts, Env       []string
	PID              int
	Java, Restricted bool
	Allow            []config.Host
}

// A startReply is the server's answer to its serverConfig. Every later message from the
// server is an event.Batch.
type startReply struct {
	Addr string
	Env  []string
	Err  string
}

// A Proxy is an event.Source of the decrypted traffic. It also delivers a connect event
// for each tunnel, because the sensor sees only the connection to the proxy, and an unread
// gap for each tunnel that it did not decrypt.
type Proxy struct {
	reply   startReply
	server  *exec.Cmd
	control io.WriteCloser // the server's standard input
	output  io.Closer      // its standard output
	batches *gob.Decoder
}

// New starts a proxy on the loopback interface.
func New(o Options) (*Proxy, error) {
	p, err := start(o)
	if err != nil {
		return nil, fmt.Errorf("start proxy: %w", err)
	}
	return p, nil
}

func start(o Options) (*Proxy, error) {
	cmd := helper.Command()
	if o.NamespaceSockets != nil {
		cmd = helper.Command("namespace")
		cmd.ExtraFiles = o.NamespaceSockets
	}
	cmd.Env = append(debuglog.Env(), o.Env...)
	if debuglog.Enabled() {
		cmd.Stderr = os.Stderr
	}
	// A new session keeps the terminal's Ctrl-C and Ctrl-Z from reaching the server.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	control, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Proxy{server: cmd, control: control, output: output, batches: gob.NewDecoder(output)}
	if err = gob.NewEncoder(control).Encode(serverConfig{o.Hosts, o.Env, o.PID, o.Java, o.Restricted, o.Allow}); err == nil {
		err = p.batches.Decode(&p.reply)
	}
	if err == nil && p.reply.Err != "" {
		err = errors.New(p.reply.Err)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Addr returns the ip:port that the proxy listens on.
func (p *Proxy) Addr() string { return p.reply.Addr }

// Env returns the complete environment for the run: Options.Env, with the variables that
// name the proxy and its certificate authority.
func (p *Proxy) Env() []string { return p.reply.Env }

// Run implements event.Source.
func (p *Proxy) Run(ctx context.Context, deliver func(event.Batch)) error {
	defer context.AfterFunc(ctx, p.stop)()
	for {
		var b event.Batch
		err := p.batches.Decode(&b)
		if err == nil {
			deliver(b)
			continue
		}
		if ctx.Err() != nil && errors.Is(err, io.EOF) {
			return nil
		}
		slog.Debug("the proxy's server exited during the run", "error", err)
		break
	}
	// The server has died. Report that once, and keep up the heartbeat so that the other
	// sources' events are not held back.
	gaps := []*event.Raw{{
		Time: event.Monotonic(), Kind: event.Gap, Op: event.Lost, Target: "model traffic", Count: 1,
		Reason: "the proxy died, and took the run's HTTPS connections with it",
	}}
	for ; ; gaps = nil {
		deliver(event.Batch{Events: gaps, UpTo: event.Monotonic()})
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(event.Heartbeat / 2):
		}
	}
}

// stop tells the server that the run has ended, by writing one byte. If the pipe closes
// without that byte, the server concludes that the recorder has died.
func (p *Proxy) stop() { _, _ = p.control.Write([]byte{0}) }

// Close implements event.Source.
func (p *Proxy) Close() error {
	p.stop()
	p.output.Close()
	err := p.server.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return nil // Run has already reported a server that died
	}
	return err
}
