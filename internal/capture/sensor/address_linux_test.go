package sensor

import (
	"strings"
	"testing"
)

var addressCases = []struct{ name, raw, want string }{
	{"IPv4", "\x02\x00\x01\xbb\xc0\x00\x02\x01", "192.0.2.1:443"},
	{"IPv6", "\x0a\x00\x00\x50" + strings.Repeat("\x00", 19) + "\x01", "[::1]:80"},
	{"IPv4 mapped into IPv6", "\x0a\x00\x00\x50" + strings.Repeat("\x00", 14) + "\xff\xff\x7f\x00\x00\x01", "127.0.0.1:80"},
	{"Unix path", "\x01\x00/run/socket\x00left over", "/run/socket"},
	{"abstract Unix name", "\x01\x00\x00name", "@name"},
	{"unnamed Unix socket", "\x01\x00", ""},
	{"truncated IPv4", "\x02\x00\x01\xbb", ""},
	{"netlink", "\x10\x00\x00\x00\x00\x00\x00\x00", ""},
}

func TestParseAddress(t *testing.T) {
	for _, c := range addressCases {
		t.Run(c.name, func(t *testing.T) {
			if got := ParseAddress([]byte(c.raw)).String(); got != c.want {
				t.Errorf("ParseAddress(%q): got %q, want %q", c.raw, got, c.want)
			}
		})
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, c := range addressCases {
		f.Add([]byte(c.raw))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if a := ParseAddress(raw); a.IP.IsValid() && a.Path != "" || len(a.Path) > len(raw) {
			t.Errorf("ParseAddress(%q): got %+v, want an IP address or a path no longer than the input", raw, a)
		}
	})
}
