// Package jsonl writes a run as JSON Lines, which every reading command opens
// in place of a stored run.
package jsonl

import (
	"bufio"
	"io"

	"tattle/internal/analysis/judge"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// Write writes every event of run, with its derived fields.
func Write(w io.Writer, run *journal.Run) error {
	out := bufio.NewWriter(w)
	encoder := safetext.NewEncoder(out)
	var failed error
	reader := summary.NewReader(run, judge.Options{OnEvent: func(e *event.Attributed) {
		if failed == nil {
			failed = encoder.Encode(e)
		}
	}})
	if err := reader.ReadAll(); err != nil {
		return err
	}
	if failed != nil {
		return failed
	}
	return out.Flush()
}
