// Package patch turns a run's changes into unified diffs, with their secrets masked. The
// contents come from the user's kept contents or, for a microVM run, from its overlays.
package patch

import (
	"errors"

	"tattle/internal/analysis/netchange"
	"tattle/internal/catalog"
	"tattle/internal/changes/overlay"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
)

// A Run is a run that was read for its diffs. It is not safe for concurrent use.
type Run struct {
	Summary *summary.Run
	Tracker *netchange.Tracker
	// Overlay is nil unless the run was in a microVM with an overlay.
	Overlay  *overlay.Set
	Contents *Contents

	journal *journal.Run
	paths   *catalog.Paths
	secrets secretFiles
	masker  *masker // made on first use
}

// List returns the selected net changes, as `view --json` has them.
func (r *Run) List(s netchange.Selection) []summary.Change {
	return r.Summary.Select(r.journal, r.Tracker, s)
}

// Read reads a run's changes.
func Read(run *journal.Run) (r *Run, err error) {
	start := run.Start
	r = &Run{journal: run, paths: catalog.NewPaths(start.Home, start.Workspace, start.Dirs), Contents: OpenContents(run)}
	if r.Overlay, err = overlay.Open(run.Dir); err != nil && !errors.Is(err, overlay.ErrNoOverlay) {
		return nil, err
	}
	// Paths stay as the journal has them, since one that was redacted holds a secret.
	r.Summary, r.Tracker, err = summary.ReadWhole(run, func(e *event.Attributed) { r.secrets.observe(r.paths, e.Event) })
	return r, err
}
