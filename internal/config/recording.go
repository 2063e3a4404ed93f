package config

// Redact adds to the kinds of secret that tattle knows.
type Redact struct {
	Patterns []Regexp `json:"patterns,omitempty" doc:"Regular expressions (RE2) for secrets of your own."`
}

// Texts returns the patterns as strings.
func (r Redact) Texts() (texts []string) {
	for _, pattern := range r.Patterns {
		texts = append(texts, string(pattern))
	}
	return texts
}

// Tap adds to the hosts whose traffic is read as a model's.
type Tap struct {
	Hosts []Host `json:"hosts,omitempty" doc:"Model hosts beyond the well-known ones, such as a gateway."`
}

// Store limits the disk space that runs use. Zero means the default.
type Store struct {
	MaxAge     Duration `json:"max_age,omitempty" doc:"Runs older than this are pruned, such as 30d."`
	MaxSize    Size     `json:"max_size,omitempty" doc:"The oldest runs are pruned to keep the store below this, such as 5G."`
	MaxRunSize Size     `json:"max_run_size,omitempty" doc:"The most that one run may write, such as 500M."`
}

// Undo says whether the contents of changed files are kept, and within which limits.
// Zero means the default.
type Undo struct {
	Enabled     *bool    `json:"enabled,omitempty" doc:"Keep what each changed file held before and after. The default is true."`
	MaxAge      Duration `json:"max_age,omitempty" doc:"A run's contents expire this long after it ends. The default is 7d."`
	MaxSize     Size     `json:"max_size,omitempty" doc:"The oldest runs' contents are dropped to keep all below this. The default is 5G."`
	MaxFileSize Size     `json:"max_file_size,omitempty" doc:"A larger file is not kept. The default is 256M."`
	MinFree     Size     `json:"min_free,omitempty" doc:"Nothing is kept while the disk has less than this free. The default is 1G, or a tenth of a smaller disk."`
}

// On reports whether contents are kept.
func (u Undo) On() bool { return u.Enabled == nil || *u.Enabled }
