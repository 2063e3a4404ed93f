package llm

import (
	_ "embed"
	"path"
	"slices"
	"strings"
)

//go:embed hosts.txt
var hostsFile string

var hosts = slices.DeleteFunc(strings.Split(hostsFile, "\n"), func(line string) bool {
	return line == "" || line[0] == '#'
})

// Hosts lists the hosts known to serve models, as patterns for path.Match. The
// Decoder goes by shape and never asks: the list is for choosing what to
// decrypt, and for knowing that an unread connection was a model's.
func Hosts() []string { return slices.Clone(hosts) }

// IsModelHost reports whether a host, with or without a port, is among Hosts.
func IsModelHost(host string) bool {
	host = strings.TrimSuffix(hostName(host), ".")
	return slices.ContainsFunc(hosts, func(pattern string) bool {
		matches, _ := path.Match(pattern, host) // a test checks the patterns
		return matches && strings.Count(pattern, ".") == strings.Count(host, ".")
	})
}
