package sensor

import (
	"strings"
	"testing"
)

func FuzzParseAddress(f *testing.F) {
	for raw, want := range map[string]string{
		"\x02\x00\x01\xbb\xc0\x00\x02\x01":                                           "192.0.2.1:443",
		"\x0a\x00\x00\x50" + strings.Repeat("\x00", 19) + "\x01":                     "[::1]:80",
		"\x0a\x00\x00\x50" + strings.Repeat("\x00", 14) + "\xff\xff\x7f\x00\x00\x01": "127.0.0.1:80",
		"\x01\x00/run/socket\x00left over":                                           "/run/socket",
		"\x01\x00\x00name":                                                           "@name",
		"\x01\x00":                                                                   "",
		"\x02\x00\x01\xbb":                                                           "",
		"\x10\x00\x00\x00\x00\x00\x00\x00":                                           "",
	} {
		if got := ParseAddress([]byte(raw)).String(); got != want {
			f.Errorf("%q: got %q, want %q", raw, got, want)
		}
		f.Add([]byte(raw))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if a := ParseAddress(raw); a.IP.IsValid() && a.Path != "" || len(a.Path) > len(raw) {
			t.Errorf("got %+v", a)
		}
	})
}
