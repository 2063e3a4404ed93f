//go:build full

package ecosystem

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"tattle/test/harness"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mustSucceed returns the standard output of a command, which must have exited with 0.
func mustSucceed(t *testing.T, out harness.Output) string {
	t.Helper()
	if out.Exit != 0 {
		t.Fatalf("got %+v, want exit status 0", out)
	}
	return out.Stdout
}

// runOnHost runs a command outside the Box, where it can reach the package registries.
func runOnHost(t *testing.T, argv ...string) string {
	t.Helper()
	out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return string(out)
}

func sorted(list []string) []string { return slices.Sorted(slices.Values(list)) }

// asUser returns argv wrapped to run as an unprivileged user, who is given the Box's
// home.
func asUser(t *testing.T, b *harness.Box, argv ...string) []string {
	runOnHost(t, "chown", "-R", "61001:61001", b.Home, b.Dir+"/tmp")
	return append([]string{"setpriv", "--reuid=61001", "--regid=61001", "--clear-groups"}, argv...)
}

func wantDemo(t *testing.T, b *harness.Box, tattle string) {
	if out := mustSucceed(t, b.Run(asUser(t, b, tattle, "demo")...)); !strings.Contains(out, "id_ed25519") {
		t.Errorf("tattle demo: got\n%s\nwant it to name the stolen key", out)
	}
}

func TestTheDebianPackageWorksForAnOrdinaryUser(t *testing.T) {
	b := harness.New(t, nil)
	dist, root := filepath.Join(b.Dir, "dist"), filepath.Join(b.Dir, "root")
	runOnHost(t, "../../scripts/package", "1.2.3", dist)
	if sums := runOnHost(t, "env", "-C", dist, "sha256sum", "-c", "SHA256SUMS"); strings.Count(sums, ": OK") != 6 {
		t.Errorf("sha256sum -c: got\n%s\nwant 6 files OK", sums)
	}
	check(t, os.MkdirAll(root, 0o755))
	name := filepath.Join(dist, "tattle-1.2.3-linux-"+runtime.GOARCH)
	mustSucceed(t, b.Run("env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "dpkg", "--root", root, "--force-script-chrootless", "--log", os.DevNull, "-i", name+".deb"))
	inRPM := runOnHost(t, "bsdtar", "-tf", name+".rpm")
	for _, file := range []string{"usr/bin/tattle", "usr/lib/systemd/system/tattle.service", "usr/share/man/man1/tattle-run.1.gz", "usr/share/bash-completion/completions/tattle"} {
		if _, err := os.Stat(filepath.Join(root, file)); err != nil || !strings.Contains(inRPM, file) {
			t.Errorf("want %s in both packages: got the error %v from the .deb, and the .rpm has\n%s", file, err, inRPM)
		}
	}
	if version := mustSucceed(t, b.Run(root+"/usr/bin/tattle", "--version")); version != "tattle 1.2.3\n" {
		t.Errorf("tattle --version: got %q, want tattle 1.2.3", version)
	}
	wantDemo(t, b, root+"/usr/bin/tattle")
}

func TestGoInstallFromACloneWorksForAnOrdinaryUser(t *testing.T) {
	b := harness.New(t, nil)
	repository, err := filepath.Abs("../..")
	check(t, err)
	runOnHost(t, "git", "-c", "safe.directory=*", "clone", "-q", "file://"+repository, b.Dir+"/clone")
	runOnHost(t, "env", "GOBIN="+b.Dir+"/installed", "go", "install", "-C", b.Dir+"/clone", "./cmd/tattle")
	check(t, os.RemoveAll(b.Dir+"/clone"))
	wantDemo(t, b, b.Dir+"/installed/tattle")
}

func TestTheActionGatesAndKeepsItsReport(t *testing.T) {
	for _, c := range []struct {
		name, script string
		status       int
	}{
		{"a forged workflow command", "echo ::error::forged", 0},
		{"a finding", "cat ~/.ssh/id_ed25519", 3},
		{"a failed command", "exit 7", 7},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := harness.New(t, nil)
			b.Write("~/.ssh/id_ed25519", "not a key")
			source, err := os.ReadFile("../../scripts/action")
			check(t, err)
			out := b.Run(asUser(t, b, "env", "PATH="+filepath.Dir(harness.Tattle(t))+":/usr/bin:/bin",
				"RUNNER_TEMP="+b.Home, "GITHUB_OUTPUT="+b.Path("~/output"), "GITHUB_STEP_SUMMARY="+b.Path("~/summary"),
				"TATTLE_INPUT_RUN="+c.script, "TATTLE_INPUT_NAME=agent", "TATTLE_INPUT_FAIL_ON=medium", "TATTLE_INPUT_CONFIG=",
				b.Write("~/action", string(source)))...)
			outputs, _ := os.ReadFile(b.Path("~/output"))
			summary, _ := os.ReadFile(b.Path("~/summary"))
			_, report, _ := strings.Cut(strings.TrimSpace(string(outputs)), "report=")
			files, _ := filepath.Glob(report + "/*")
			if out.Exit != c.status || !strings.HasPrefix(out.Stdout, "::stop-commands::") {
				t.Errorf("got %+v, want exit status %d and output that starts with ::stop-commands::", out, c.status)
			}
			if len(files) != 3 {
				t.Errorf("got the report files %v, want 3", files)
			}
			if wantFindings := c.status == 3; strings.Contains(string(summary), "### Findings") != wantFindings {
				t.Errorf("got the summary\n%s\nwant findings in it: %v", summary, wantFindings)
			}
		})
	}
}
