package microvm

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"tattle/internal/capture/llm"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/run/microvm/pcap"
	"tattle/internal/sandbox/network"
)

// reachable returns the hosts that a guest may reach; nil means all.
func reachable(c *config.Config, enforce bool) []config.Host {
	listed := c.Policy.Hosts.Allow
	switch {
	case c.VM.Network == openNetwork && !enforce:
		return nil
	case c.VM.Network == openNetwork || listed != nil:
		return listed
	}
	hosts := slices.Clone(c.Tap.Hosts)
	for _, host := range llm.Hosts() {
		if !strings.Contains(host, "*") { // anyone can rent a name that fits a pattern
			hosts = append(hosts, config.Host(host+":443"))
		}
	}
	return hosts
}

// connect puts the guest's card through the policy, and perhaps into a capture.
func (r *Run) connect() error {
	c := r.options.Config
	var link io.ReadWriter
	if r.machine.link != nil {
		link = network.Stream(r.machine.link)
	}
	if *c.VM.Packets {
		f, err := r.attach(pcap.File)
		if err != nil {
			return err
		}
		if r.capture, err = pcap.New(link, f, r.maxSize()); err != nil {
			return err
		}
		link = r.capture
	}
	if r.machine.link == nil {
		return nil
	}
	options := network.Options{Policy: policy.New(config.Policy{Hosts: config.HostPolicy{Allow: reachable(c, r.options.Enforce)}}, policy.Roots{})}
	// A guest that enforces the same list marks its own events, which name the process.
	if !r.options.Enforce || c.Policy.Hosts.Allow == nil {
		options.Refused = r.refuse
	}
	stack, err := network.New(options)
	if err != nil {
		return err
	}
	r.chores.Go(func() {
		defer stack.Close()
		_ = stack.Serve(link) // the link ends with QEMU, and one that is garbled stays dead
	})
	return nil
}

func (r *Run) refuse(raw *event.Raw) {
	const most = 5
	redacted := r.redact(new(raw.Event()))
	e := redacted.Event()
	r.mu.Lock()
	if host := cmp.Or(e.Host, e.Target); len(r.refused) < most && !slices.Contains(r.refused, host) {
		r.refused = append(r.refused, host)
	}
	r.mu.Unlock()
	r.scribe.add(redacted)
}

// mentionRefusals explains what would otherwise look like a broken network.
func (r *Run) mentionRefusals() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.refused) > 0 {
		r.options.Notice("the guest was kept from " + strings.Join(r.refused, ", ") + ": policy.hosts.allow lists what it may reach")
	}
}
