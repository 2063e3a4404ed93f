package network

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// syntheticRange supplies an address for a name that has none which the guest can send to.
var syntheticRange = netip.MustParsePrefix("198.19.0.0/16")

// maxCachedAnswers is less than the size of syntheticRange, so that an address there is always free.
const maxCachedAnswers = 1<<16 - 2

// A dnsCache remembers the answers that the guest was given, so that a connection to an
// address can be checked by the host name that led to it. Evicting an answer only allows
// less, and a client that is refused looks its name up again. It is safe for concurrent use.
type dnsCache struct {
	mu            sync.Mutex
	answers       *simplelru.LRU[answer, []netip.Addr] // where a connection really goes
	names         map[netip.Addr][]string              // an index of answers, latest first
	synthetic     map[string]netip.Addr                // by name
	lastSynthetic netip.Addr
}

// An answer is one address that the guest was given for a name.
type answer struct {
	name string
	addr netip.Addr
}

// A destination is one thing that the guest may mean by an address.
type destination struct {
	name  string       // "" for the bare address
	addrs []netip.Addr // where a connection really goes, in order of preference
}

func newDNSCache(size int) *dnsCache {
	c := &dnsCache{names: map[netip.Addr][]string{}, synthetic: map[string]netip.Addr{}, lastSynthetic: syntheticRange.Addr()}
	c.answers, _ = simplelru.NewLRU(size, c.evicted) // size is positive
	return c
}

func (c *dnsCache) evicted(a answer, _ []netip.Addr) {
	if c.names[a.addr] = without(c.names[a.addr], a.name); len(c.names[a.addr]) == 0 {
		delete(c.names, a.addr)
	}
	if c.synthetic[a.name] == a.addr {
		delete(c.synthetic, a.name)
	}
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(names, func(other string) bool { return other == name })
}

// add records what a name resolved to, and returns the addresses to give the guest. The
// link has no IPv6 and the guest has its own loopback, so a name that has only such
// addresses is given a synthetic one.
func (c *dnsCache) add(name string, addrs []netip.Addr) (given []netip.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, addr := range addrs {
		if addr = addr.Unmap(); addr.Is4() && !addr.IsLoopback() && !addr.IsUnspecified() && !slices.Contains(given, addr) {
			given = append(given, addr)
			c.put(answer{name, addr}, []netip.Addr{addr})
		}
	}
	if len(given) > 0 || len(addrs) == 0 {
		return given
	}
	addr, ok := c.synthetic[name]
	if !ok {
		addr = c.freeSynthetic()
		c.synthetic[name] = addr
	}
	c.put(answer{name, addr}, addrs)
	return []netip.Addr{addr}
}

func (c *dnsCache) put(a answer, actual []netip.Addr) {
	c.names[a.addr] = slices.Insert(without(c.names[a.addr], a.name), 0, a.name)
	c.answers.Add(a, actual)
}

// freeSynthetic goes round syntheticRange, so that an address is reused as late as possible.
func (c *dnsCache) freeSynthetic() netip.Addr {
	for {
		if c.lastSynthetic = c.lastSynthetic.Next(); !syntheticRange.Contains(c.lastSynthetic) {
			c.lastSynthetic = syntheticRange.Addr().Next()
		}
		if c.names[c.lastSynthetic] == nil {
			return c.lastSynthetic
		}
	}
}

// destinations returns what the guest may mean by an address: each name that resolved to
// it, latest first, and then the bare address, unless that is synthetic.
func (c *dnsCache) destinations(addr netip.Addr) (found []destination) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range c.names[addr] {
		actual, _ := c.answers.Get(answer{name, addr})
		found = append(found, destination{name, actual})
	}
	switch {
	case addr == Gateway:
		addr = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case len(found) > 0 && syntheticRange.Contains(addr):
		return found
	}
	return append(found, destination{"", []netip.Addr{addr}})
}
