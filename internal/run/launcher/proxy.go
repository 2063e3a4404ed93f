//go:build linux

package launcher

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"

	"tattle/internal/capture/tap/proxy"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/run/protocol"
)

// A proxyTap runs the proxy with the user's privileges, and passes what it reads to
// the recorder.
type proxyTap struct {
	*proxy.Proxy
	stop func() // ends the relay, and waits for its last batch
}

// needsProxy reports whether a program is likely to reach a model over a TLS
// stack that the passive tap cannot read: Java's or Go's.
func needsProxy(path string) bool {
	if filepath.Base(path) == "java" {
		return true
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(info.Deps, func(m *debug.Module) bool { return catalog.IsModelClientModule(m.Path) })
}

// startProxy starts the proxy, and points the command's environment at it.
func startProxy(o *Options, c *command) (*proxyTap, error) {
	hosts := catalog.ModelHosts()
	for _, host := range o.Config.Tap.Hosts {
		hosts = append(hosts, string(host))
	}
	options := proxy.Options{Hosts: hosts, Env: c.launch.Env, PID: c.held.PID(), Java: o.Tap == protocol.Proxy}
	if allow := o.Config.Policy.Hosts.Allow; o.Enforce && allow != nil {
		options.Restricted, options.Allow, options.NamespaceSockets = true, allow, c.sandbox.ProxySockets()
	}
	p, err := proxy.New(options)
	if err != nil {
		return nil, fmt.Errorf("%w; --tap off records without a proxy", err)
	}
	c.launch.Env = p.Env()
	return &proxyTap{p, func() {}}, nil
}

// relay starts sending what the proxy reads to the recorder.
func (t *proxyTap) relay(conn *recorderConn) {
	// A dead recorder must not stop the agent's traffic, so errors are dropped.
	send := func(b event.Batch) {
		// Each chunk has a message of its own, to stay below protocol.MaxMessage. The
		// batch's watermark must follow them all.
		for _, chunk := range b.Chunks {
			_ = conn.Send(protocol.Command{Batch: &event.Batch{Chunks: []event.Chunk{chunk}}})
		}
		_ = conn.Send(protocol.Command{Batch: &event.Batch{Events: b.Events, UpTo: b.UpTo}})
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	t.stop = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		if err := t.Run(ctx, send); err != nil {
			send(event.Batch{Events: []*event.Raw{{
				Time: event.Monotonic(), Kind: event.Gap, Op: event.Lost, Target: "the proxy's traffic from here on", Reason: err.Error(),
			}}})
		}
	}()
}

func (t *proxyTap) close() error {
	if t == nil {
		return nil
	}
	t.stop()
	return t.Close()
}
