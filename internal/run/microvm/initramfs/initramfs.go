// Package initramfs builds the cpio archive that a guest kernel unpacks as its first
// root file system.
package initramfs

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/cavaliergopher/cpio"
)

// A Writer writes one archive. It is not safe for concurrent use. After an error it
// writes nothing more, and Close returns that error.
type Writer struct {
	archive *cpio.Writer
	added   map[string]bool
	err     error
}

// NewWriter starts an archive.
func NewWriter(to io.Writer) *Writer {
	return &Writer{archive: cpio.NewWriter(to), added: map[string]bool{"/": true}}
}

// Add adds an executable file at an absolute path, and its parent directories, which the
// kernel does not create by itself. If a name is added twice, the first content is kept.
func (w *Writer) Add(name string, content []byte) {
	w.add(name, cpio.TypeReg, bytes.NewReader(content), int64(len(content)))
}

// Copy is Add with the content of the host file from.
func (w *Writer) Copy(name, from string) error {
	f, err := os.Open(from)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.Size() >= 1<<32 { // the format's limit, which package cpio does not check
		return fmt.Errorf("%s is larger than 4 GiB", from)
	}
	w.add(name, cpio.TypeReg, f, info.Size())
	return w.err
}

// Close ends the archive.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	return w.archive.Close()
}

func (w *Writer) add(name string, fileType cpio.FileMode, content io.Reader, size int64) {
	if w.added[name] {
		return
	}
	w.add(path.Dir(name), cpio.TypeDir, nil, 0)
	w.added[name] = true
	if w.err == nil {
		w.err = w.archive.WriteHeader(&cpio.Header{Name: name[1:], Mode: fileType | 0o755, Links: 1, Size: size})
	}
	if w.err == nil && size > 0 {
		_, w.err = io.CopyN(w.archive, content, size)
	}
}
