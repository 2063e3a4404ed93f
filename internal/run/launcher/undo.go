//go:build linux

package launcher

import (
	"tattle/internal/changes/contents"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/realpath"
)

// prepareUndo creates the store of kept contents, with the user's rights, unless the run
// keeps none. A failure does not stop the run.
func prepareUndo(o *Options) protocol.Undo {
	if o.Guest || !o.Config.Undo.On() {
		return protocol.Undo{}
	}
	store, err := contents.Create(contents.DefaultDir())
	if err != nil {
		return protocol.Undo{Failure: err.Error()}
	}
	return protocol.Undo{Dir: event.Escape(resolved(store.Dir())), DefaultStore: event.Escape(realpath.Resolve(journal.DefaultDir()))}
}
