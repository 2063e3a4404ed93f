package network

import (
	"net/netip"
	"slices"
	"testing"
)

func addresses(text string) []netip.Addr { return []netip.Addr{netip.MustParseAddr(text)} }

func wantNames(t *testing.T, c *dnsCache, addr netip.Addr, want ...string) {
	t.Helper()
	var got []string
	for _, d := range c.destinations(addr) {
		got = append(got, d.name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("destinations(%s) has the names %q, want %q", addr, got, want)
	}
}

func TestDNSCacheEvictsTheLeastRecentlyUsed(t *testing.T) {
	c := newDNSCache(2)
	used := c.add("used.example", addresses("203.0.113.1"))[0]
	idle := c.add("idle.example", addresses("2001:db8::1"))[0]
	wantNames(t, c, used, "used.example", "")
	c.add("new.example", addresses("203.0.113.1"))
	wantNames(t, c, used, "new.example", "used.example", "")
	wantNames(t, c, idle, "")
	if len(c.names) != 1 || len(c.synthetic) != 0 {
		t.Errorf("the indexes hold %v and %v, want nothing of idle.example", c.names, c.synthetic)
	}
}

func TestSyntheticAddressesWrapAroundThoseInUse(t *testing.T) {
	c := newDNSCache(4)
	first := c.add("a.example", addresses("2001:db8::a"))[0]
	c.lastSynthetic = netip.MustParseAddr("198.19.255.255")
	if got, want := c.add("b.example", addresses("2001:db8::b"))[0], first.Next(); got != want {
		t.Errorf("after the end of the range, add gave %s, want %s", got, want)
	}
	if got := c.add("a.example", addresses("2001:db8::a"))[0]; got != first {
		t.Errorf("a second lookup gave %s, want %s again", got, first)
	}
}
