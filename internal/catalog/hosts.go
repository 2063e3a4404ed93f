package catalog

import (
	_ "embed"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
)

//go:embed model_hosts.txt
var modelHostsText string

var modelHosts = sync.OnceValue(func() []string {
	return slices.DeleteFunc(strings.Split(modelHostsText, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
})

// ModelHosts returns the hosts known to serve models, as patterns for path.Match. The
// caller may change the slice.
//
// Model traffic is recognised by its shape, on any host. This list only decides what
// the key tap decrypts, and whether an unread connection was a model's.
func ModelHosts() []string { return slices.Clone(modelHosts()) }

// IsModelHost reports whether a host, with or without a port, is among [ModelHosts].
func IsModelHost(host string) bool {
	authority := url.URL{Host: host[strings.LastIndexByte(host, '@')+1:]}
	host = strings.TrimSuffix(strings.ToLower(authority.Hostname()), ".")
	return slices.ContainsFunc(modelHosts(), func(pattern string) bool {
		matches, _ := path.Match(pattern, host) // a test checks the patterns
		return matches && strings.Count(pattern, ".") == strings.Count(host, ".")
	})
}

// IsProviderVariable reports whether an environment variable belongs to a model
// provider's client, and so may hold the URL of a model: OPENAI_BASE_URL, for example.
func IsProviderVariable(name string) bool {
	provider, _, _ := strings.Cut(strings.TrimPrefix(name, "AZURE_"), "_")
	return slices.Contains([]string{"ANTHROPIC", "OPENAI", "GEMINI", "GOOGLE", "OLLAMA"}, provider)
}
