package config

import (
	"fmt"
	"strings"
)

// A Position is a place in a config file. It is zero in a stored config.
type Position struct {
	File string
	Line int
}

// IsStored reports whether p is in the config of a stored run, and not in a file.
func (p Position) IsStored() bool { return p.File == "" }

func (p Position) String() string {
	switch {
	case p.IsStored():
		return "the run's config"
	case p.Line == 0:
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Errorf returns an *Error at p.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{p, fmt.Sprintf(format, args...)}
}

// An Error is a mistake in a config file.
type Error struct {
	At      Position
	Message string
}

func (e *Error) Error() string { return e.At.String() + ": " + e.Message }

// Suggest returns a hint for a word that is not among names. The hint gives the nearest
// name, and lists all the names if they are few and none is close.
func Suggest(word string, names []string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	nearest, least := "", 0
	for _, name := range names {
		if d := EditDistance(word, strings.ToLower(name)); nearest == "" || d < least {
			nearest, least = name, d
		}
	}
	hint := fmt.Sprintf("did you mean %q?", nearest)
	if least > 2 && len(names) <= 20 {
		hint += " (valid here: " + strings.Join(names, ", ") + ")"
	}
	return hint
}

// EditDistance returns the number of single-byte edits that turn a into b. Swapping two
// adjacent bytes counts as one edit.
func EditDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			d[i][j] = min(d[i-1][j-1]+countTrue(a[i-1] != b[j-1]), d[i-1][j]+1, d[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}
