// Package layout checks the import rules of docs/architecture.md.
package layout

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tattle/internal/sys/glob"
)

// dependencies maps each package under internal/ to those that it imports, directly
// or not. Both are named without the prefix tattle/internal/.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	cmd := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "tattle/internal/...")
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOOS=linux"), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	deps := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		var names []string
		for path := range strings.FieldsSeq(line) {
			if name, ok := strings.CutPrefix(path, "tattle/internal/"); ok {
				names = append(names, name)
			}
		}
		deps[names[0]] = names[1:]
	}
	return deps
}

func in(dirs ...string) func(pkg string) bool {
	return func(pkg string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return glob.Within(pkg, dir) })
	}
}

func TestImportRules(t *testing.T) {
	deps := dependencies(t)
	for _, rule := range []struct {
		name                 string
		appliesTo, forbidden func(pkg string) bool
	}{
		{"capture imports no analysis", in("capture"), in("analysis")},
		{"analysis imports no capture", in("analysis"), in("capture")},
		{"the recorder and the daemon import no analysis", in("run/recorder", "run/daemon"), in("analysis")},
		{"only cli imports output", func(pkg string) bool { return !in("cli", "output")(pkg) }, in("output")},
	} {
		t.Run(rule.name, func(t *testing.T) {
			checked := 0
			for pkg, imported := range deps {
				if !rule.appliesTo(pkg) {
					continue
				}
				checked++
				if i := slices.IndexFunc(imported, rule.forbidden); i >= 0 {
					t.Errorf("%s depends on %s", pkg, imported[i])
				}
			}
			if checked == 0 {
				t.Error("the rule applies to no package, want at least one")
			}
		})
	}
}
