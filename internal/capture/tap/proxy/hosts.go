//go:build linux

package proxy

import (
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"tattle/internal/catalog"
)

// shouldDecrypt reports whether a server matches one of the host patterns.
func (s *server) shouldDecrypt(host, port string) bool {
	return slices.ContainsFunc(s.hosts, func(pattern string) bool {
		pattern = strings.ToLower(pattern)
		byName, _ := path.Match(pattern, host)
		byPort, _ := path.Match(pattern, host+":"+port)
		return byName || byPort
	})
}

// withBaseURLs appends the hosts of https URLs in model providers' variables, such as
// OPENAI_BASE_URL.
func withBaseURLs(hosts []string) []string {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if !catalog.IsProviderVariable(name) {
			continue
		}
		if u, err := url.Parse(value); err == nil && u.Scheme == "https" {
			hosts = append(hosts, u.Hostname())
		}
	}
	return hosts
}
