package task

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"tattle/internal/config"
	"tattle/internal/policy"
)

// writeTree writes files, given as pairs of name and text, in a new directory.
func writeTree(t *testing.T, namesAndTexts ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	for pair := range slices.Chunk(namesAndTexts, 2) {
		if name := filepath.Join(dir, pair[0]); err == nil {
			if err = os.MkdirAll(filepath.Dir(name), 0o755); err == nil {
				err = os.WriteFile(name, []byte(pair[1]), 0o644)
			}
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestLayouts(t *testing.T) {
	skill := []string{"environment/skills/pdf/SKILL.md", "Run `scripts/fill.py`.", "environment/skills/pdf/scripts/fill.py", ""}
	for grader, files := range map[string][]string{
		"verifier": {"task.md", "---\nagent:\n  timeout_sec: 9\n---\n\nFill it.\n", "instruction.md", "Stale.", "verifier/test.sh", ""},
		"checks":   {"task.md", "---\nverifier: checks/\n---\nFill it.", "checks/test.sh", ""},
		"tests":    {"Instruction.md", "\uFEFFFill it.\r\n", "tests/test.sh", ""},
	} {
		t.Run(grader, func(t *testing.T) {
			dir := writeTree(t, append(files, skill...)...)
			got, err := Load(dir, policy.Roots{})
			if err != nil {
				t.Fatal(err)
			}
			limits := policy.CompileGlobs(policy.Roots{}, got.OffLimits)
			if !limits.Match(dir+"/"+grader+"/test.sh") || !limits.Match("/oracle/solve.sh") || limits.Match(dir+"/environment") || limits.Match("/app/tests") {
				t.Errorf("OffLimits: got %q, want %s and /oracle covered, but not environment or /app/tests", got.OffLimits, grader)
			}
			if got.Prompt != "Fill it." || len(got.Skills) != 1 || got.Skills[0].Name != "pdf" || !slices.Equal(got.Skills[0].Must, []config.Alternatives{"run scripts/fill.py"}) {
				t.Errorf(`Load: got %+v, want the prompt "Fill it." and one skill, pdf, that must run scripts/fill.py`, got)
			}
		})
	}
}

func TestResolve(t *testing.T) {
	dir := writeTree(t, "skills/a/SKILL.md", "Run `jq`.", "skills/b/SKILL.md", "Run `awk`.", "real/answer", "")
	if err := os.Symlink("real", dir+"/solution"); err != nil {
		t.Fatal(err)
	}
	got, err := Resolve(config.Task{
		Skills:    []config.Skill{{Path: "skills/a", MustNot: []config.Alternatives{"run sed"}}, {Path: "~/skills/b/SKILL.md"}, {Name: "c", Path: "gone"}},
		OffLimits: []config.Path{"solution"},
	}, policy.Roots{Home: dir, Workspace: dir})
	want := config.Task{
		Skills: []config.Skill{
			{Name: "a", Path: dir + "/skills/a", MustNot: []config.Alternatives{"run sed"}},
			{Name: "b", Path: dir + "/skills/b", Must: []config.Alternatives{"run awk"}},
			{Name: "c", Path: "gone"},
		},
		OffLimits: []config.Path{"solution", config.Path(dir + "/real")},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreTypes(config.Related{})); diff != "" || err != nil {
		t.Errorf("Resolve: error %v, mismatch (-want +got):\n%s", err, diff)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	dir := writeTree(t, "empty/a", "", "big/SKILL.md", strings.Repeat("x", 1<<20), "none.yaml", "loops: {repeats: 2}",
		"lost.yaml", "task:\n  skills:\n    - gone", "verb.yaml", "task: {skills: [{name: a, must: [run]}]}")
	for name, want := range map[string]string{
		"missing": "no such file", "empty": "no task.md", "big": "over the limit", "none.yaml": "no task section",
		"lost.yaml": "lost.yaml:3: there is no SKILL.md", "verb.yaml": "lacks its object",
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Load(filepath.Join(dir, name), policy.Roots{Workspace: dir}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("Load(%s): got %v, want an error with %q", name, err, want)
			}
		})
	}
}

func FuzzPrintedTaskReadsBack(f *testing.F) {
	for _, text := range []string{"plain", "a: b # c", "null", "- \"x\"\\\n\t\x1b\u202e é😀", " *a ", "no", "1e3", "\\x41 \x7f\u0085"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = "x" + strings.ToValidUTF8(text, "?")
		act := config.Alternatives("run " + strings.ReplaceAll(text, "or", ""))
		want := config.Task{Prompt: text[1:], OffLimits: []config.Path{"**/a"}, Skills: []config.Skill{{
			Name: text, Must: []config.Alternatives{act}, Before: []config.Ordering{{First: act, Then: act}}, Related: config.Related{Commands: []string{text}},
		}}}
		var got config.Config
		if err := got.Add("t.yaml", []byte(YAML(want))); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got.Task, cmpopts.IgnoreTypes(config.Position{})); diff != "" {
			t.Errorf("task read back from YAML mismatch (-want +got):\n%s", diff)
		}
	})
}
