package config

// Redact adds to the kinds of secret that tattle knows.
type Redact struct {
	Patterns []Regexp `json:"patterns,omitempty" doc:"Regular expressions (RE2) for secrets of your own."`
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
