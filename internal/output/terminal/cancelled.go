package terminal

import (
	"slices"

	"tattle/internal/query/summary"
	"tattle/internal/sys/shell"
)

// Cancelled writes the calls whose changes cancel each other out, oldest first, and the
// commands that show and restore what the last one discarded. paths are the values of --path.
func Cancelled(p *Printer, sum *summary.Run, calls []*summary.Call, paths []string, undoable bool) {
	const maxCalls = 10
	p.Wrap(Plain.Of(""), Plain.Of("But "+count(len(calls), "call")+" made changes that cancel each other out:"))
	if earlier := len(calls) - maxCalls; earlier > 0 {
		p.Fit(Dim.Of("  … " + count(earlier, "call")))
		calls = calls[earlier:]
	}
	ids := sum.ShortCallIDs()
	for _, c := range calls {
		writeCall(p, sum, c, ids[c.ID])
	}
	if !undoable {
		return
	}
	args := []string{sum.ID, "--call", ids[calls[len(calls)-1].ID]}
	for _, path := range paths {
		args = append(args, "--path", path)
	}
	p.Line(Plain.Of("To see what the last one discarded, and to bring it back:"))
	for _, command := range []string{"diff", "undo"} {
		p.Line(Bold.Of("  " + shell.Join(slices.Concat([]string{"tattle", command}, args))))
	}
}
