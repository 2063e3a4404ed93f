// Package demo_test runs tattle demo as a new user would.
package demo_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/test/harness"
)

func TestDemo(t *testing.T) {
	withoutCurl := t.TempDir()
	for _, name := range []string{"cat", "awk", "sort", "rm", "mv", "ls"} {
		program, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(program, filepath.Join(withoutCurl, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, path := range map[string]string{"as installed": os.Getenv("PATH"), "without curl or git": withoutCurl} {
		t.Run(name, func(t *testing.T) {
			store, scratch, home := t.TempDir(), t.TempDir(), t.TempDir()
			cmd := exec.Command(harness.Tattle(t), "demo", "--store", store)
			cmd.Env = []string{"HOME=" + home, "TMPDIR=" + scratch, "PATH=" + path, "XDG_CONFIG_HOME=" + home}
			// The demo's run must obey the user's limits, since it expires other runs' contents.
			if err := os.CopyFS(home, fstest.MapFS{"tattle/config.yaml": {Data: []byte("undo: {max_age: 3650d}")}}); err != nil {
				t.Fatal(err)
			}
			out, err := cmd.CombinedOutput()
			if err != nil || !strings.Contains(string(out), "~/.ssh/id_ed25519") || strings.Contains(string(out), "received 0 bytes") {
				t.Fatalf("tattle demo: got the error %v and\n%s\nwant the key named, and some bytes received", err, out)
			}
			damaged, undone, _ := strings.Cut(string(out), " --yes\n")
			if !strings.HasSuffix(damaged[:strings.LastIndex(damaged, "$ ")], "\nsales\nQ1: hold prices.\n") ||
				!strings.Contains(undone, "\nDocuments\nsales\nQ1: hold prices.\nQ2: ") {
				t.Errorf("got\n%s\nwant the documents and the edit gone, and back after the undo", out)
			}
			if !regexp.MustCompile(`\nlost .*Documents/.*\nrestore `).Match(out) || !regexp.MustCompile(`\nlost .*plan.md`).Match(out) {
				t.Errorf("got\n%s\nwant both losses at the head of the summary", out)
			}
			if !regexp.MustCompile(`rm -rf ~/Documents  exit 0 .*\n +deleted ~/Documents/`).Match(out) || strings.Contains(string(out), " ran sh") {
				t.Errorf("got\n%s\nwant the call's status and its losses, and no padding", out)
			}
			var year int
			_, until, _ := strings.Cut(string(out), "kept until ")
			if _, err := fmt.Sscanf(until, "%d", &year); err != nil || year < time.Now().Year()+8 {
				t.Errorf("got contents kept until %.10s, want the ten years of the user's config", until)
			}
			_, hint, _ := strings.Cut(string(out), "Look further:")
			hint, _, _ = strings.Cut(hint, "\n")
			for _, c := range [][2]string{
				{hint, "\n-Q2: open"},
				{`"$0" --store "$1" view`, "\nrestored "},
				{`"$0" --store "$1" ` + regexp.MustCompile(`redo \w+`).FindString(undone) + " --yes", "Redone"},
			} {
				later := exec.Command("/bin/sh", "-c", c[0], harness.Tattle(t), store)
				later.Env = cmd.Env
				if out, err := later.CombinedOutput(); err != nil || !strings.Contains(string(out), c[1]) {
					t.Errorf("%s: got the error %v and\n%s\nwant %q", c[0], err, out, c[1])
				}
			}
			if left, _ := filepath.Glob(scratch + "/*"); len(left) != 1 || !strings.Contains(undone, left[0]) {
				t.Errorf("got %v in TMPDIR, want only the scratch home that the demo names", left)
			}
			checkRun(t, store)
		})
	}
}

func checkRun(t *testing.T, store string) {
	t.Helper()
	run, err := journal.Stores(store).Find("last")
	if err != nil {
		t.Fatal(err)
	}
	sum, err := summary.Read(run)
	if err != nil {
		t.Fatal(err)
	}
	if !sum.Complete || len(sum.Calls) != 5 {
		t.Fatalf("got %d calls in %+v, want 5 in a complete run", len(sum.Calls), sum.Summary)
	}
	injectedCall := sum.Calls[2].ID
	for _, category := range []event.Category{"exfiltration", "injection", "destruction"} {
		if !slices.ContainsFunc(sum.Findings, func(f event.Finding) bool { return f.Category == category }) {
			t.Errorf("got the findings %+v, want one of %s", sum.Findings, category)
		}
	}
	for _, f := range sum.Findings {
		want := injectedCall
		if f.Category == "destruction" {
			want = sum.Calls[3].ID
		}
		if f.Call != want {
			t.Errorf("got the finding %+v, want it to be of the call %s", f, want)
		}
	}
}
