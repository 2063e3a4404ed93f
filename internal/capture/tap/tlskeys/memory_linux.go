package tlskeys

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
)

const (
	// windowSize is the most memory that is read at once.
	windowSize = 2 << 20
	// maxMapping is the size of the largest mapping that is searched. Larger ones are
	// reservations, such as a sanitizer's.
	maxMapping = 256 << 30
	// maxWindows bounds the windows of one process.
	maxWindows = 1 << 19
)

// Memory is the memory of the program that a process ran when it was opened. After an
// exec, it reads nothing.
type Memory struct {
	pid int
	mem *os.File
	err error // from opening mem
}

// OpenMemory opens a process's memory, with this process's rights. If that fails, so does
// each search.
func OpenMemory(pid int) *Memory {
	m := &Memory{pid: pid}
	m.mem, m.err = os.Open(m.path("mem"))
	return m
}

func (m *Memory) path(name string) string { return fmt.Sprintf("/proc/%d/%s", m.pid, name) }

// Close may be called during a search, which then fails.
func (m *Memory) Close() { _ = m.mem.Close() } // it was only read

// A window is a range of addresses.
type window struct{ start, end uint64 }

// writableWindows divides the private, writable mappings in /proc/PID/maps into windows.
// Each window overlaps the next by a page, so that a key cannot fall between two.
func writableWindows(maps string) (windows []window) {
	for line := range strings.Lines(maps) {
		var start, end uint64
		if !strings.Contains(line, " rw-p ") {
			continue
		}
		if _, err := fmt.Sscanf(line, "%x-%x rw-p", &start, &end); err != nil || end-start > maxMapping {
			continue
		}
		for ; start < end && len(windows) < maxWindows; start += windowSize {
			windows = append(windows, window{start, min(start+windowSize+uint64(os.Getpagesize()), end)})
		}
	}
	return windows
}

func sortByDistance(windows []window, address uint64) {
	from := func(w window) uint64 { return distance(min(max(address, w.start), w.end), address) }
	slices.SortFunc(windows, func(a, b window) int { return cmp.Compare(from(a), from(b)) })
}

func distance(a, b uint64) uint64 { return max(a, b) - min(a, b) }

// A pageReader reads only the pages that a process has written and that are in RAM.
// Reading any other would make the kernel allocate or load it.
type pageReader struct {
	mem, pagemap    *os.File
	entries, buffer []byte
	total           int // bytes read
}

// resident yields each run of such pages in a window, with its address. The bytes are
// valid until the next run.
func (r *pageReader) resident(w window) iter.Seq2[uint64, []byte] {
	const entrySize, present, fileBacked = 8, 1 << 63, 1 << 61 // see proc_pid_pagemap(5)
	return func(yield func(uint64, []byte) bool) {
		pageSize := uint64(os.Getpagesize())
		entries := readAt(r.pagemap, &r.entries, w.start/pageSize*entrySize, (w.end-w.start)/pageSize*entrySize)
		pages := uint64(len(entries) / entrySize)
		for first, last := uint64(0), uint64(0); first < pages; first = last + 1 {
			for last = first; last < pages && binary.NativeEndian.Uint64(entries[last*entrySize:])&(present|fileBacked) == present; {
				last++
			}
			if last == first {
				continue
			}
			address := w.start + first*pageSize
			memory := readAt(r.mem, &r.buffer, address, (last-first)*pageSize)
			if r.total += len(memory); !yield(address, memory) {
				return
			}
		}
	}
}

// readAt returns as many of the bytes as it can read, since the process may unmap them
// at any time. It grows and reuses buffer.
func readAt(f *os.File, buffer *[]byte, offset, size uint64) []byte {
	*buffer = slices.Grow((*buffer)[:0], int(size))[:size]
	n, _ := f.ReadAt(*buffer, int64(offset))
	return (*buffer)[:n]
}
