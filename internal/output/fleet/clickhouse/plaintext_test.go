package clickhouse

import (
	"errors"
	"net/http"
	"net/url"
	"testing"
)

// No case connects: each check is called as the transport would call it.
func TestPlainHTTPStaysOnPrivateNetworks(t *testing.T) {
	for _, c := range []struct {
		name, address string
		refused       bool
	}{
		{"loopback", "127.0.0.1:8123", false},
		{"IPv6 loopback", "[::1]:8123", false},
		{"unspecified", "0.0.0.0:8123", false},
		{"Docker's network", "172.18.0.2:8123", false},
		{"unique local", "[fd00::2]:8123", false},
		{"shared address space", "100.100.1.2:8123", false},
		{"public", "203.0.113.7:8123", true},
		{"public IPv6", "[2001:db8::7]:8123", true},
		{"public, mapped to IPv6", "[::ffff:203.0.113.7]:8123", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			proxied := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: "127.0.0.1:3128"})}
			keepPrivate(proxied)
			_, proxyErr := proxied.Proxy(&http.Request{URL: &url.URL{Scheme: "http", Host: c.address}})
			_, openErr := Open(Options{URL: "http://" + c.address})
			for check, err := range map[string]error{"Open": openErr, "dial": checkDial("tcp", c.address, nil), "proxy": proxyErr} {
				if errors.Is(err, errPlaintext) != c.refused {
					t.Errorf("%s: got error %v, want refused = %v", check, err, c.refused)
				}
			}
			for _, o := range []Options{{URL: "https://" + c.address}, {URL: "http://" + c.address, Insecure: true}} {
				if _, err := Open(o); err != nil {
					t.Errorf("Open(%+v): got %v, want no error", o, err)
				}
			}
		})
	}
}
