package glob

import "testing"

func TestUnder(t *testing.T) {
	for _, tt := range []struct {
		name, dir, path string
		rel             string
		ok              bool
	}{
		{"the directory itself", "/a/b", "/a/b", "", true},
		{"a descendant", "/a/b", "/a/b/c/d", "c/d", true},
		{"a sibling with the same prefix", "/a/b", "/a/bc", "", false},
		{"the parent", "/a/b", "/a", "", false},
		{"a trailing slash on the directory", "/a/b/", "/a/b/c", "c", true},
		{"below the root", "/", "/a/b", "a/b", true},
		{"the root itself", "/", "/", "", true},
		{"a pipe is not below the root", "/", "pipe:[7]", "", false},
		{"an empty path is not below the root", "/", "", "", false},
		{"an unknown directory holds nothing", "", "/a", "", false},
		{"both empty", "", "", "", false},
		{"relative paths", "a", "a/b", "b", true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if rel, ok := Under(tt.dir, tt.path); rel != tt.rel || ok != tt.ok {
				t.Errorf("Under(%q, %q) = %q, %t; want %q, %t", tt.dir, tt.path, rel, ok, tt.rel, tt.ok)
			}
			if got := Within(tt.path, tt.dir); got != tt.ok {
				t.Errorf("Within(%q, %q) = %t, want %t", tt.path, tt.dir, got, tt.ok)
			}
		})
	}
}
