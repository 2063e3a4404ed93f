// Package dirlist lists directories that an agent may have prepared.
package dirlist

import (
	"io/fs"
	"os"
)

// Read returns up to limit entries of dir, or none if it cannot be listed.
func Read(dir string, limit int) []fs.DirEntry {
	f, err := os.Open(dir + "/.") // fails at once on a FIFO, where opening dir itself would block
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(limit)
	return entries
}
