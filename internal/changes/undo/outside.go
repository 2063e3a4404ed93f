package undo

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/query/summary"
)

// An Effect is something that a run did beyond its files, and that undo cannot take back.
type Effect struct {
	Kind EffectKind `json:"kind"`
	// Target is a host, the path of a socket or the name of an MCP tool.
	Target string `json:"target"`
}

// An EffectKind says who received an Effect.
type EffectKind string

// The kinds of Effect.
const (
	Network EffectKind = "network"
	Process EffectKind = "process" // it listens on a Unix socket or on loopback
	Tool    EffectKind = "mcp"
)

// maxEffects bounds the memory of Effects.
const maxEffects = 10_000

// Effects collects a run's effects from its events. The zero value is empty.
type Effects struct {
	first    map[causedEffect]int64 // the Seq of each
	listens  map[string]bool        // the run's own sockets and ports
	resolver *catalog.Set
}

type causedEffect struct {
	Effect
	call string
	turn int
}

// Add takes the run's next event. What an agent sends by itself, as to its model, is left out.
func (x *Effects) Add(e *event.Attributed) {
	if x.first == nil {
		x.first, x.listens = map[causedEffect]int64{}, map[string]bool{}
		x.resolver = catalog.NewPaths(e.Home, e.Workspace, e.Dirs).Compile(catalog.ResolverSockets()...)
	}
	if e.Kind != event.Net && e.Kind != event.MCP || e.Cause == event.ByHousekeeping || len(x.first)+len(x.listens) >= maxEffects ||
		e.Blocked || e.Error != "" && e.Error != "EINPROGRESS" {
		return
	}
	address, local := e.Target, e.Proto == "unix"
	if host, port, err := net.SplitHostPort(e.Target); err == nil && !local {
		if ip := net.ParseIP(host); ip.IsLoopback() || ip.IsUnspecified() {
			address, local = port, true
		}
		if port == "53" {
			return
		}
	}
	effect := Effect{Network, summary.Peer(e.Event)}
	switch {
	case e.Op == event.ToolCall:
		effect = Effect{Tool, cmp.Or(e.Name, e.Target)}
	case e.Op == event.Listen:
		x.listens[strings.Clone(address)] = true
		return
	case e.Op != event.Connect && e.Op != event.Send, x.listens[address], e.Proto == "unix" && x.resolver.Match(e.Target):
		return
	case local && e.Host == "" || e.Host == "localhost":
		effect.Kind = Process
	}
	effect.Target = strings.Clone(effect.Target)
	if key := (causedEffect{effect, strings.Clone(e.Call), e.Turn}); x.first[key] == 0 {
		x.first[key] = e.Seq
	}
}

// Of returns the effects of the selected calls, in the order in which they began. It is
// empty if s picks paths, since then only files were asked for.
func (x *Effects) Of(s netchange.Selection) []Effect {
	first := map[Effect]int64{}
	for e, seq := range x.first {
		if len(s.Paths) == 0 && (s.Call == "" || e.call == s.Call) && (s.Turn == 0 || e.turn == s.Turn) && e.turn >= s.SinceTurn {
			first[e.Effect] = min(cmp.Or(first[e.Effect], seq), seq)
		}
	}
	effects := make([]Effect, 0, len(first))
	for e := range first {
		effects = append(effects, e)
	}
	slices.SortFunc(effects, func(a, b Effect) int { return cmp.Compare(first[a], first[b]) })
	return effects
}
