package summary

import "strings"

// A place is where a run happened, which decides what files matter to its user.
type place struct {
	home, workspace string
	// agents holds the files that agent programs wrote for themselves, such as shell snapshots.
	agents map[string]bool
	items  int // in all of the run's lists
}

// toolFolders hold what tools keep for themselves.
var toolFolders = []string{"/.git/", "/node_modules/", "/site-packages/", "/__pycache__/", "/.cache/"}

// bookkeeping returns the outermost tool folder that file is in, or "". A git
// hook is code that will run, and a workspace matters wherever it is.
func (p *place) bookkeeping(file string) (folder string) {
	if strings.Contains(file, "/.git/hooks/") && !strings.HasSuffix(file, ".sample") {
		return ""
	}
	from := 0
	if _, ok := below(file, p.workspace); ok {
		from = len(p.workspace)
	}
	for _, name := range toolFolders {
		if at := strings.Index(file[from:], name); at >= 0 {
			folder = file[:from+at+len(name)-1]
			file = folder
		}
	}
	return folder
}

// isNotable reports whether a read of file is worth naming.
func (p *place) isNotable(file string) bool {
	_, inWorkspace := below(file, p.workspace)
	_, inHome := below(file, p.home)
	return (inWorkspace || inHome && !p.agents[file]) && p.bookkeeping(file) == ""
}

// below returns what follows dir in path, from the slash on.
func below(path, dir string) (string, bool) {
	rest, ok := strings.CutPrefix(path, dir)
	return rest, ok && len(dir) > 1 && strings.HasPrefix(rest, "/")
}

// Short writes a path as the run's user would: from the workspace, or from ~.
func (d *Digest) Short(path string) string {
	if rest, ok := below(path, d.Workspace); ok {
		return rest[1:]
	}
	if rest, ok := below(path, d.Home); ok {
		return "~" + rest
	}
	return path
}
