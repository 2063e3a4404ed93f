// Package config reads tattle's one YAML format. The Go types are its only
// definition: the decoder and the JSON Schema both follow their tags.
//
//	json      the key
//	doc       its description in the schema
//	enum      its allowed values, separated by spaces
//	config    "required"; "short" for the field that is set when the whole mapping
//	          is written as one scalar; or "allowlist" for a list that allows
//	          everything when absent, and nothing when []
//
// If a type has a method validate() error, the decoder calls it after decoding the
// value. If a struct has a field At of type Position, the decoder sets it to where
// the mapping begins. If it has a method elsewhere() map[string]string, that gives the
// advice for keys which a user may expect there.
package config

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tattle/internal/event"
)

// MaxFileSize is the largest config file that is read.
const MaxFileSize = 1 << 20

// A Config is the result of merging config files: lists are concatenated, and of single
// values the last one wins. The zero value is the default.
type Config struct {
	Run    RunFlags `json:"run,omitzero" doc:"Default flags of tattle run. A flag on the command line wins."`
	Rules  []Rule   `json:"rules,omitempty" doc:"Rules of your own, added to the built-in ones."`
	Ignore []Ignore `json:"ignore,omitempty" doc:"Accepted findings, each with its reason."`
	Policy Policy   `json:"policy,omitzero" doc:"What the run may do. Violations are findings."`
	Task   Task     `json:"task,omitzero" doc:"What the run was meant to do."`
	Loops  Loops    `json:"loops,omitzero" doc:"When repetition is a finding."`
	Notify Notify   `json:"notify,omitzero" doc:"Who is told of findings while a run goes on."`
	Review Review   `json:"review,omitzero" doc:"The second model."`
	Redact Redact   `json:"redact,omitzero" doc:"What is kept out of the record."`
	Tap    Tap      `json:"tap,omitzero" doc:"Which traffic is read."`
	Store  Store    `json:"store,omitzero" doc:"How much is kept on disk."`
	Undo   Undo     `json:"undo,omitzero" doc:"The file contents that are kept for diff and undo."`
	VM     VM       `json:"vm,omitzero" doc:"The microVM of run --vm."`
	Fleet  Fleet    `json:"fleet,omitzero" doc:"The database that runs are shipped to."`

	// Links holds, for a pattern that a rule gives to glob(), the patterns to which symbolic
	// links led from it when the run began. A run stores it, and no file can set it.
	Links map[Path][]Path `json:"links,omitempty" config:"stored"`

	// Origins says where each line of Policy and Run was written.
	Origins Origins `json:"-"`
	// Files lists the files that Load read, in order.
	Files []File `json:"-"`
}

// A File is a config file that was read.
type File struct {
	Name   string
	Named  bool        // it was given to Load, and is not in the config directory
	Digest string      // of its content
	Info   fs.FileInfo // of the file that was opened

	failOn string // Run.FailOn, once the file was read
}

// File returns the entry of Files with that name, or the zero value.
func (c *Config) File(name string) File {
	if i := slices.IndexFunc(c.Files, func(f File) bool { return f.Name == name }); i >= 0 {
		return c.Files[i]
	}
	return File{}
}

// Dir returns the user's config directory, or "" if there is no home.
func Dir() string {
	if base := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "tattle")
	}
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(home) {
		return filepath.Join(home, ".config", "tattle")
	}
	return ""
}

// Load reads the YAML files of the user's config directory in the order of their
// names, and then files. It does not compile the rules' CEL expressions.
func Load(files []string) (*Config, error) { return LoadFrom(Dir(), files) }

// LoadFrom is Load with another config directory, or with none if dir is "".
func LoadFrom(dir string, files []string) (*Config, error) {
	userFiles, err := filesIn(dir)
	if err != nil {
		return nil, err
	}
	c := new(Config)
	seen := map[string]bool{}
	for i, name := range append(userFiles, files...) {
		abs, _ := filepath.Abs(name)
		if seen[abs] {
			continue
		}
		seen[abs] = true
		data, info, err := readFile(name)
		if err != nil {
			return nil, fmt.Errorf("read config: %w", err)
		}
		if err := c.Add(name, data); err != nil {
			return nil, err
		}
		c.Files = append(c.Files, File{name, i >= len(userFiles), fmt.Sprintf("%x", sha256.Sum256(data)), info, c.Run.FailOn})
		slog.Debug("config file loaded", "path", abs)
	}
	return c, nil
}

// Add merges the text of one file into c. An invalid file gives an *Error.
func (c *Config) Add(name string, data []byte) error {
	if err := Decode(name, data, c); err != nil {
		return err
	}
	first := map[string]Position{}
	for _, r := range c.Rules {
		id := strings.ToLower(r.ID)
		if at, ok := first[id]; ok {
			return r.At.Errorf("the id %q is taken by the rule at %s", r.ID, at)
		}
		first[id] = r.At
	}
	return nil
}

// Stored returns the config that a run started with.
func Stored(start *event.Event) (*Config, error) {
	c := new(Config)
	if start == nil || len(start.Config) == 0 {
		return c, nil
	}
	if err := json.Unmarshal(start.Config, c); err != nil {
		return nil, fmt.Errorf("read the run's own config (give another with --config): %w", err)
	}
	return c, nil
}

// filesIn lists the YAML files of dir by name, except hidden ones.
func filesIn(dir string) ([]string, error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read config directory: %w", err)
	}
	var files []string
	for _, entry := range entries {
		ext := strings.ToLower(filepath.Ext(entry.Name()))
		if (ext == ".yaml" || ext == ".yml") && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files, nil
}

// readFile reads up to one byte more than MaxFileSize, so that Decode can reject a larger file.
func readFile(name string) ([]byte, fs.FileInfo, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	return data, info, err
}
