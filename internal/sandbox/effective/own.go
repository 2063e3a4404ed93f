package effective

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"tattle/internal/changes/contents"
	"tattle/internal/config"
	"tattle/internal/journal"
	"tattle/internal/policy"
	"tattle/internal/run/shim"
	"tattle/internal/sys/glob"
	"tattle/internal/sys/realpath"
)

// OwnFiles are tattle's own files, which are protected under any policy. They need not exist.
type OwnFiles struct {
	Store   string
	Configs []string // files and directories
	// KeptContents is the directory of the contents that are kept for undo. It is denied,
	// and not only read-only, because it may hold a copy of a denied file.
	KeptContents string
	// Shims has the directory of shims and the tattle that they start, if anything is wrapped.
	// Both run outside the next run.
	Shims []string
}

// Own returns the user's files, for a run with the config c. store is "" for the default one.
func Own(store string, c *config.Config) OwnFiles {
	own := OwnFiles{Store: cmp.Or(store, journal.DefaultDir()), Configs: []string{config.Dir()}, KeptContents: contents.DefaultDir()}
	for _, f := range c.Files {
		// A file of the directory may be a link to another place, such as a repository of dotfiles.
		if f.Named || !glob.Within(realpath.Resolve(f.Name), realpath.Resolve(config.Dir())) {
			own.Configs = append(own.Configs, f.Name)
		}
	}
	if dir, err := shim.UserDir(); err == nil {
		if tattle, err := dir.Tattle(); err == nil {
			own.Shims = []string{string(dir), tattle}
		}
	}
	return own
}

func (p *Policy) addOwn(o Options) {
	add := func(section, about, name string) {
		if name == "" {
			return
		}
		if !filepath.IsAbs(name) {
			name = filepath.Join(o.Roots.Workspace, name)
		}
		resolved := realpath.Resolve(name)
		// Skip a config that comes through a pipe, and a store that contains the workspace.
		if info, err := os.Stat(name); err == nil && !info.IsDir() && !info.Mode().IsRegular() ||
			glob.Within(name, "/dev/fd") || glob.Within(name, "/dev/stdin") || glob.Within(o.Roots.Workspace, resolved) {
			return
		}
		entries := []config.Path{literal(o.Roots, filepath.Clean(name)), literal(o.Roots, resolved)}
		p.addPaths(section, Source{Kind: FromTattle, Name: about}, entries...)
		p.addOwnEntries(entries...)
	}
	if filepath.IsAbs(o.Own.KeptContents) { // it is relative if there is no home
		add("files.deny", "the contents kept for undo", o.Own.KeptContents)
	}
	add("files.read_only", "tattle's store", o.Own.Store)
	for _, name := range o.Own.Configs {
		add("files.read_only", "tattle's config", name)
	}
	for _, name := range o.Own.Shims {
		add("files.read_only", "tattle's shims", name)
	}
}

func (p *Policy) addOwnEntries(entries ...config.Path) {
	for _, entry := range entries {
		if !slices.Contains(p.Files.Own, entry) {
			p.Files.Own = append(p.Files.Own, entry)
		}
	}
}

// literal returns the entry that names exactly this path.
func literal(roots policy.Roots, name string) config.Path {
	return config.Path(glob.Quote(roots.Shorten(name)))
}
