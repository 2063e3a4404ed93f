package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/test/harness"
)

// A wrapHome is a home directory in which the script ~/bin/claude stands in for an agent.
type wrapHome struct {
	t          *testing.T
	dir, shims string
}

// The stand-in logs each start, so that a second one shows.
const standIn = `#!/bin/sh
echo started >>"$HOME/starts"
case $1 in -c) eval "$2" ;; *) echo "first: $*" ;; esac
`

func newWrapHome(t *testing.T) *wrapHome {
	h := &wrapHome{t: t, dir: t.TempDir()}
	h.shims = filepath.Join(h.dir, ".local/share/tattle-shims")
	h.write("bin/claude", standIn)
	h.write("project/file", "")
	h.configure("")
	if err := os.Symlink(harness.Tattle(t), filepath.Join(h.dir, "bin/tattle")); err != nil {
		t.Fatal(err)
	}
	return h
}

func (h *wrapHome) write(name, text string) {
	h.t.Helper()
	path := filepath.Join(h.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
		h.t.Fatal(err)
	}
}

func (h *wrapHome) configure(defaults string) {
	h.write(".config/tattle/config.yaml", "run: {sensor: ptrace, quiet: true, "+defaults+"}\n")
}

// bash runs a script in the project, with the shims' directory on PATH.
func (h *wrapHome) bash(script string) harness.Output {
	h.t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command("bash", "--norc", "-c", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Join(h.dir, "project"), &stdout, &stderr
	cmd.Env = []string{"HOME=" + h.dir, "PATH=" + h.shims + ":" + h.dir + "/bin:/usr/bin:/bin", "SHELL=/bin/bash", "COLUMNS=1000", "TATTLE_SOCKET=" + h.dir + "/no-daemon"}
	if err := cmd.Run(); cmd.ProcessState == nil {
		h.t.Fatal(err)
	}
	return harness.Output{Exit: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// expect runs a script that must succeed, and print each of the texts.
func (h *wrapHome) expect(script string, texts ...string) string {
	h.t.Helper()
	out := h.bash(script)
	if out.Exit != 0 || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(out.Stdout, text) }) {
		h.t.Fatalf("%s gave %+v, want success and %q", script, out, texts)
	}
	return out.Stdout
}

// takeRuns returns the runs since the last call, each as the programs that it executed.
func (h *wrapHome) takeRuns() (all [][]string) {
	h.t.Helper()
	store := journal.UserDir(h.dir, "")
	runs, err := journal.Stores(store).List()
	for _, run := range runs {
		var programs []string
		for e, readErr := range run.Events() {
			if err = errors.Join(err, readErr); readErr == nil && e.Op == event.Exec {
				programs = append(programs, strings.ReplaceAll(strings.Join(e.Argv, " "), h.dir, "~"))
			}
		}
		all = append(all, programs)
	}
	if err := errors.Join(err, os.RemoveAll(store)); err != nil {
		h.t.Fatal(err)
	}
	return all
}

func TestAWrappedCommand(t *testing.T) {
	h := newWrapHome(t)
	h.expect("tattle wrap claude perl")
	const (
		brokenStore = "export TATTLE_STORE=$HOME/project/file/store; "
		tattleGone  = "mv ~/bin/tattle ~/away; trap '/bin/mv ~/away ~/bin/tattle' EXIT; "
		unrecorded  = "tattle: claude is not being recorded: "
		enforced    = "tattle: not starting claude, as the config asks for enforcement"
		badConfig   = "tattle: not starting claude, as the config"
	)
	for name, c := range map[string]struct {
		defaults, script   string
		stdout, stderr     string // stderr is the start of its only line
		exit, starts, runs int
	}{
		"is recorded":                  {script: "claude 'a b' --store x __gate", stdout: "first: a b --store x __gate\n", starts: 1, runs: 1},
		"may look like a helper":       {script: "claude __gate", stdout: "first: __gate\n", starts: 1, runs: 1},
		"fails once":                   {script: "claude -c 'exit 125'", exit: 125, starts: 1, runs: 1},
		"is killed":                    {script: "/usr/bin/perl -e 'system qw(claude -c), q(kill $$); print $?'", stdout: "15", starts: 1, runs: 1},
		"leaves no run for a version":  {script: "claude --version; claude -h", stdout: "first: --version\nfirst: -h\n", starts: 2},
		"has a prompt like a flag":     {script: "claude -p --help", stdout: "first: -p --help\n", starts: 1, runs: 1},
		"starts itself":                {script: "claude -c 'claude inner'", stdout: "first: inner\n", starts: 2, runs: 1},
		"is in a run of other flags":   {defaults: "enforce: true", script: "tattle run --enforce=false -- sh -c 'claude inner'", stdout: "first: inner\n", starts: 1, runs: 1},
		"is enforced in a plain run":   {script: "tattle run -- sh -c 'echo run: {enforce: true} >~/.config/tattle/config.yaml; claude inner'", stderr: enforced, exit: 125, runs: 1},
		"is in a run of another store": {script: "tattle run -- env TATTLE_STORE=/other claude inner", stdout: "first: inner\n", starts: 1, runs: 1},
		"has moved":                    {script: "mkdir v2; sed s/first/second/ ~/bin/claude >v2/claude; chmod +x v2/*; PATH=${PATH/:/:$PWD/v2:} claude", stdout: "second: \n", starts: 1, runs: 1},
		"is uninstalled":               {script: "PATH=${PATH%%:*} claude", stderr: "tattle: claude: command not found", exit: 127},
		"has no store":                 {script: brokenStore + "claude hi", stdout: "first: hi\n", stderr: unrecorded, starts: 1},
		"has no store and no reader":   {script: brokenStore + "exec 3> >(:); wait $!; claude hi 2>&3", stdout: "first: hi\n", starts: 1},
		"has no working directory":     {script: "mkdir d; cd d; rmdir ../d; perl -e 'print 1'", stdout: "1", stderr: "tattle: perl is not being recorded: "},
		"has no tattle":                {script: tattleGone + "claude hi", stdout: "first: hi\n", stderr: unrecorded + h.dir + "/bin/tattle: no such file", starts: 1},
		"has a truncated tattle":       {script: tattleGone + "install /dev/null ~/bin/tattle; claude hi", stdout: "first: hi\n", stderr: unrecorded, starts: 1},
		"is enforced with no store":    {defaults: "enforce: true", script: brokenStore + "claude hi", stderr: enforced, exit: 125},
		"is enforced with no tattle":   {defaults: "enforce: true", script: tattleGone + "claude -p --help", stderr: enforced, exit: 125},
		"has a bad config":             {defaults: "enforec: true", script: "claude hi", stderr: badConfig, exit: 2},
		"has a bad config, no tattle":  {defaults: "enforec: true", script: tattleGone + "claude hi", stderr: badConfig, exit: 2},
		"has a bad config, but --help": {defaults: "enforec: true", script: "claude --help", stdout: "first: --help\n", starts: 1},
	} {
		t.Run(name, func(t *testing.T) {
			h := &wrapHome{t, h.dir, h.shims}
			h.configure(c.defaults)
			h.write("starts", "")
			out := h.bash(c.script)
			starts, _ := os.ReadFile(filepath.Join(h.dir, "starts"))
			got := fmt.Sprintf("status %d, %d starts, %d runs, stdout %q", out.Exit, strings.Count(string(starts), "\n"), len(h.takeRuns()), out.Stdout)
			if want := fmt.Sprintf("status %d, %d starts, %d runs, stdout %q", c.exit, c.starts, c.runs, c.stdout); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			if lines := strings.Count(out.Stderr, "\n"); !strings.HasPrefix(out.Stderr, c.stderr) || lines != min(len(c.stderr), 1) {
				t.Errorf("standard error has %q, want only %q…", out.Stderr, c.stderr)
			}
		})
	}
	h.configure("")

	t.Run("is not in the record of tattle run", func(t *testing.T) {
		h := &wrapHome{t, h.dir, h.shims}
		h.expect("tattle run -- claude hi; PATH=${PATH#*:} tattle run -- claude hi; claude hi")
		if runs := h.takeRuns(); len(runs) != 3 || !slices.Equal(runs[0], runs[1]) || !slices.Equal(runs[1], runs[2]) {
			t.Errorf("the runs executed %q, want the same three times", runs)
		}
	})

	// The probe prints all that a process inherits. It is started by a program that is not wrapped.
	h.write("probe.pl", `for (qw(cmdline environ)) { open F, "/proc/self/$_"; print "$_\n" for split /\0/, <F> }
		open F, "/proc/self/status"; print grep /^(Sig(Ign|Blk)|Umask|Uid)/, <F>;
		open F, "/proc/self/limits"; print grep /open files/, <F>;
		print "$_ ", readlink("/proc/self/fd/$_"), "\n" for 0, 5, 9;`)
	const probe = `trap '' USR1 PIPE; ulimit -Sn 900; umask 027; export SUDO_UID=65534 SUDO_GID=65534
		env 'A-B=1' 'BASH_FUNC_f%%=() { :; }' /usr/bin/perl -MPOSIX -e '
			sigprocmask SIG_BLOCK, POSIX::SigSet->new(SIGUSR2); close STDIN; exec {"perl"} "renamed", "$ENV{HOME}/probe.pl"' 5<file 9>>file`
	for name, before := range map[string]string{"recorded": "", "with no store": brokenStore, "with no tattle": tattleGone} {
		t.Run("inherits everything "+name, func(t *testing.T) {
			h := &wrapHome{t, h.dir, h.shims}
			alone := h.expect(before+strings.Replace(probe, `{"perl"}`, `{"/usr/bin/perl"}`, 1), "renamed\n", "A-B=1\n", "9 "+h.dir)
			if diff := cmp.Diff(alone, h.expect(before+probe)); diff != "" {
				t.Errorf("mismatch (-alone +wrapped):\n%s", diff)
			}
			h.expect(before+`perl -e 'print $ENV{_}'`, "/usr/bin/perl")
		})
	}
}

func TestWrapSaysWhatKeepsAShimFromBeingUsed(t *testing.T) {
	h := newWrapHome(t)
	const offPath = "PATH=${PATH#*:}; "
	for _, script := range []string{"wrap claude nope", "wrap ../claude", "wrap tattle", "unwrap claude", "shell-init csh"} {
		if out := h.bash("tattle " + script); out.Exit == 0 || out.Stdout != "" {
			t.Errorf("tattle %s gave %+v, want an error", script, out)
		}
	}
	h.expect("test ! -e " + h.shims)

	h.write(".bash_profile", "")
	h.write(".bashrc", "true\nalias claude=~/.claude/local/claude\n")
	h.expect(offPath+"tattle wrap", "claude → ~/bin/claude", "not on PATH", "tattle shell-init bash >> ~/.bashrc\n", ">> ~/.bash_profile\n", "alias claude at ~/.bashrc:2")
	h.expect(offPath+`tattle shell-init bash | tee ~/.bashrc >~/.bash_profile; . ~/.bashrc; command -v claude`, h.shims+"/claude")

	var status struct {
		Wrapped struct {
			OnPath   bool `json:"on_path"`
			Commands []map[string]any
		}
	}
	if err := json.Unmarshal([]byte(h.expect("PATH=~/bin:$PATH tattle status --json")), &status); err != nil {
		t.Fatal(err)
	}
	want := []map[string]any{{"name": "claude", "program": h.dir + "/bin/claude", "shadowed_by": h.dir + "/bin/claude"}}
	if diff := cmp.Diff(want, status.Wrapped.Commands); diff != "" || !status.Wrapped.OnPath {
		t.Errorf("on_path is %v, want true; mismatch (-want +got):\n%s", status.Wrapped.OnPath, diff)
	}

	h.configure("enforce: true")
	h.expect("tattle wrap; tattle status", "They get --enforce --quiet --sensor ptrace", "flags   --enforce --quiet --sensor ptrace, from ~/.config/tattle")
	h.configure("enforec: true")
	h.expect("tattle status; echo status $?", "claude → ~/bin/claude", "status 2")
	h.configure("")

	h.expect("tattle unwrap && test ! -e "+h.shims, "Unwrapped claude.")
	h.expect("claude hi && tattle unwrap", "first: hi", "Nothing is wrapped.")
	if runs := h.takeRuns(); len(runs) > 0 {
		t.Errorf("got the runs %q after unwrap, want none", runs)
	}
}
