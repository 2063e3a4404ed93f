//go:build linux

// Package proxy is the tap that needs no privilege: an HTTPS proxy for one run,
// which decrypts the connections to model and MCP hosts and passes on the rest.
//
// It is a process of its own, with the user's rights, so that the agent keeps
// its network when the recorder dies.
package proxy

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"tattle/internal/config"
	"tattle/internal/event"
)

// Options configure a Proxy.
type Options struct {
	// Hosts are decrypted. Each is a name or name:port, in which * stands for any
	// text. The hosts of variables such as OPENAI_BASE_URL are added.
	Hosts []string
	// Env is the run's environment. It holds the user's own trust and proxy settings.
	Env []string
	// PID is the run's command. If the recorder dies, the proxy serves until it ends.
	PID int
	// Java sets JAVA_TOOL_OPTIONS too, which every JVM then announces on its
	// standard error.
	Java bool

	// Restricted has the proxy refuse every host that Allow does not cover.
	Restricted bool
	Allow      []config.Host
	// Inside is set for a run with a network namespace of its own. It holds a
	// listening socket and a sock_diag socket, both made in there.
	Inside []*os.File
}

// setup is the part of Options that can be sent to the server.
type setup struct {
	Hosts, Env       []string
	PID              int
	Java, Restricted bool
	Allow            []config.Host
}

// ready is the server's answer to Options.
type ready struct {
	Addr string
	Env  []string
	Err  string
}

// A Proxy is an event.Source. Besides Chunks it gives a connect event for each
// tunnel, as the sensor sees only a connection to the proxy, and an unread gap
// for each that it did not decrypt.
type Proxy struct {
	ready   ready
	server  *exec.Cmd
	control io.WriteCloser
	output  io.Closer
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
	if o.Inside != nil {
		cmd = helper.Command("inside")
		cmd.ExtraFiles = o.Inside
	}
	cmd.Env = append([]string{}, o.Env...)
	// In a session of its own, Ctrl-C and Ctrl-Z do not reach it.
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
	if err = gob.NewEncoder(control).Encode(setup{o.Hosts, o.Env, o.PID, o.Java, o.Restricted, o.Allow}); err == nil {
		err = p.batches.Decode(&p.ready)
	}
	if err == nil && p.ready.Err != "" {
		err = errors.New(p.ready.Err)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Addr is the ip:port that the proxy listens on.
func (p *Proxy) Addr() string { return p.ready.Addr }

// Env is the whole environment for the run: Options.Env with the variables that
// name the proxy and its certificate authority.
func (p *Proxy) Env() []string { return p.ready.Env }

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
		break
	}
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

// stop tells the server that the run has ended. A pipe that closes without this
// byte means that the recorder died.
func (p *Proxy) stop() { _, _ = p.control.Write([]byte{0}) }

// Close implements event.Source.
func (p *Proxy) Close() error {
	p.stop()
	p.output.Close()
	err := p.server.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return nil // Run has recorded that
	}
	return err
}

// getenv returns the first of the variables that is set.
func getenv(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, os.Getenv(name))
	}
	return value
}
