package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/config"
	"tattle/internal/policy"
)

// makeTree creates a home directory with the workspace ~/app, and in it each entry: a file,
// "link -> target" or "link = file" for a hard link. Names are relative to the home directory.
func makeTree(t *testing.T, entries ...string) policy.Roots {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(err)
	home := dir + "/home"
	must(os.MkdirAll(home+"/app", 0o700))
	for _, entry := range entries {
		words := strings.Fields(entry)
		name := filepath.Join(home, words[0])
		must(os.MkdirAll(filepath.Dir(name), 0o700))
		switch {
		case len(words) == 1:
			must(os.WriteFile(name, nil, 0o600))
		case words[1] == "=":
			must(os.Link(filepath.Join(home, words[2]), name))
		default:
			must(os.Symlink(filepath.Join(home, words[2]), name))
		}
	}
	return policy.Roots{Home: home, Workspace: home + "/app"}
}

func plan(t *testing.T, roots policy.Roots, files config.FilePolicy) *Sandbox {
	t.Helper()
	s, err := New(Options{Policy: config.Policy{Files: files}, Roots: roots})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func wantNotice(t *testing.T, s *Sandbox, want string) {
	t.Helper()
	if got := strings.Join(s.Notices(), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("notices: got %q, want %q", got, want)
	}
}

func TestMissingWritePath(t *testing.T) {
	for _, tt := range []struct {
		name       string
		path       config.Path
		wantDir    bool
		wantNotice string
	}{
		{"a final slash", "out/", true, ""},
		{"a final slash after an extension", "v1.2/", true, ""},
		{"no extension", "CHANGES", true, "./CHANGES does not exist, so it is made as a directory"},
		{"an extension", "report.txt", false, "./report.txt does not exist, and the run cannot create it"},
		{"a file that exists", "NOTES", false, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			roots := makeTree(t, "app/NOTES")
			wantNotice(t, plan(t, roots, config.FilePolicy{Write: []config.Path{tt.path}}), tt.wantNotice)
			info, err := os.Stat(filepath.Join(roots.Workspace, string(tt.path)))
			if got := err == nil && info.IsDir(); got != tt.wantDir {
				t.Errorf("%s is a directory: got %t, want %t", tt.path, got, tt.wantDir)
			}
		})
	}
}

func TestHardLinks(t *testing.T) {
	for _, tt := range []struct {
		name       string
		tree       []string
		deny, want []config.Path
		wantNotice string
	}{
		{"none", []string{"key", "app/copy"}, []config.Path{"~/key"}, nil, ""},
		{"in the workspace and the home directory", []string{"key", "app/a = key", "b/c/d = key"}, []config.Path{"~/key"}, []config.Path{"./a", "~/b/c/d"}, ""},
		{"in a denied directory", []string{"vault/key", "app/a = vault/key"}, []config.Path{"~/vault"}, []config.Path{"./a"}, ""},
		{"both names are denied", []string{"vault/a", "vault/b = vault/a"}, []config.Path{"~/vault"}, nil, ""},
		{"another project's packages", []string{"b/node_modules/x", "app/node_modules/x = b/node_modules/x"}, []config.Path{"~/b"}, nil, ""},
		{"out of reach", []string{"key", "../a = key"}, []config.Path{"~/key"}, nil, "~/key has a hard link that tattle did not find"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := plan(t, makeTree(t, tt.tree...), config.FilePolicy{Deny: tt.deny})
			if diff := cmp.Diff(append(tt.deny, tt.want...), s.Policy().Files.Deny); diff != "" {
				t.Errorf("denied paths mismatch (-want +got):\n%s", diff)
			}
			wantNotice(t, s, tt.wantNotice)
		})
	}
}
