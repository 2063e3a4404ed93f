package shim

import "golang.org/x/sys/unix"

// A Report says what a directory wraps, and whether this process's PATH leads to its shims.
type Report struct {
	Dir           Dir       `json:"dir"`
	OnPath        bool      `json:"on_path"`
	Tattle        string    `json:"tattle,omitempty"` // the binary that the shims start
	TattleMissing bool      `json:"tattle_missing,omitempty"`
	Commands      []Command `json:"commands"`
}

// A Command is one wrapped command.
type Command struct {
	Name       string  `json:"name"`
	Program    string  `json:"program"`               // empty if PATH has none
	ShadowedBy string  `json:"shadowed_by,omitempty"` // the program that PATH finds in place of the shim
	Aliases    []Alias `json:"aliases,omitempty"`
}

// Check returns d's Report.
func (d Dir) Check() (Report, error) {
	r := Report{Dir: d, OnPath: d.IsOnPath(), Commands: []Command{}}
	names, err := d.Names()
	if len(names) > 0 {
		r.Tattle, _ = d.Tattle() // a missing link is a missing tattle
		r.TattleMissing = unix.Access(d.Link(), unix.X_OK) != nil
	}
	for _, name := range names {
		c := Command{Name: name, Aliases: Aliases(name)}
		c.Program, _ = Program(d.Path(name))
		if found := currentPath().programs(name); len(found) > 0 && Of(found[0]) == "" {
			c.ShadowedBy = found[0]
		}
		r.Commands = append(r.Commands, c)
	}
	return r, err
}
