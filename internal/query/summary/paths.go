package summary

import (
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/catalog"
	"tattle/internal/sys/glob"
)

// runState is what all the accumulators of one run share.
type runState struct {
	paths *catalog.Paths
	// agentFiles holds the files that agents wrote as housekeeping, such as shell snapshots.
	agentFiles  *simplelru.LRU[string, struct{}]
	ownPrograms *simplelru.LRU[string, struct{}] // see noteOwnProgram
	reads       map[string]readClass             // see classifyRead
	caches      *catalog.Set                     // see isByproduct
	items       int                              // how many items the run's accumulators hold in all
}

// isUserFile reports whether file is the user's own, so that a read of it is listed by
// name and not only counted. That is a file in the workspace or the home directory,
// unless it is generated, temporary, or one that an agent keeps for itself.
func (r *runState) isUserFile(file string) bool {
	_, inWorkspace := relativeTo(r.paths.Workspace(), file)
	_, inHome := relativeTo(r.paths.Home(), r.paths.Conventional(file))
	return (inWorkspace || inHome && !r.agentFiles.Contains(file)) && r.paths.GeneratedDir(file) == "" && !r.paths.InTemp(file)
}

// relativeTo is glob.Under, except that it is false for dir itself and when dir is "/".
func relativeTo(dir, path string) (rel string, ok bool) {
	rel, ok = glob.Under(dir, path)
	return rel, ok && rel != "" && dir != "/"
}

// Short abbreviates a path for display: relative to the workspace if it is in it, and
// with ~ if it is in the home directory.
func (sum *Run) Short(path string) string {
	if sum.Home != "" && path == sum.Home+"/" {
		return "~/"
	}
	if rel, ok := relativeTo(sum.Workspace, path); ok {
		return rel
	}
	if rel, ok := relativeTo(sum.Home, path); ok {
		return "~/" + rel
	}
	return path
}
