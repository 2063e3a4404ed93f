// Package undolog tells readers of a run what has been undone, from the log that package undo
// writes beside the run's contents. Unlike that package, it builds on every system.
package undolog

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"tattle/internal/changes/contents"
	"tattle/internal/event"
	"tattle/internal/journal"
)

// Name returns the name of the file that holds a completed undo. They are numbered from 1,
// and a redo removes what it has taken back.
func Name(number int) string { return fmt.Sprintf("undo-%d.jsonl", number) }

// A History is the undos of one run that are complete, and have not been redone.
type History struct {
	Last  event.Time            // when the last one began, or 0 if there is none
	steps map[string][][2]int64 // by path: the first and last Seq of each stretch that was undone
}

// Read returns a run's History of the paths that want accepts. It is for display, so it
// skips what it cannot read: undo and redo report a damaged log.
func Read(kept *contents.Run, want func(path string) bool) History {
	h := History{steps: map[string][][2]int64{}}
	for number := 1; ; number++ {
		f, err := journal.OpenRegular(filepath.Join(kept.Dir(), Name(number)), os.O_RDONLY)
		if err != nil {
			return h
		}
		h.add(json.NewDecoder(f), want)
		f.Close()
	}
}

func (h *History) add(decoder *json.Decoder, want func(path string) bool) {
	var header struct{ Time event.Time }
	if decoder.Decode(&header) != nil {
		return
	}
	for {
		var entry struct {
			Path   string
			Undoes [][2]int64
		}
		if decoder.Decode(&entry) != nil {
			return
		}
		if h.Last = header.Time; want(entry.Path) {
			h.steps[entry.Path] = append(h.steps[entry.Path], entry.Undoes...)
		}
	}
}

// Has reports whether the step of path that began with event seq has been undone.
func (h History) Has(path string, seq int64) bool {
	return slices.ContainsFunc(h.steps[path], func(stretch [2]int64) bool { return stretch[0] <= seq && seq <= stretch[1] })
}
