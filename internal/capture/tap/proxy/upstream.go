//go:build linux

package proxy

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
	netproxy "golang.org/x/net/proxy"
)

// An upstream connects to servers, following the user's own proxy and trust settings.
type upstream struct {
	proxyFor func(*url.URL) (*url.URL, error)
	roots    func() *x509.CertPool
}

func newUpstream() *upstream {
	settings := httpproxy.Config{
		HTTPSProxy: firstEnv("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
		NoProxy:    firstEnv("no_proxy", "NO_PROXY"),
	}
	return &upstream{settings.ProxyFunc(), sync.OnceValue(userRoots)}
}

// userRoots returns the system's roots, and those in the files that the user's CA
// variables name.
func userRoots() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, v := range caVariables() {
		if pem, err := os.ReadFile(os.Getenv(v.name)); err == nil {
			pool.AppendCertsFromPEM(pem)
		}
	}
	return pool
}

// dial connects to host:port. direct is false if the connection goes through the user's
// own proxy.
func (u *upstream) dial(address string) (conn net.Conn, direct bool, err error) {
	dialer := &net.Dialer{Timeout: handshakeTimeout}
	via, err := u.proxyFor(&url.URL{Scheme: "https", Host: address})
	switch {
	case err != nil:
		return nil, false, err
	case via == nil:
		conn, err = dialer.Dial("tcp", address)
		return conn, true, err
	case strings.HasPrefix(via.Scheme, "socks5"):
		socks, err := netproxy.FromURL(via, dialer)
		if err != nil {
			return nil, false, err
		}
		conn, err = socks.Dial("tcp", address)
		return conn, false, err
	case via.Scheme == "https":
		conn, err = tls.DialWithDialer(dialer, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "443")), &tls.Config{RootCAs: u.roots()})
	default:
		conn, err = dialer.Dial("tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "80")))
	}
	if err != nil {
		return nil, false, err
	}
	tunnel, err := httpConnect(conn, via, address)
	if err != nil {
		conn.Close()
	}
	return tunnel, false, err
}

// httpConnect asks the HTTP proxy at the other end of conn for a tunnel to address.
func httpConnect(conn net.Conn, via *url.URL, address string) (net.Conn, error) {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	if err := req.Write(conn); err != nil {
		return nil, err
	}
	in := bufio.NewReader(conn)
	resp, err := http.ReadResponse(in, req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 != 2 {
		return nil, fmt.Errorf("the proxy %s answered %s", via.Host, resp.Status)
	}
	return &replayConn{Conn: conn, in: in}, conn.SetDeadline(time.Time{})
}

// firstEnv returns the value of the first variable that is not empty.
func firstEnv(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, os.Getenv(name))
	}
	return value
}
