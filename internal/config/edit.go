package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/sys/lazyregexp"
)

// endsWithIgnoreList matches a file that ends with the entries that AddIgnore writes.
var endsWithIgnoreList = lazyregexp.New(`(?:^|\n)ignore:\r?\n(?:  [-#] .*\n|    \w.*\n)*$`)

// AddIgnore appends an ignore entry, preceded by a one-line comment, to a config file,
// and creates the file if needed. The existing text is not changed. It reports false if
// the file already has an entry with the same rule, target and fingerprint.
func AddIgnore(name string, entry Ignore, comment string) (added bool, err error) {
	old, _, err := readFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	var before Config
	if err := before.Add(name, old); err != nil {
		return false, err
	}
	if slices.ContainsFunc(before.Ignore, func(i Ignore) bool {
		return i.Rule == entry.Rule && i.Target == entry.Target && i.Fingerprint == entry.Fingerprint
	}) {
		return false, nil
	}
	var text strings.Builder
	if len(old) > 0 && old[len(old)-1] != '\n' {
		text.WriteString("\n")
	}
	switch {
	case endsWithIgnoreList().Match(old):
	case before.Ignore != nil: // a key may come only once in a document
		text.WriteString("---\nignore:\n")
	default:
		text.WriteString("ignore:\n")
	}
	fmt.Fprintf(&text, "  # %s\n  - ", comment)
	for _, field := range [][2]string{{"rule", entry.Rule}, {"target", entry.Target}, {"fingerprint", entry.Fingerprint}} {
		if field[1] != "" {
			fmt.Fprintf(&text, "%s: %s\n    ", field[0], strconv.Quote(field[1]))
		}
	}
	fmt.Fprintf(&text, "reason: %s\n", strconv.Quote(entry.Reason))

	var after Config
	if err := after.Add(name, append(old, text.String()...)); err != nil || len(after.Ignore) != len(before.Ignore)+1 {
		return false, Position{File: name}.Errorf("cannot add to a file of this form: name another, or add this yourself:\n%s", &text)
	}
	return true, appendFile(name, text.String())
}

func appendFile(name, text string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
