//go:build linux

package launcher

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"tattle/internal/changes/contents"
)

// isNewNotice reports whether the user has not yet had a notice, and remembers that they now
// have. Numbers, such as pids, do not make a notice new. If nothing can be remembered, each is new.
func isNewNotice(text string) bool {
	dir := filepath.Join(contents.StateHome(), "tattle", "notices")
	if !filepath.IsAbs(dir) || os.MkdirAll(dir, 0o700) != nil {
		return true
	}
	sum := sha256.Sum256([]byte(strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "")))
	f, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("%x", sum[:8])), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return !errors.Is(err, fs.ErrExist)
	}
	defer f.Close()
	fmt.Fprintln(f, text) // for whoever wonders what the file is
	return true
}
