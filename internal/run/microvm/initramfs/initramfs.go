// Package cpio writes an initramfs: a cpio archive in the "newc" format.
package initramfs

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
)

// The kinds of file, as a header's mode has them.
const (
	modeDir  = 0o040755
	modeFile = 0o100755
)

// A Writer writes one archive. After a failure it does nothing, and Close says why.
type Writer struct {
	to  io.Writer
	has map[string]bool
	err error
}

// NewWriter starts an archive.
func NewWriter(to io.Writer) *Writer { return &Writer{to: to, has: map[string]bool{"/": true}} }

// Add adds an executable file at an absolute path, with the folders above it.
// Of two with one name, the first stays.
func (w *Writer) Add(name string, content []byte) {
	w.add(name, modeFile, bytes.NewReader(content), int64(len(content)))
}

// Copy is Add for a file of this machine's.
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
	if info.Size() >= 1<<32 {
		return fmt.Errorf("%s is larger than 4 GiB", from)
	}
	w.add(name, modeFile, f, info.Size())
	return w.err
}

// Close ends the archive.
func (w *Writer) Close() error {
	w.entry("TRAILER!!!", 0, nil, 0)
	return w.err
}

func (w *Writer) add(name string, mode int, content io.Reader, size int64) {
	if !w.has[name] {
		w.add(path.Dir(name), modeDir, nil, 0)
		w.has[name] = true
		w.entry(name[1:], mode, content, size)
	}
}

func (w *Writer) entry(name string, mode int, content io.Reader, size int64) {
	const owner, links, modified, device, checksum = 0, 1, 0, 0, 0
	head := []byte("070701")
	for _, n := range []int{len(w.has), mode, owner, owner, links, modified, int(size), device, device, device, device, len(name) + 1, checksum} {
		head = fmt.Appendf(head, "%08x", n)
	}
	head = append(head, name+"\x00"...)
	w.padded(bytes.NewReader(head), int64(len(head)))
	w.padded(content, size)
}

func (w *Writer) padded(from io.Reader, size int64) {
	if w.err != nil || size == 0 {
		return
	}
	if _, w.err = io.CopyN(w.to, from, size); w.err == nil {
		_, w.err = w.to.Write(make([]byte, -size&3))
	}
}
