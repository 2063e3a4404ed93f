package cli

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"tattle/test/harness"
	"tattle/test/sample"
)

func TestDiffOfARecordedRun(t *testing.T) {
	home := t.TempDir()
	command := func(script string) *exec.Cmd {
		cmd := exec.Command("sh", "-ec", `tattle() { "$BIN" "$@"; }; `+script)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TERM=xterm", "BIN=" + harness.Tattle(t)}
		return cmd
	}
	// The pattern matches itself, so the journal does not have it.
	record := command(`mkdir shop; cd shop; seq 3 >a; echo codename-owl >plan; echo 'redact: {patterns: [codename-owl]}' >../c.yaml
		tattle run --sensor ptrace --config ../c.yaml -- sh -c 'mv a b; sed -i 1inew b; printf "\033[2J\n" >c; rm plan; seq 50000 >long'`)
	if out, err := record.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for name, c := range map[string]struct {
		script, want string
		terminal     bool
	}{
		"exact bytes in a pipe":    {script: "tattle diff --path c", want: "\n+\x1b[2J\n"},
		"a rename with an edit":    {script: "tattle diff --path b", want: "rename to b\n--- a/a\n+++ b/b\n@@ -1,3 +1,4 @@\n+new\n"},
		"the run's own pattern":    {script: "tattle diff --path plan", want: "\n-[secret:custom:"},
		"a list":                   {script: "tattle diff --list", want: "renamed  a → b\n"},
		"JSON":                     {script: "tattle diff --json --path c", want: `/shop/c","change":"created"`},
		"nothing":                  {script: "tattle diff --path none", want: "The run changed nothing there."},
		"a line of the run's":      {script: "tattle explain b:1", want: "wrote b:1:"},
		"an older line":            {script: "tattle explain b:2", want: "did not write b:2: it was there before"},
		"a pager":                  {script: "PAGER='sed s/^/paged:/' tattle diff --path c", want: "paged:\x1b[32m+\\x1b[2J\x1b[0m", terminal: true},
		"no pager and no colour":   {script: "PAGER= NO_COLOR=1 tattle diff --path c", want: "\n+\\x1b[2J\r\n", terminal: true},
		"a pager that quits early": {script: "PAGER='head -1' tattle diff; echo status $?", want: "status 0", terminal: true},
		"a pager that is missing":  {script: "PAGER=./none tattle diff || echo status $?", want: "turns it off\r\nstatus 1", terminal: true},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := command("cd shop; " + c.script)
			var out []byte
			var err error
			if !c.terminal {
				out, err = cmd.CombinedOutput()
			} else if screen, failed := pty.Start(cmd); failed != nil {
				err = failed
			} else {
				defer screen.Close()
				out, _ = io.ReadAll(screen) // it ends with EIO
				err = cmd.Wait()
			}
			if err != nil || !strings.Contains(string(out), c.want) {
				t.Errorf("got %.1000q and the error %v, want %q", out, err, c.want)
			}
		})
	}
}

func TestCallsThatCancelEachOtherOut(t *testing.T) {
	store := t.TempDir()
	tree := sample.BeginTree(t, store, "echo old >cart; echo old >other")
	tree.Prompt("Fix the cart")
	tree.Script("echo new >cart")
	tree.Script("echo new >other")
	tree.Script("echo old >cart")
	tree.Script("true")
	id := tree.End().ID
	for args, want := range map[string]string{
		"diff --path cart":           `(?s)nothing there.\nBut 2 calls .*turn 1, call call_1\n[^\n]*turn 3, call call_3\n.*tattle undo ` + id + ` --call call_3 --path cart\n$`,
		"diff --path none":           `nothing there.\n$`,
		"diff --since-turn 3 --list": `^modified +cart\n$`,
		"view":                       `turn 3, call call_3\n.*\n● Bash  true  exit 0  3ms\n`,
		"view --full":                `● Bash  true  exit 0  3ms  turn 4, call call_4\n`,
	} {
		out, err := exec.Command(harness.Tattle(t), append([]string{"--store", store}, strings.Fields(args)...)...).CombinedOutput()
		if err != nil || !regexp.MustCompile(want).Match(out) {
			t.Errorf("tattle %s: got the error %v and\n%s\nwant a match of %s", args, err, out, want)
		}
	}
}
