package sandbox

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/config"
)

func TestFollowLinks(t *testing.T) {
	roots := makeTree(t, "real/a.key", "real/sub/b", "link -> real", "keys/id -> real/a.key", "app/out -> real", "loop -> loop")
	for _, tt := range []struct {
		name                string
		pattern             config.Path
		wantDeny, wantWrite []config.Path // what is added
	}{
		{name: "no link", pattern: "~/real"},
		{name: "a loop", pattern: "~/loop"},
		{name: "a link", pattern: "~/link", wantDeny: []config.Path{"~/real"}},
		{name: "one of several names", pattern: "~/{link,other}", wantDeny: []config.Path{"~/real"}},
		{name: "a link that a wildcard matches", pattern: "~/keys/*", wantDeny: []config.Path{"~/real/a.key"}},
		{"a missing path below a link", "~/link/new", []config.Path{"~/real/new"}, []config.Path{"~/real/new"}},
		{"a wildcard below a link", "~/link/*.key", []config.Path{"~/real/*.key"}, []config.Path{"~/real/*.key"}},
		{name: "a link in the workspace", pattern: "out/sub", wantDeny: []config.Path{"~/real/sub"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			given := []config.Path{tt.pattern}
			got := FollowLinks(&config.Config{
				Policy: config.Policy{Files: config.FilePolicy{Deny: given, ReadOnly: given, Write: given}},
				Task:   config.Task{OffLimits: given},
				Rules:  []config.Rule{{When: config.When{CEL: `target.glob('` + string(tt.pattern) + `')`}}},
			}, roots)
			files := got.Policy.Files
			want := map[string][]config.Path{"deny": tt.wantDeny, "read_only": tt.wantDeny, "off_limits": tt.wantDeny, "glob": tt.wantDeny, "write": tt.wantWrite}
			added := func(list []config.Path) []config.Path { return append([]config.Path(nil), list[1:]...) }
			if diff := cmp.Diff(want, map[string][]config.Path{
				"deny": added(files.Deny), "read_only": added(files.ReadOnly), "off_limits": added(got.Task.OffLimits),
				"glob": got.Links[tt.pattern], "write": added(files.Write),
			}); diff != "" {
				t.Errorf("added patterns mismatch (-want +got):\n%s", diff)
			}
		})
	}
}
