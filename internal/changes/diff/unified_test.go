package diff

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func textOf(lines []Line) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.Text + "\n")
	}
	return text.String()
}

func TestUnifiedHasGitsFormat(t *testing.T) {
	got := textOf(Unified(
		Version{"old", Regular, "1\n2\n3\n4\n5\n6\n7\n8\n9\n10"},
		Version{"n\tew \xff\u202e", Executable, "one\n2\n3\n4\n5\n6\n7\n8\n9\n10\n"}))
	const want = `diff --git a/old "b/n\tew \377\342\200\256"
old mode 100644
new mode 100755
rename from old
rename to "n\tew \377\342\200\256"
--- a/old
+++ "b/n\tew \377\342\200\256"
@@ -1,4 +1,4 @@
-1
+one
 2
 3
 4
@@ -7,4 +7,4 @@
 7
 8
 9
-10
\ No newline at end of file
+10
`
	if d := cmp.Diff(want, got); d != "" {
		t.Errorf("mismatch (-want +got):\n%s", d)
	}
}

func writeVersion(t *testing.T, dir string, v Version) {
	t.Helper()
	var err error
	switch file := filepath.Join(dir, v.Name); v.Mode {
	case Symlink:
		err = os.Symlink(v.Text, file)
	case Regular:
		err = os.WriteFile(file, []byte(v.Text), 0o644)
	case Executable:
		err = os.WriteFile(file, []byte(v.Text), 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func readVersions(t *testing.T, dir string) (versions []Version) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		info, _ := entry.Info()
		text, _ := os.ReadFile(file)
		v := Version{entry.Name(), Regular, string(text)}
		if entry.Type() == fs.ModeSymlink {
			v.Mode = Symlink
			v.Text, _ = os.Readlink(file)
		} else if info.Mode()&0o100 != 0 {
			v.Mode = Executable
		}
		versions = append(versions, v)
	}
	return versions
}

func TestGitAndPatchApplyAnyPatch(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	random := func(name string) Version {
		v := Version{Name: name, Mode: []Mode{"", Regular, Regular, Regular, Executable, Symlink}[r.IntN(6)]}
		if v.Mode == Symlink {
			v.Text = fmt.Sprint("target ", r.IntN(3))
		} else if v.Mode != "" && r.IntN(4) > 0 {
			v.Text = strings.NewReplacer("0\n", "\r\n", "1\n", "-- \x1b\xff\n", "2\n", "\n").Replace(strings.Join(randomLines(r, 200, 12), "")) + []string{"", "end"}[r.IntN(2)]
		}
		return v
	}
	var changes [][2]Version
	var patch []Line
	for i := range 300 {
		name := fmt.Sprint(i, []string{"plain", " spaced ", "é\"\\\t\n\xff"}[r.IntN(3)])
		before, after := random(name), random(name)
		if before.Mode != "" && after.Mode != "" && r.IntN(3) == 0 {
			after.Name = "moved" + name
		}
		if before.Mode != Symlink && before.Mode == after.Mode && r.IntN(2) == 0 {
			after.Text = strings.Replace(before.Text, "7\n", "seven\n", r.IntN(9))
		}
		changes = append(changes, [2]Version{before, after})
		patch = append(append(patch, CommentLine("about\n--- "+name)), Unified(before, after)...)
	}
	for _, argv := range [][]string{{"git", "apply"}, {"patch", "-p1", "--batch"}} {
		got, want := t.TempDir(), t.TempDir()
		for _, c := range changes {
			writeVersion(t, got, c[0])
			writeVersion(t, want, c[1])
		}
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdin = got, []string{"GIT_CEILING_DIRECTORIES=" + filepath.Dir(got)}, strings.NewReader(textOf(patch))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		if d := cmp.Diff(readVersions(t, want), readVersions(t, got)); d != "" {
			t.Errorf("%s: mismatch (-want +got):\n%s", cmd, d)
		}
	}
}

func TestOrigin(t *testing.T) {
	const before, after = "a\nb\nc\nd", "new\na\nB\nd\nlast\n"
	for i, want := range []int{0, 1, 0, 4, 0} {
		if got := Origin(before, after, i+1); got != want {
			t.Errorf("line %d: got %d, want %d", i+1, got, want)
		}
	}
}
