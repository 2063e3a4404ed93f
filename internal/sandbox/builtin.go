package sandbox

import (
	"bytes"
	"cmp"
	_ "embed"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"

	"tattle/internal/config"
	"tattle/internal/policy"
)

//go:embed builtin.yaml
var builtinText []byte

type builtinLists struct {
	Deny     []config.Path
	ReadOnly []config.Path `yaml:"read_only"`
	Holding  []struct{ Path, Text string }
	Logins   map[string]config.Path

	Doors, Resolvers []string
}

var builtin = sync.OnceValue(func() (lists builtinLists) {
	if err := yaml.UnmarshalWithOptions(builtinText, &lists, yaml.Strict()); err != nil {
		panic(err)
	}
	return lists
})

// Builtin returns the built-in policy's rules on files, for a command that is
// taken for the agent whose name it has. It reads the files that may hold a key.
func Builtin(roots policy.Roots, argv []string) config.FilePolicy {
	lists := builtin()
	files := config.FilePolicy{Deny: slices.Clone(lists.Deny), ReadOnly: slices.Clone(lists.ReadOnly)}
	named := policy.CompileGlobs(roots, lists.Deny)
	for _, h := range lists.Holding {
		for _, path := range expand(roots, roots.Glob(h.Path)) {
			if !named.Match(path) && holds(path, h.Text) {
				files.Deny = append(files.Deny, pattern(roots, path))
			}
		}
	}
	// A wrapper may start any agent, so one that is not known keeps every login.
	if len(argv) > 0 && lists.Logins[filepath.Base(argv[0])] != "" {
		for _, agent := range slices.Sorted(maps.Keys(lists.Logins)) {
			if agent != filepath.Base(argv[0]) {
				files.Deny = append(files.Deny, lists.Logins[agent])
			}
		}
	}
	return files
}

// WithBuiltin returns p, with the built-in rules if it has none on files, hosts
// or commands. Those trust sandboxes, which agents build, unless p says not to.
func WithBuiltin(p config.Policy, roots policy.Roots, argv []string) config.Policy {
	if !p.HasRules() {
		p.Files, p.Trust.Sandboxes = Builtin(roots, argv), cmp.Or(p.Trust.Sandboxes, new(true))
	}
	return p
}

// pattern returns the entry of a policy that names just this path.
func pattern(roots policy.Roots, path string) config.Path {
	return config.Path(policy.QuoteGlob(roots.Shorten(path)))
}

func holds(path, text string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 64<<10))
	return bytes.Contains(head, []byte(text))
}

// IsDoor reports whether a socket is one that enforcement shuts unless the policy trusts it.
func IsDoor(roots policy.Roots, socket string) bool {
	return slices.ContainsFunc(builtin().Doors, func(door string) bool {
		g := roots.Glob(strings.ReplaceAll(door, "$UID", "*"))
		return g.Match(socket)
	})
}
