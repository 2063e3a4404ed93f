//go:build linux

package recorder

import (
	"maps"
	"os"
	"slices"
	"strings"

	"tattle/internal/capture/redact"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/run/protocol"
)

func startEvent(c caller, req *protocol.Request) *event.Event {
	machine, _ := os.Hostname()
	content := req.Content
	if content == "" {
		content = redact.Full
	}
	return &event.Event{
		Kind: event.Run, Op: event.Start, Target: strings.Join(req.Argv, " "),
		ID: journal.NewID(), Name: req.Name, Labels: req.Labels, Argv: req.Argv, UID: c.UID,
		Format: event.Format, Version: req.Release, Machine: machine, Content: content, CountsDatagrams: true,
		Home: req.Home, Workspace: req.Workspace, Dirs: boundedDirs(req.Dirs), Config: req.Config,
		PasswordlessSudo: req.PasswordlessSudo, ContainerSocket: req.ContainerSocket, Descriptors: req.Descriptors,
	}
}

// The limits on a start event's Dirs. A real command stays far below them.
const (
	maxDirs      = 256
	maxDirLength = 4096 // of a key or a value: PATH_MAX
)

// boundedDirs returns the entries of a request's Dirs that are within the limits. Every
// reader of the run compares each path with each entry, so a caller must not be able to
// make the list long. The recorder only stores these paths, and never opens them.
func boundedDirs(dirs map[string]string) map[string]string {
	var kept map[string]string
	for _, key := range slices.Sorted(maps.Keys(dirs)) {
		if dir := dirs[key]; len(kept) < maxDirs && max(len(key), len(dir)) <= maxDirLength && strings.HasPrefix(dir, "/") {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = dir
		}
	}
	return kept
}
