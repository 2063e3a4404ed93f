package diff

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"tattle/internal/sys/safetext"
)

// A Mode is a file's mode as git writes it. It is empty for a file that does not exist.
type Mode string

// The modes that git knows.
const (
	Regular    Mode = "100644"
	Executable Mode = "100755"
	Symlink    Mode = "120000"
)

// A Version is a file before or after a change.
type Version struct {
	Name string // relative to the directory in which the patch applies
	Mode Mode
	Text string // of a symbolic link, its target
}

// A Line is one line of a patch, without its newline.
type Line struct {
	Kind LineKind
	Text string
}

// A LineKind says what a line of a patch is.
type LineKind string

// The kinds of line.
const (
	Comment   LineKind = "comment" // git and patch skip it
	Header    LineKind = "header"
	Hunk      LineKind = "hunk" // @@ -1 +1 @@
	Context   LineKind = "context"
	Removed   LineKind = "removed"
	Added     LineKind = "added"
	NoNewline LineKind = "no-newline" // the line above has no line ending
)

// contextLines is how many unchanged lines are shown on each side of an edit.
const contextLines = 3

// emptyBlob is git's hash of an empty file. Without it, patch neither creates nor deletes
// one. No other hash is written, since a short secret could be guessed from it.
const emptyBlob = "e69de29"

// CommentLine returns a comment that stays one line whatever text holds.
func CommentLine(text string) Line { return Line{Comment, "# " + safetext.Line(text)} }

// Unified returns the patch from one version of a file to another, in git's format. It is
// empty if they are the same. Both need a Name, even if one does not exist.
func Unified(before, after Version) []Line {
	if before == after {
		return nil
	}
	exists := before.Mode != "" && after.Mode != ""
	// A link is replaced, because patch cannot change or rename one.
	if exists && (before.Mode == Symlink || after.Mode == Symlink) {
		return append(Unified(before, Version{Name: before.Name}), Unified(Version{Name: after.Name}, after)...)
	}
	var lines []Line
	header := func(format string, args ...any) { lines = append(lines, Line{Header, fmt.Sprintf(format, args...)}) }
	oldName, newName := quote("a/"+before.Name), quote("b/"+after.Name)
	header("diff --git %s %s", oldName, newName)
	switch {
	case before.Mode == "":
		header("new file mode %s", after.Mode)
		if oldName = "/dev/null"; after.Text == "" {
			header("index 0000000..%s", emptyBlob)
		}
	case after.Mode == "":
		header("deleted file mode %s", before.Mode)
		if newName = "/dev/null"; before.Text == "" {
			header("index %s..0000000", emptyBlob)
		}
	case before.Mode != after.Mode:
		header("old mode %s", before.Mode)
		header("new mode %s", after.Mode)
	}
	if before.Name != after.Name {
		header("rename from %s", quote(before.Name))
		header("rename to %s", quote(after.Name))
	}
	if before.Text == after.Text {
		return lines
	}
	header("--- %s", oldName)
	header("+++ %s", newName)
	return appendHunks(lines, splitLines(before.Text), splitLines(after.Text))
}

func appendHunks(lines []Line, a, b []string) []Line {
	add := func(kind LineKind, mark string, texts []string) {
		for _, text := range texts {
			text, ended := strings.CutSuffix(text, "\n")
			if lines = append(lines, Line{kind, mark + text}); !ended {
				lines = append(lines, Line{NoNewline, `\ No newline at end of file`})
			}
		}
	}
	for edits := compare(a, b); len(edits) > 0; {
		n := 1
		for n < len(edits) && edits[n].Start-edits[n-1].End <= 2*contextLines {
			n++
		}
		first, last := edits[0], edits[n-1]
		lead, trail := min(contextLines, first.Start), min(contextLines, len(a)-last.End)
		lines = append(lines, Line{Hunk, fmt.Sprintf("@@ -%s +%s @@",
			lineRange(first.Start-lead, last.End+trail), lineRange(first.ReplStart-lead, last.ReplEnd+trail))})
		done := first.Start - lead
		for _, e := range edits[:n] {
			add(Context, " ", a[done:e.Start])
			add(Removed, "-", a[e.Start:e.End])
			add(Added, "+", b[e.ReplStart:e.ReplEnd])
			done = e.End
		}
		add(Context, " ", a[done:done+trail])
		edits = edits[n:]
	}
	return lines
}

// lineRange writes the lines [start, end) as a hunk's header has them.
func lineRange(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprint(start, ",0")
	case 1:
		return fmt.Sprint(end)
	}
	return fmt.Sprint(start+1, ",", end-start)
}

var namedEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\t': `\t`, '\n': `\n`}

// quote returns a file's name in C's quotes if it needs them. Unlike git it quotes a name
// that has a space, which patch otherwise takes for the name's end.
func quote(name string) string {
	if safetext.Line(name) == name && !strings.ContainsAny(name, `"\ `) {
		return name
	}
	var quoted strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		char, octal := name[:size], ""
		if safetext.Line(char) != char {
			for _, c := range []byte(char) {
				octal += fmt.Sprintf(`\%03o`, c)
			}
		}
		quoted.WriteString(cmp.Or(namedEscapes[r], octal, char))
		name = name[size:]
	}
	return `"` + quoted.String() + `"`
}
