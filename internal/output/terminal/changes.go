package terminal

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"tattle/internal/changes/overlay"
)

// maxPatched is the size of the largest file whose lines are compared.
const maxPatched = 4 << 20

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

// Patch writes the lines that a change adds and removes, as a unified diff.
func Patch(p *Printer, set *overlay.Set, c overlay.Change) error {
	if c.Old.SHA256 == c.New.SHA256 {
		return nil
	}
	var texts [2][]byte
	for i, state := range []overlay.State{c.Old, c.New} {
		if state.Type != overlay.File {
			continue
		}
		f, err := set.Content(state)
		if err != nil {
			return err
		}
		texts[i], err = io.ReadAll(io.LimitReader(f, maxPatched))
		if f.Close(); err != nil {
			return err
		}
		if state.Size > maxPatched || bytes.IndexByte(texts[i], 0) >= 0 {
			p.Line(Dim.Of(fmt.Sprintf("binary or large: %d bytes before, %d after", c.Old.Size, c.New.Size)))
			return nil
		}
	}
	_, hunks, found := strings.Cut(string(diff.Diff("", texts[0], "", texts[1])), "\n@@")
	if !found {
		return nil
	}
	styles := map[byte]Style{'@': Cyan, '+': Green, '-': Red, '\\': Dim}
	for line := range strings.Lines("@@" + hunks) {
		p.Line(styles[line[0]].Of(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")))
	}
	return nil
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
