package realpath

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestResolve(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err := errors.Join(err, os.Mkdir(dir+"/real", 0o755), os.Symlink("real", dir+"/link")); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct{ name, path, want string }{
		{"a link", "/link", "/real"},
		{"missing below a link", "/link/a/b", "/real/a/b"},
		{"missing, with a trailing slash", "/link/a/", "/real/a"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := Resolve(dir + tt.path); got != dir+tt.want {
				t.Errorf("Resolve(%q) = %q, want %q", dir+tt.path, got, dir+tt.want)
			}
		})
	}
}
