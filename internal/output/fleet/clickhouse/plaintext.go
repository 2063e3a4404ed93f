package clickhouse

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"
)

var errPlaintext = errors.New("http:// would send the password and the runs to a public address unencrypted: use https://, or set fleet.insecure")

// checkPrivate returns an error if host is an IP address that is routed on the internet.
// It lets a name pass.
func checkPrivate(host string) error {
	addr, err := netip.ParseAddr(host)
	addr = addr.Unmap()
	shared := netip.MustParsePrefix("100.64.0.0/10") // RFC 6598, which Tailscale and some Kubernetes networks use
	if err == nil && addr.IsGlobalUnicast() && !addr.IsPrivate() && !shared.Contains(addr) {
		return fmt.Errorf("%s: %w", addr, errPlaintext)
	}
	return nil
}

// checkDial is a net.Dialer's Control function, which sees the address behind a name.
func checkDial(_, address string, _ syscall.RawConn) error {
	host, _, _ := net.SplitHostPort(address) // the dialer made it
	return checkPrivate(host)
}

// keepPrivate makes t refuse servers and proxies that have a public address.
func keepPrivate(t *http.Transport) {
	t.DialContext = (&net.Dialer{Timeout: 30 * time.Second, Control: checkDial}).DialContext
	findProxy := t.Proxy
	t.Proxy = func(r *http.Request) (*url.URL, error) {
		proxy, err := findProxy(r)
		if proxy == nil {
			return nil, err
		}
		// The proxy dials the server. A name that only the proxy can resolve passes.
		addrs, _ := net.DefaultResolver.LookupHost(r.Context(), r.URL.Hostname())
		for _, addr := range addrs {
			if err := checkPrivate(addr); err != nil {
				return nil, err
			}
		}
		return proxy, nil
	}
}
