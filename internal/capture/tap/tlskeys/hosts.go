package tlskeys

import (
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/config"
)

// Hosts lists the servers whose connections are decrypted. Each is a name or an address,
// with or without a port, in which * matches any text.
//
// A search costs tens of milliseconds, so connections to other servers are left unread.
type Hosts []string

// UnknownProvider is the provider of an unread gap for a listed server. It marks the gap
// as one that may hide a model's traffic.
const UnknownProvider = "unknown"

// ListHosts returns the well-known model hosts, those in the config, and those that the
// run's environment names: in a provider's variable such as OPENAI_BASE_URL, or as a proxy
// that is itself reached over TLS.
func ListHosts(tap config.Tap, env []string) Hosts {
	hosts := Hosts(catalog.ModelHosts())
	for _, host := range tap.Hosts {
		hosts = append(hosts, strings.ToLower(string(host)))
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		isProxy := strings.EqualFold(name, "https_proxy") || strings.EqualFold(name, "all_proxy")
		if !isProxy && !catalog.IsProviderVariable(name) {
			continue
		}
		if u, err := url.Parse(value); err == nil && u.Scheme == "https" {
			hosts = append(hosts, strings.ToLower(u.Hostname()))
		}
	}
	return hosts
}

// Match reports whether a server is listed. name is from the ClientHello, and may be "".
// address is the host:port that the client connected to, or asked its own proxy for.
func (h Hosts) Match(name, address string) bool {
	host, port, _ := net.SplitHostPort(strings.ToLower(address))
	forms := []string{name, net.JoinHostPort(name, port), host, net.JoinHostPort(host, port)}
	return slices.ContainsFunc(h, func(pattern string) bool {
		return slices.ContainsFunc(forms, func(form string) bool {
			matches, _ := path.Match(pattern, form)
			return matches || pattern == form // the brackets of an IPv6 address are no pattern
		})
	})
}
