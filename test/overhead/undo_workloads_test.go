//go:build full

package overhead

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/test/harness"
)

// sourceFile returns about a kilobyte of text. It differs for each i, so no content is stored twice.
func sourceFile(i int) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "exports.value%d = () => require('./file%[1]d');\n", i), 20)
}

// removeWorkload deletes a tree of files, a hundred to a directory. checkRestored fails the
// benchmark unless the tree is there again.
func removeWorkload(b *testing.B, files int) (_ *harness.Box, _ workload, checkRestored func()) {
	box := harness.New(b, nil)
	tree := box.Path("notes")
	w := workload{
		argv:       []string{"rm", "-rf", tree},
		wantEvents: int64(files),
		matches: func(e *event.Event) bool {
			return e.Op == event.Delete && strings.HasPrefix(e.Target, tree+"/") && strings.HasSuffix(e.Target, ".go")
		},
		reset: func() {
			if _, err := os.Stat(tree); err == nil {
				return // undo has restored it
			}
			for i := range files {
				path := floodPath(tree, i)
				must(b, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, sourceFile(i), 0o644)))
			}
		},
	}
	return box, w, func() {
		for i := range files {
			if got, err := os.ReadFile(floodPath(tree, i)); !bytes.Equal(got, sourceFile(i)) {
				b.Fatalf("%s after undo: got %d bytes and %v, want its content", floodPath(tree, i), len(got), err)
			}
		}
	}
}

// npmWorkload installs packages of a hundred files each, from tarballs in the workspace.
func npmWorkload(b *testing.B, files int) (*harness.Box, workload) {
	const perPackage = 100
	box, packages, dependencies := harness.New(b, nil), max(files/perPackage, 1), map[string]string{}
	for p := range packages {
		name := fmt.Sprint("package", p)
		contents := map[string][]byte{"package.json": fmt.Appendf(nil, `{"name": %q, "version": "1.0.0"}`, name)}
		for i := range perPackage - 1 {
			contents[fmt.Sprintf("lib%d/file%d.js", i/10, i)] = sourceFile(p*perPackage + i)
		}
		box.Write("tarballs/"+name+".tgz", tarball(b, contents))
		dependencies[name] = "file:tarballs/" + name + ".tgz"
	}
	manifest, err := json.Marshal(map[string]any{"name": "project", "dependencies": dependencies})
	must(b, err)
	box.Write("package.json", string(manifest))
	box.Write(".npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n")
	if out := box.Run("npm", "install", "--package-lock-only"); out.Exit != 0 {
		b.Fatal(out.Stderr)
	}
	installed := box.Path("node_modules")
	return box, workload{
		argv:       []string{"npm", "ci"},
		wantEvents: int64(packages * (perPackage - 1)),
		matches: func(e *event.Event) bool {
			return e.Op == event.Write && strings.HasPrefix(e.Target, installed+"/") && strings.HasSuffix(e.Target, ".js")
		},
		reset: func() { must(b, os.RemoveAll(installed)) },
	}
}

func tarball(b *testing.B, contents map[string][]byte) string {
	var out strings.Builder
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for name, content := range contents {
		must(b, archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(content))}))
		_, err := archive.Write(content)
		must(b, err)
	}
	must(b, errors.Join(archive.Close(), compressed.Close()))
	return out.String()
}
