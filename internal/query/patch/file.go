package patch

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/diff"
	"tattle/internal/event"
	"tattle/internal/sys/glob"
	"tattle/internal/sys/shell"
)

// A File is the diff of one file, or of one edit of it. It may also stand for all the
// changes in a directory such as .git.
type File struct {
	Path string         `json:"path"` // absolute, and escaped as in events
	From string         `json:"from,omitempty"`
	Kind netchange.Kind `json:"change"`
	// Notes say what Lines cannot: that the file is binary, shared, or not kept.
	Notes []string `json:"notes,omitempty"`
	// Masked says that a secret is masked in Lines, so that they do not apply.
	Masked bool `json:"masked,omitempty"`
	// Folded says that Path is a directory, whose changes Notes only counts.
	Folded bool        `json:"folded,omitempty"`
	Lines  []diff.Line `json:"-"`
}

// Check returns an error if the run cannot have diffs of such a selection.
func (r *Run) Check(s netchange.Selection) error {
	if r.Overlay != nil && (s.Call != "" || s.Turn != 0 || s.SinceTurn != 0) {
		return errors.New("a microVM run keeps only what its overlays held at its end, so it has no diff of a call or a turn")
	}
	return nil
}

// Files yields the diffs of the selected changes: losses first, then the workspace. It reads
// a file's contents only when that file's turn has come.
func (r *Run) Files(s netchange.Selection) (iter.Seq[File], error) {
	if err := r.Check(s); err != nil {
		return nil, err
	}
	if r.masker == nil {
		var err error
		if r.masker, err = r.newMasker(); err != nil {
			return nil, fmt.Errorf("prepare to mask secrets: %w", err)
		}
	}
	return func(yield func(File) bool) {
		for _, c := range r.changes(s) {
			if !yield(r.fileOf(c)) {
				return
			}
		}
	}, nil
}

// Patch returns f as a part of a patch, with its notes as a comment.
func (r *Run) Patch(f File) []diff.Line {
	if len(f.Notes) == 0 && glob.Within(f.Path, r.Summary.Workspace) {
		return f.Lines
	}
	comment := r.title(f)
	if len(f.Notes) > 0 {
		comment += ": " + strings.Join(f.Notes, "; ")
	}
	if f.Folded {
		comment += "; --path " + shell.Join([]string{r.Summary.Short(f.Path)}) + " shows them"
	}
	return append([]diff.Line{diff.CommentLine(comment)}, f.Lines...)
}

// title names a file and how it changed.
func (r *Run) title(f File) string {
	name := r.Summary.Short(f.Path)
	if f.From != "" {
		name = r.Summary.Short(f.From) + " → " + name
	}
	return string(f.Kind) + " " + event.Unescape(name)
}

func (r *Run) fileOf(c *change) File {
	f := File{Path: r.masker.MaskPath(c.path), Kind: c.kind, Notes: c.notes}
	from := r.masker.MaskPath(c.from)
	if from != f.Path {
		f.From = from
	}
	if c.folded != nil {
		f.Notes, f.Folded = []string{describeFold(c.folded)}, true
		return f
	}
	texts, why := r.textsOf(c)
	if why != "" {
		f.Notes = append(f.Notes, why)
		return f
	}
	masked := r.masker.maskBoth(c, texts)
	f.Lines = diff.Unified(r.version(from, &c.before, masked[0]), r.version(f.Path, &c.after, masked[1]))
	if masked != texts || strings.Contains(from+f.Path+c.before.PointsTo+c.after.PointsTo, event.PlaceholderStart) {
		f.Masked = slices.ContainsFunc(f.Lines, func(line diff.Line) bool { return strings.Contains(line.Text, event.PlaceholderStart) })
	}
	if f.Masked {
		f.Notes = append(f.Notes, "secrets are masked")
	}
	f.Notes = append(f.Notes, beyondGit(c)...)
	return f
}

// textsOf returns a file's text before and after a change, or else why they cannot be shown.
// Both are empty if a rename or a change of mode left the text as it was.
func (r *Run) textsOf(c *change) (texts [2]string, why string) {
	if c.unknown != "" {
		return texts, c.unknown
	}
	if c.before.FileType == event.RegularFile && c.before.SameContent(&c.after) {
		return texts, ""
	}
	for i, state := range []*event.FileState{&c.before, &c.after} {
		content, err := r.content(state, []string{c.from, c.path}[i])
		if err != nil {
			return texts, err.Error() + sizes(c)
		} else if diff.IsBinary(content) {
			return texts, "binary" + sizes(c)
		}
		texts[i] = string(content)
	}
	return texts, ""
}

func sizes(c *change) string {
	if c.before.Exists() && c.after.Exists() {
		return fmt.Sprintf(" (%d → %d bytes)", c.before.Size, c.after.Size)
	}
	return fmt.Sprintf(" (%d bytes)", c.before.Size+c.after.Size)
}

// version names a file from the workspace. A name outside it starts with "..", which git
// and patch refuse unless they are told otherwise.
func (r *Run) version(path string, state *event.FileState, text string) diff.Version {
	name, err := filepath.Rel(cmp.Or(r.Summary.Workspace, "/"), path)
	if err != nil {
		name = path
	}
	return diff.Version{Name: event.Unescape(name), Mode: gitMode(state), Text: text}
}

// gitMode returns "" for what git does not hold, such as a directory.
func gitMode(state *event.FileState) diff.Mode {
	switch {
	case state.FileType == event.SymbolicLink:
		return diff.Symlink
	case state.FileType != event.RegularFile:
		return ""
	case state.FileMode()&0o100 != 0:
		return diff.Executable
	}
	return diff.Regular
}

// beyondGit describes the part of a change that git's format cannot express.
func beyondGit(c *change) (notes []string) {
	names := map[event.FileType]string{event.Directory: "a directory", event.SpecialFile: "a socket, a pipe or a device"}
	before, after := c.before.FileType, c.after.FileType
	switch {
	case before != "" && after != "" && before != after:
		notes = append(notes, fmt.Sprintf("was %s, is %s", cmp.Or(names[before], "a "+string(before)), cmp.Or(names[after], "a "+string(after))))
	case names[cmp.Or(before, after)] != "":
		notes = append(notes, names[cmp.Or(before, after)])
	}
	isGits := func(state *event.FileState) bool { return strings.HasSuffix(string(gitMode(state)), state.Perm) }
	if before == after && c.before.Perm != c.after.Perm && (!isGits(&c.before) || !isGits(&c.after)) {
		notes = append(notes, "permissions "+c.before.Perm+" → "+c.after.Perm)
	}
	return notes
}

func describeFold(e *netchange.Entry) string {
	files := map[netchange.Kind]int{}
	for _, c := range e.Changes {
		if !c.IsDir() {
			files[c.Kind]++
		}
	}
	var counts []string
	for _, kind := range []netchange.Kind{netchange.Deleted, netchange.Modified, netchange.Created, netchange.Renamed, netchange.Mode} {
		if n := files[kind]; n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", cmp.Or(map[netchange.Kind]string{netchange.Mode: "with a new mode"}[kind], string(kind))))
		}
	}
	return cmp.Or(strings.Join(counts, ", "), "only directories")
}
