package terminal

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"strings"

	"tattle/internal/changes/overlay"
)

// Change writes one line for a path that changed in an overlay.
func Change(p *Printer, c overlay.Change) {
	var notes []string
	switch {
	case c.New.Type == overlay.Symlink:
		notes = append(notes, "a link to "+c.New.Target)
	case c.Old.Type == overlay.File && c.New.Type == overlay.File && c.Old.Mode != c.New.Mode:
		notes = append(notes, fmt.Sprintf("mode %o to %o", c.Old.Mode, c.New.Mode))
	case c.Old.Type != overlay.File && c.New.Mode&0o111 != 0:
		notes = append(notes, "executable")
	}
	if c.Verb() == "modified" && c.Old.Type != c.New.Type {
		notes = append(notes, "was a "+c.Old.Type)
	}
	if c.Stale {
		notes = append(notes, "also changed here during the run")
	}
	p.Line(Bold.Of(fmt.Sprintf("%-9s%s", c.Verb(), changedPath(c))), Yellow.Of(strings.TrimRight("  "+strings.Join(notes, "; "), " ")))
}

// changedPath returns the path of a change, relative if its overlay is the working
// directory.
func changedPath(c overlay.Change) string {
	name := c.Path
	if here, _ := os.Getwd(); here != c.Mount {
		name = path.Join(c.Mount, name)
	}
	if cmp.Or(c.New.Type, c.Old.Type) == overlay.Directory {
		name += "/"
	}
	return name
}

// Applied writes the changes that `tattle apply` made, and those that it refused.
func Applied(p *Printer, o overlay.ApplyResult) {
	for _, c := range o.Applied {
		Change(p, c)
	}
	for _, r := range o.Refused {
		p.Line(Alarm.Of("refused  "), Bold.Of(changedPath(r.Change)), Plain.Of(": "+r.Reason))
	}
	if len(o.Applied)+len(o.Refused) == 0 {
		p.Line(Plain.Of("There is nothing left to apply."))
	}
}
