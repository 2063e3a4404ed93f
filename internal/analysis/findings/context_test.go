package findings

import (
	"testing"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
)

func TestPathsStartFromTheRunsRoots(t *testing.T) {
	for _, tt := range []struct {
		name, workspace, file string
		inWorkspace, derived  bool
	}{
		{"run in the home directory", "/home/me", "/home/me/a.txt", true, false},
		{"dot file of a run in the home directory", "/home/me", "/home/me/.ssh/id", false, false},
		{"run above the home directory", "/home", "/home/me/a.txt", false, false},
		{"run in the root directory", "/", "/etc/hosts", false, false},
		{"workspace below build", "/home/me/build/app", "/home/me/build/app/main.c", true, false},
		{"output of a workspace below build", "/home/me/build/app", "/home/me/build/app/out/main", true, true},
		{"beside a temporary workspace", "/tmp/out/1/work", "/tmp/out/1/other/a", false, false},
		{"temporary output", "/srv/work", "/tmp/out/a", false, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			paths := NewRunContext(&event.Event{Home: "/home/me", Workspace: tt.workspace}, nil, story.New(story.Options{}, nil)).Paths
			if got := paths.InWorkspace(tt.file); got != tt.inWorkspace {
				t.Errorf("InWorkspace(%q): got %v, want %v", tt.file, got, tt.inWorkspace)
			}
			if got := paths.Compile("$derived").Match(tt.file); got != tt.derived {
				t.Errorf("$derived matches %q: got %v, want %v", tt.file, got, tt.derived)
			}
		})
	}
}
