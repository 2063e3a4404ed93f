package web

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Access says who may use a server.
type Access struct {
	Token string
	// Host is a name by which the server may be reached, besides localhost and any IP
	// address. Other names are refused, to prevent DNS rebinding.
	Host string
}

// authorize sets the security headers, and passes on only the requests that have the
// right Host, Origin and token. The token is not kept in a cookie, because a browser
// would send that to every port of this machine, and an agent can listen on one.
func (a Access) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy":      contentSecurityPolicy("'self'") + "; frame-ancestors 'none'",
			"Cache-Control":                "no-store",
			"Referrer-Policy":              "no-referrer",
			"X-Content-Type-Options":       "nosniff",
			"Cross-Origin-Resource-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !bearer {
			token = r.URL.Query().Get("token")
		}
		origin := r.Header.Get("Origin")
		switch {
		case !a.allowsHost(r.Host):
			http.Error(w, "This server does not answer to that name. Use the URL that `tattle ui` printed.", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "Requests from other sites are refused.", http.StatusForbidden)
		case a.Token == "" || subtle.ConstantTimeCompare([]byte(token), []byte(a.Token)) != 1:
			http.Error(w, "The token is missing or wrong. Use the URL that `tattle ui` printed.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (a Access) allowsHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || strings.EqualFold(host, "localhost") || host != "" && strings.EqualFold(host, a.Host)
}

// URL is the address to open for a server that listens on addr.
func (a Access) URL(addr *net.TCPAddr) string {
	reachable := *addr
	if addr.IP.IsUnspecified() {
		reachable.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + reachable.String() + "/?token=" + url.QueryEscape(a.Token)
}
