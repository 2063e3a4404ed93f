//go:build !linux

package gitrepo

import (
	"os"
	"time"
)

// birthTime returns a file's modification time, in place of the time of its creation.
func birthTime(path string) (created time.Time, ok bool) {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}, false
	}
	return info.ModTime(), true
}
