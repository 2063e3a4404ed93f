package network

import (
	"net/netip"
	"slices"
	"sync"
)

// standIns are handed out for addresses that the guest cannot send to.
var standIns = netip.MustParsePrefix("198.19.0.0/16")

// maxEntries bounds the answers that a book remembers.
const maxEntries = 1 << 16

// A book remembers what the guest was told each name stands for.
type book struct {
	mu      sync.Mutex
	entries map[netip.Addr][]entry // by the address that the guest was given
	given   map[string]netip.Addr  // the stand-in of each name that has one
	count   int
	last    netip.Addr
}

type entry struct {
	name  string
	addrs []netip.Addr // where a connection really goes, in order of preference
}

// note returns the addresses to give the guest for a name: the real ones that it
// can send to, or else a stand-in, as the link has no IPv6 and the guest has a
// loopback of its own.
func (b *book) note(name string, addrs []netip.Addr) (answer []netip.Addr) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.entries == nil || b.count >= maxEntries-1 {
		// Forgetting allows less, and a client that is refused looks its name up again.
		b.entries, b.given, b.count, b.last = map[netip.Addr][]entry{}, map[string]netip.Addr{}, 0, standIns.Addr()
	}
	for _, addr := range addrs {
		if addr = addr.Unmap(); addr.Is4() && !addr.IsLoopback() && !addr.IsUnspecified() && !slices.Contains(answer, addr) {
			answer = append(answer, addr)
			b.put(addr, entry{name, []netip.Addr{addr}})
		}
	}
	if len(answer) > 0 || len(addrs) == 0 {
		return answer
	}
	if _, ok := b.given[name]; !ok {
		b.last = b.last.Next()
		b.given[name] = b.last
	}
	b.put(b.given[name], entry{name, addrs})
	return []netip.Addr{b.given[name]}
}

func (b *book) put(addr netip.Addr, e entry) {
	older := b.entries[addr]
	others := slices.DeleteFunc(slices.Clone(older), func(old entry) bool { return old.name == e.name })
	b.entries[addr] = slices.Insert(others, 0, e)
	b.count += len(others) + 1 - len(older)
}

// find returns what the guest may mean by an address: the names that led to it,
// the latest first, and then the bare address.
func (b *book) find(addr netip.Addr) []entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	named := slices.Clip(b.entries[addr])
	switch {
	case addr == Gateway:
		addr = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case len(named) > 0 && standIns.Contains(addr):
		return named
	}
	return append(named, entry{"", []netip.Addr{addr}})
}
