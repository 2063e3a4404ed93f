package terminal

import (
	"cmp"
	"fmt"

	"tattle/internal/journal"
	"tattle/internal/sys/safetext"
)

// PrunedRun writes one line for a run that `tattle prune` deletes.
func PrunedRun(p *Printer, run *journal.Run, size int64) {
	p.Fit(Plain.Of(run.ID), Dim.Of(fmt.Sprintf("  %s  %8s  ", date(run.Start.Time), diskSize(size))),
		Plain.Of(cmp.Or(safetext.Flat(run.Start.Name), shortCommand(run.Start.Target))))
}

// Pruned returns the sentence that sums up what `tattle prune` deleted, or would delete.
func Pruned(runs int, size int64, dryRun bool) string {
	switch {
	case runs == 0:
		return "No run was deleted."
	case dryRun:
		return fmt.Sprintf("Would delete %s, %s.", count(runs, "run"), diskSize(size))
	}
	return fmt.Sprintf("Deleted %s, %s.", count(runs, "run"), diskSize(size))
}

// PrunedContents returns the sentence that sums up what `tattle prune --contents` dropped, or
// would drop.
func PrunedContents(runs int, size int64, dryRun bool) string {
	switch {
	case runs == 0:
		return "No such contents are kept."
	case dryRun:
		return fmt.Sprintf("Would drop %s of contents, from %s.", diskSize(size), count(runs, "run"))
	}
	return fmt.Sprintf("Dropped %s of contents, from %s.", diskSize(size), count(runs, "run"))
}

func diskSize(n int64) string {
	if n < 100 { // which would round to nothing, or nearly
		return count(int(n), "byte")
	}
	size, unit := float64(n)/1e3, "kB"
	for _, next := range []string{"MB", "GB"} {
		if size >= 1e3 {
			size, unit = size/1e3, next
		}
	}
	return fmt.Sprintf("%.1f %s", size, unit)
}
