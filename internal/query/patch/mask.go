package patch

import (
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"slices"

	"tattle/internal/analysis/netchange"
	"tattle/internal/capture/redact"
	"tattle/internal/capture/secretfile"
	"tattle/internal/catalog"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/sys/lazyregexp"
)

// The bounds on the secret files from which values are learned. One beyond them is still
// masked in its own diff.
const (
	maxSecretVersions = 4096
	maxLearned        = 32 << 20 // bytes
)

// secretFiles notes the secret files that a run used. Their values are masked in every
// file, since the run may have copied them.
type secretFiles struct {
	versions []secretVersion
	seen     map[[2]string]bool // by path and hash
	changed  map[string]bool    // by path
}

// A secretVersion is one content of a secret file.
type secretVersion struct {
	path        string
	state       event.FileState // without a hash, it stands for what the file holds now
	preexisting bool
}

func (s *secretFiles) observe(paths *catalog.Paths, e *event.Event) {
	isUse := e.Kind == event.Change || e.Kind == event.File && e.Error == "" && (e.Op == event.Read || e.Op == event.Write)
	if !isUse || len(s.versions) == maxSecretVersions || e.Holds != event.HoldsSecret && paths.SecretFile(e.Target) == catalog.NotSecretFile {
		return
	}
	if s.seen == nil {
		s.seen, s.changed = map[[2]string]bool{}, map[string]bool{}
	}
	if e.Op == event.After || e.Op == event.Write {
		s.changed[e.Target] = true
	}
	if key := [2]string{e.Target, e.Hash}; !s.seen[key] {
		s.seen[key] = true
		s.versions = append(s.versions, secretVersion{e.Target, e.FileState, !s.changed[e.Target]})
	}
}

// A masker masks the secrets in one run's files.
type masker struct {
	*redact.Redactor
	paths  *catalog.Paths
	copies map[string]bool // the paths that have held the content of a secret file
}

// newMasker returns a masker that knows the patterns of the run's config and of the user's,
// the secrets in this process's environment, and the values in the run's secret files.
func (r *Run) newMasker() (*masker, error) {
	patterns, err := r.patterns()
	if err != nil {
		return nil, err
	}
	options := redact.Options{Env: os.Environ(), Patterns: patterns}
	if options.Key, err = r.journal.SecretKey(); err != nil {
		options.Key = []byte(rand.Text()) // the fingerprints then differ from the record's
	}
	redactor, err := redact.New(options)
	if err != nil {
		return nil, err
	}
	m, room := &masker{redactor, r.paths, map[string]bool{}}, maxLearned
	hashes := map[string]bool{}
	learn := func(preexisting bool, read func() ([]byte, error)) {
		if room > 0 {
			content, _ := read() // what cannot be read cannot be learned
			secretfile.Learn(redactor, content, preexisting)
			room -= len(content)
			if hash := r.Contents.Hash(content); hash != "" && len(content) > 0 {
				hashes[hash] = true
			}
		}
	}
	for _, v := range r.secrets.versions {
		if v.state.Hash != "" {
			learn(v.preexisting, func() ([]byte, error) { return r.Contents.Read(&v.state, v.path) })
		} else if CheckOwn(r.journal) == nil {
			learn(!r.secrets.changed[v.path] || r.Overlay != nil, func() ([]byte, error) { return ReadFile(event.Unescape(v.path)) })
		}
	}
	if len(hashes) > 0 {
		for path, steps := range r.Tracker.Steps(netchange.Selection{}) {
			if slices.ContainsFunc(steps, func(s netchange.Step) bool { return hashes[s.Before.Hash] || hashes[s.After.Hash] }) {
				m.copies[path] = true
			}
		}
	}
	overlaid, _ := r.overlayChanges(nil)
	for _, c := range overlaid {
		if m.isSecret(c.Path) {
			learn(true, func() ([]byte, error) { return r.content(c.Before(), c.Path) })
			learn(false, func() ([]byte, error) { return r.content(c.After(), c.Path) })
		}
	}
	return m, nil
}

// PathMasker returns a function that masks the secrets in a path of a run. It does not read the
// journal, so it knows no values from the run's secret files.
func PathMasker(run *journal.Run) (func(path string) string, error) {
	m, err := (&Run{journal: run, Contents: OpenContents(run)}).newMasker()
	if err != nil {
		return nil, fmt.Errorf("prepare to mask secrets: %w", err)
	}
	return m.MaskPath, nil
}

// placeholder matches what stands for a secret.
var placeholder = lazyregexp.New(regexp.QuoteMeta(event.PlaceholderStart) + `[\w:-]+\]`)

// patterns returns the redact patterns of the run's config, and of the user's as it is now.
func (r *Run) patterns() ([]string, error) {
	stored, err := config.Stored(r.journal.Start)
	if err != nil {
		return nil, err
	}
	current, err := config.Load(nil)
	if err != nil {
		return nil, err
	}
	patterns := stored.Redact.Texts()
	// A pattern that matches itself is redacted in the journal, and kept whole with the contents.
	if slices.ContainsFunc(patterns, placeholder().MatchString) {
		if r.Contents.Err == nil {
			whole, _ := r.Contents.kept.Patterns() // they expire with the contents
			patterns = append(patterns, whole...)
		}
		patterns = slices.DeleteFunc(patterns, placeholder().MatchString)
	}
	return append(patterns, current.Redact.Texts()...), nil
}

func (m *masker) isSecret(path string) bool {
	return m.copies[path] || m.paths.SecretFile(path) != catalog.NotSecretFile
}

// maskBoth masks the whole of a file's two texts, since a hunk alone may lack the name or
// the marker that gives a secret away.
func (m *masker) maskBoth(c *change, texts [2]string) [2]string {
	mask := m.MaskText
	if m.isSecret(c.path) || m.isSecret(c.from) {
		mask = func(text string) string { return secretfile.Mask(m.Redactor, text) }
	}
	masked := [2]string{mask(texts[0]), mask(texts[1])}
	if masked != texts { // what was found in one place is now known in all
		masked = [2]string{mask(texts[0]), mask(texts[1])}
	}
	return masked
}
